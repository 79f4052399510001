"""Ten times the skills, tools, turns and stored conversations: how much longer a task takes, on a scripted model."""

import json
import secrets
import shutil
import sqlite3
import time
from contextlib import closing
from statistics import median

from benchmarks.figures import Figure, ratio
from benchmarks.stage import Ferry, Stage, scripted
from ferry.files import write_atomically
from tests.scripted_model import Json, Reply, ScriptedModel

TOPICS = ("invoices", "leave", "servers", "contracts", "travel", "payroll", "tickets", "stock", "audits", "meetings")
VERBS = ("list", "check", "approve", "export", "compare", "archive", "summarise")
MANY_TOOLS = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("many")
for number, description in enumerate(sys.argv[1:]):
    server.add_tool(lambda text: text, name=f"tool_{number}", description=description)
server.run()
"""


def describe(number: int) -> str:
    return f"Use this to {VERBS[number % len(VERBS)]} the {TOPICS[number % len(TOPICS)]} of branch {number}."


def one_call(request: Json) -> Reply | str:
    return "It is 42." if request["messages"][-1]["role"] == "tool" else Reply.call("calculate", expression="6*7")


async def task_ms(ferry: Ferry, conversation: str = "", times: int = 15) -> float:
    """A task of one call, and then the list of conversations, as the console would ask for it."""
    taken = []
    for number in range(times):
        began = time.perf_counter()
        report = await ferry.ask(f"What is 6 * {number}?", conversation)
        await ferry.request("GET", "conversations")
        assert report["status"] == "done", report
        taken.append(1000 * (time.perf_counter() - began))
    return median(taken[-15:])


async def measure(stage: Stage) -> list[Figure]:
    times: dict[str, list[float]] = {"600 skills": [], "400 tools": [], "500 turns": [], "100,000 conversations": []}
    with ScriptedModel() as model:
        upstream = scripted(model.always(one_call).url)
        for count in (40, 400):
            # The documents server's venv has the SDK, so its settings are pointed at another program.
            arguments = ["-c", MANY_TOOLS, *map(describe, range(count))]
            async with stage.serving(f"{upstream}[servers.documents]\nargs = {json.dumps(arguments)}") as ferry:
                await ferry.request("POST", "servers/documents/accept")
                assert len(await ferry.request("GET", "tools")) > count
                times["400 tools"].append(await task_ms(ferry))
        async with stage.serving(upstream) as ferry:
            await ferry.request("POST", "servers/documents/accept")
            conversation = (await ferry.ask("Hello"))["conversation"]
            times["500 turns"] = [await task_ms(ferry, conversation, more) for more in (50, 450)]
            for more in (10_000, 90_000):
                _store_copies(stage, (await ferry.ask("What is 6 * 7?"))["conversation"], more)
                times["100,000 conversations"].append(await task_ms(ferry))
            for count in (60, 600):
                for number in range(count):
                    text = f"---\nname: skill-{number}\ndescription: {describe(number)}\n---\nDo it.\n"
                    write_atomically(stage.layout.site_skills / f"skill-{number}/SKILL.md", text)
                assert len(await ferry.request("GET", "skills")) > count
                times["600 skills"].append(await task_ms(ferry, times=30))
    for folder in stage.layout.site_skills.iterdir():
        shutil.rmtree(folder)
    return [
        ratio(f"A task with {what}, against a tenth", many, few, "ms", most=10) for what, (few, many) in times.items()
    ]


def _store_copies(stage: Stage, conversation: str, count: int) -> None:
    copies = [(secrets.token_hex(8), conversation) for _ in range(count)]
    with closing(sqlite3.connect(stage.layout.database, timeout=60)) as database, database:
        row = "SELECT ?, user, title, status, created, updated FROM conversations WHERE id = ?"
        database.executemany(f"INSERT INTO conversations {row}", copies)
        database.executemany("INSERT INTO events SELECT ?, seq, type, data FROM events WHERE conversation = ?", copies)
