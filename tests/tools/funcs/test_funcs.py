import asyncio
import json
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from ferry.sandbox.sandboxes import Sandboxes
from ferry.settings.load import load_settings
from ferry.tools.funcs.source import Funcs
from ferry.tools.tool import CallContext, Caller

MODULE = '''
from __future__ import annotations

import asyncio, enum, os, socket, sys
from datetime import date
from pathlib import Path

from pydantic import BaseModel, Field

import ferry

print("noise while importing", end="")

class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"

class Item(BaseModel):
    title: str

@ferry.func
async def order(day: date, items: list[Item], size: Size = Size.SMALL, json: int = Field(1, ge=1)) -> dict:
    """Place an order.

    Args:
        day: When it is due.
    """
    await asyncio.sleep(0)
    print("placing", end="")
    return {"weekday": day.strftime("%A"), "size": size, "first": items[0].title, "json": json}

@ferry.func
def fail(how: str) -> None:
    """Go wrong on request."""
    if how == "raise":
        raise KeyError("no such order")
    if how == "exit":
        sys.exit(3)
    if how == "crash":
        os._exit(9)
    os.kill(os.getppid(), 9)
    os.pause()

@ferry.func
def meet(side: str) -> str:
    """Return only once another call has the other side."""
    try:
        os.mkfifo("/tmp/meeting")
    except FileExistsError:
        pass
    with open("/tmp/meeting", side) as pipe:
        return pipe.read() if side == "r" else str(pipe.write(str(os.getpid())))

@ferry.func
def spin() -> None:
    """Say who this is, then never return."""
    meet("w")
    while True:
        pass

@ferry.func
def exists(pid: int) -> bool:
    """Whether a process lives."""
    return Path(f"/proc/{pid}").exists()

@ferry.func
def whose(name: str, ferry_user: str, ferry_groups: frozenset[str], ferry_workspace: Path) -> list:
    """Read one of the caller's files."""
    return [ferry_user, sorted(ferry_groups), (ferry_workspace / name).read_text()]
'''


class Rig:
    def __init__(self, funcs, sandboxes, folder):
        self.funcs, self.sandboxes, self.folder, self.traced = funcs, sandboxes, folder, []
        self.tools = {tool.name: tool for tool in funcs.tools()}

    def context(self, user="li", *groups):
        (self.folder / user).mkdir(exist_ok=True)
        return CallContext(Caller(user, frozenset(groups)), self.folder / user, trace=lambda *e: self.traced.append(e))

    async def call(self, tool, context=None, **arguments):
        return await self.tools[tool].run(arguments, context or self.context())


@pytest.fixture
def running(site, tmp_path):
    @asynccontextmanager
    async def running(source=MODULE, settings='workspace = "read"', **files):
        site.funcs(source)
        for name, text in files.items():
            (site.layout.content / f"funcs/src/{name}.py").write_text(text)
        site.settings(f"[funcs]\n{settings}")
        loaded = load_settings(site.layout)
        sandboxes = Sandboxes(site.layout, loaded)
        funcs = Funcs(site.layout, loaded, sandboxes)
        await funcs.start()
        try:
            yield Rig(funcs, sandboxes, tmp_path)
        finally:
            await funcs.close()
            assert sandboxes.status()["live"] == 0

    return running


@pytest.fixture
async def rig(running):
    async with running() as rig:
        yield rig


def test_importing_ferry_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import ferry; print(set(sys.modules) - before, ferry.__all__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'ferry'} ['func']\n"


async def test_the_schema_comes_from_the_signature_and_the_docstring(rig):
    tool = rig.tools["order"]
    assert tool.description == "Place an order."
    assert tool.parameters["required"] == ["day", "items"]
    assert tool.parameters["properties"] == {
        "day": {"type": "string", "format": "date", "description": "When it is due."},
        "items": {
            "type": "array",
            "items": {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]},
        },
        "size": {"type": "string", "enum": ["small", "large"], "default": "small"},
        "json": {"type": "integer", "minimum": 1, "default": 1},
    }


async def test_arguments_arrive_typed_and_what_is_printed_goes_to_the_trace(rig):
    done = await rig.call("order", day="2026-10-01", items=[{"title": "茶"}], size="large")
    assert json.loads(done.text) == {"weekday": "Thursday", "size": "large", "first": "茶", "json": 1}
    assert rig.traced == [("stderr", {"source": "funcs", "text": "placing"})]

    wrong = await rig.call("order", day="tomorrow", items=[], size="huge")
    assert wrong.status == "error"
    assert "day: Input should be a date such as 2026-01-31" in wrong.text
    assert "size: Input should be 'small' or 'large'" in wrong.text


async def test_every_way_to_fail_is_a_result_and_the_next_call_works(rig):
    for how, status, words in [
        ("raise", "error", "KeyError: 'no such order' (own.py, line"),
        ("exit", "error", "SystemExit: 3"),
        ("crash", "unknown", "exit status 9"),
        ("take the worker down", "unknown", "The funcs' worker was ended by signal 9"),
    ]:
        done = await rig.call("fail", how=how)
        assert (done.status, words in done.text) == (status, True), done.text
        assert (await rig.call("exists", pid=1)).text == "true"


async def test_calls_run_side_by_side_and_one_that_hangs_is_killed_alone(rig):
    spinning = asyncio.create_task(rig.call("spin"))
    pid = int((await rig.call("meet", side="r")).text)
    neighbour = asyncio.create_task(rig.call("meet", side="r"))
    assert (await rig.call("exists", pid=pid)).text == "true"
    spinning.cancel()
    await asyncio.wait([spinning])
    assert (await rig.call("exists", pid=pid)).text == "false"
    await rig.call("meet", side="w")
    assert (await neighbour).status == "ok"


async def test_the_caller_and_the_workspace_are_filled_in_and_cannot_be_given(rig):
    assert list(rig.tools["whose"].parameters["properties"]) == ["name"]
    li, wang = rig.context("li", "finance"), rig.context("wang")
    (li.workspace / "note").write_text("li's")
    assert json.loads((await rig.call("whose", li, name="note")).text) == ["li", ["finance"], "li's"]
    assert "FileNotFoundError" in (await rig.call("whose", wang, name="note")).text
    assert "ferry_user: Extra inputs" in (await rig.call("whose", wang, name="note", ferry_user="li")).text


async def test_a_faulty_file_fails_the_check_and_the_rest_load(running):
    files = {
        "calendar": "import ferry, calendar\n@ferry.func\ndef leap(year: int): return calendar.isleap(year)",
        "needy": "import ferry\nimport not_installed",
        "twin": "import ferry\n@ferry.func\ndef spin(): pass\n@ferry.func\ndef loose(**keys): pass",
        "script": "raise SystemExit('a file with no funcs was run')",
    }
    async with running(settings="", **files) as rig:
        [check] = await rig.funcs.checks(rig.context())
        assert (await rig.call("leap", year=2028)).text == "true"
    assert check.status == "failed"
    needy, twin, loose, workspace = check.detail.splitlines()
    assert "(needy.py, line 2). Add its package to `pypi`" in needy
    assert "own.py also has a func named spin" in twin
    assert "**keys has no schema" in loose
    assert workspace.startswith("whose takes ferry_workspace")


async def test_a_file_that_needs_the_site_is_not_rehearsed(running):
    async with running("import ferry\nraise ConnectionError('no database')", "needs_site = true") as rig:
        [rehearsed] = await rig.funcs.checks(rig.context(), local_only=True)
        [on_site] = await rig.funcs.checks(rig.context())
    assert (rehearsed.status, on_site.status, on_site.local) == ("skipped", "failed", False)


async def test_an_import_that_never_ends_is_stopped(running):
    async with running("import ferry, signal\nsignal.pause()", "start_timeout = 0.5") as rig:
        [check] = await rig.funcs.checks(rig.context())
    assert (check.status, "start_timeout" in check.detail, rig.tools) == ("failed", True, {})


async def test_the_check_warns_of_what_a_small_model_cannot_use(running):
    source = '''
        import ferry

        @ferry.func
        def bare(thing): pass

        @ferry.func
        def deep(rows: list[dict[str, list[int]]]):
            """Take a nested thing."""

        @ferry.func
        def get_order(id: str):
            """Look up an order by its id in the sales system."""

        @ferry.func
        def fetch_order(id: str):
            """Look up an order by id in the sales system."""
    '''
    async with running(source) as rig:
        [check] = await rig.funcs.checks(rig.context())
    assert check.status == "ok"
    assert [line.partition(".")[0] for line in check.detail.splitlines()[1:]] == [
        "warning: bare has no description",
        "warning: bare: thing has no type, so the model must guess",
        "warning: deep: rows is nested too deeply for a small model",
        "warning: get_order and fetch_order are too alike to tell apart",
    ]


async def test_a_worker_that_has_just_started_for_a_call_is_not_taken_to_make_room(rig):
    calling = asyncio.create_task(rig.call("exists", pid=1))
    while not calling.done():
        rig.funcs._reclaim()
        await asyncio.sleep(0)
    assert calling.result().text == "true"
