"""Ferry as the conformance suite's client: it is given a URL, and calls every tool that it finds there."""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from tests.tools.mcp.bench import Bench

SAMPLES = {"number": 2, "integer": 2, "string": "a", "boolean": True}


async def main(url: str) -> None:
    wanted = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path("/"), Path(folder))
        async with bench.running(suite={"url": url}) as servers:
            if error := servers.status()[0]["last_error"]:
                sys.exit(error)
            context = bench.context()
            for tool in servers.tools():
                properties = tool.parameters.get("properties", {})
                sample = {
                    name: SAMPLES[each["type"]] for name, each in properties.items() if each.get("type") in SAMPLES
                }
                if tool.local_name == "json_schema_echo":
                    sample = {"schema": bench.tools["mcp_suite__json_schema_2020_12_tool"].parameters}
                given = [call["arguments"] for call in wanted or () if call["name"] == tool.local_name]
                for arguments in given or [sample]:
                    print(tool.local_name, await bench.call(tool.name, arguments))
            for prompt in servers.prompts(context.caller):
                print(
                    await servers.get_prompt(
                        "suite", prompt.name, {each.name: "a" for each in prompt.arguments}, context
                    )
                )


asyncio.run(main(sys.argv[-1]))
