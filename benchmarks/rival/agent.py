"""The usual stack's agent: pydantic-ai, in a venv of its own.

It reads its setup as JSON from the first argument. Each line on stdin is a request, answered by a line on stdout.
"""

import asyncio
import json
import re
import sys
import time
from typing import Any

import httpx2
from arithmetic import calculate
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from workdays import working_days

SETUP = json.loads(sys.argv[1])
SYSTEM = {"role": "system", "content": "You are a helpful assistant. The user's files are in /workspace."}
CLIENT = httpx2.AsyncClient(base_url=SETUP["url"], timeout=None, trust_env=False)


def as_turns(messages: list[ModelMessage]) -> list[dict[str, str]]:
    turns = []
    for message in messages:
        calls = [{"name": p.tool_name, "arguments": p.args} for p in message.parts if p.part_kind == "tool-call"]
        results = [p.model_response_str() for p in message.parts if p.part_kind == "tool-return"]
        results += [p.model_response() for p in message.parts if p.part_kind == "retry-prompt"]
        if calls:
            text = "\n".join(f"<tool_call>\n{json.dumps(call, ensure_ascii=False)}\n</tool_call>" for call in calls)
        elif results:
            text = "\n".join(f"<tool_response>\n{each}\n</tool_response>" for each in results)
        else:
            text = "".join(str(p.content) for p in message.parts if p.part_kind in ("text", "user-prompt"))
        turns.append({"role": "assistant" if message.kind == "response" else "user", "content": text})
    return turns


async def own_format(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """The thin adapter: SmolLM3's template lists tools, but leaves calls and results to the client."""
    tools = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
        for tool in info.function_tools
    ]
    # Without the stop, it spends minutes copying a result out.
    body = {"messages": [SYSTEM, *as_turns(messages)], "temperature": 0, "max_tokens": 512, "stop": ["<tool_response>"]}
    body["chat_template_kwargs"] = {"xml_tools": tools, "enable_thinking": False}
    reply = (await CLIENT.post("chat/completions", json=body)).raise_for_status().json()
    text = reply["choices"][0]["message"]["content"]
    calls = map(json.loads, re.findall(r"<tool_call>(.*?)(?:</tool_call>|$)", text, re.DOTALL))
    return ModelResponse([ToolCallPart(call["name"], call["arguments"]) for call in calls] or [TextPart(text)])


async def answer(agent: Agent[Any, str], request: dict[str, Any]) -> None:
    result = {"id": request["id"], "answer": "", "first_call": None}
    try:
        async with agent.iter(request["text"], usage_limits=UsageLimits(request_limit=request["steps"])) as run:
            async for node in run:
                if Agent.is_call_tools_node(node) and node.model_response.tool_calls:
                    result["first_call"] = result["first_call"] or time.time()
        result["answer"] = run.result.output if run.result else ""
    except Exception as error:  # A task that fails is a wrong answer, and the run goes on.
        result["error"] = repr(error)
    print(json.dumps(result), flush=True)


async def main() -> None:
    native = OpenAIChatModel("scripted", provider=OpenAIProvider(SETUP["url"], "none", http_client=CLIENT))
    toolsets = [
        MCPToolset(StdioTransport(server["command"][0], server["command"][1:])).filtered(
            lambda _, tool, names=server["tools"]: tool.name in names
        )
        for server in SETUP["servers"]
    ]
    model = FunctionModel(own_format) if SETUP["adapter"] else native
    async with Agent(model, tools=[calculate, working_days], toolsets=toolsets) as agent, asyncio.TaskGroup() as group:
        while line := await asyncio.to_thread(sys.stdin.readline):
            group.create_task(answer(agent, json.loads(line)))


asyncio.run(main())
