"""The ways in which servers go wrong."""

import asyncio
import base64
import json
import os
import re
import secrets

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ferry.service.wiring import open_service
from ferry.tools.mcp.pool import pause_after
from ferry.tools.mcp.stdio import split_messages
from ferry.tools.tool import Caller
from tests.sandbox.rig import processes_naming, until
from tests.tools.mcp.bench import install_in, puppet


@pytest.mark.parametrize("stray", [b"hello\n", b"no newline", b'{"a": 1}', b'{"open', b"{'a': {", b"\xff\xfe", b"\r\n"])
async def test_stray_text_on_stdout_does_not_lose_the_reply(bench, stray):
    write = f"os.write(1, {stray!r})"
    async with bench.running(p=puppet(write)):
        assert (await bench.run(f"{write}; result = 'fine'")).text == "fine"


@given(st.text('{}[]":, \\\nab中'), st.text(), st.text('{}[]":, \\\nab中'))
def test_a_message_is_found_in_any_surroundings(before, words, after):
    message = {"result": {"text": words}, "jsonrpc": "2.0", "id": 1}
    messages, _ = split_messages(f"{before}noise{json.dumps(message)}{after}")
    assert [each.result for each in messages] == [{"text": words}]


async def test_text_in_the_middle_of_a_reply_fails_at_once_and_is_named(bench):
    async with bench.running(p=puppet()):
        outcome = await bench.run("""print('{"jsonrpc": "2.0", "id"Loading 50%: 3}', flush=True); sys.stdin.read()""")
    assert outcome.status == "unknown"
    assert "stray text" in outcome.text
    assert "Loading 50%" in outcome.text


async def test_a_death_in_the_handshake_gives_the_status_and_stderr(bench):
    async with bench.running(p=puppet("print('no config found', file=sys.stderr); sys.exit(7)"), q=puppet()) as servers:
        results = await bench.checks()
        assert servers.status()[0]["state"] == "failed"
        assert "no config found" in servers.status()[0]["last_error"]
    assert (results["server p"].status, results["server q"].status) == ("failed", "ok")
    assert "exited with status 7" in results["server p"].detail
    assert "no config found" in results["server p"].detail


async def test_a_missing_command_names_those_that_are_there(bench):
    (bench.layout.content / "servers/p/venv/bin").mkdir(parents=True)
    (bench.layout.content / "servers/p/venv/bin/mcp-server-time").touch()
    async with bench.running(p={"command": "mcp-time"}):
        detail = (await bench.checks())["server p"].detail
    assert 'no command "mcp-time"' in detail
    assert "It has: mcp-server-time." in detail


async def test_a_server_that_dies_of_the_new_handshake_gets_the_old_one(bench):
    async with bench.running(p=puppet("unknown = lambda request: sys.exit(1)")):
        assert (await bench.run("result = 'old'")).text == "old"
    assert "server/discover" not in json.dumps(bench.traces)


async def test_a_server_that_never_answers_runs_into_the_limit_for_starting(bench):
    async with bench.running(p=puppet("import time; time.sleep(600)", start_timeout=0.5)) as servers:
        assert "did not start in 0.5 s" in servers.status()[0]["last_error"]


async def test_a_crash_is_unknown_and_touches_no_other_server(bench):
    async with bench.running(p=puppet(), q=puppet()):
        other = (await bench.run("result = identity", "q")).text
        crashed = await bench.run("print('out of luck', file=sys.stderr); os.kill(os.getpid(), 11)")
        assert crashed.status == "unknown"
        assert "signal 11" in crashed.text
        assert "out of luck" in crashed.text
        assert (await bench.run("result = 'back'")).text == "back"
        assert (await bench.run("result = identity", "q")).text == other


async def test_a_server_that_is_killed_in_a_call_is_restarted_and_the_call_not_repeated(site):
    mark = f"# {secrets.token_hex()}"
    install_in(site, p=puppet(mark, allow=["*"], workspace="write"))
    admin = Caller("admin", admin=True)
    async with open_service(site.layout) as service:
        runs = service.workspaces.of("admin").folder / "runs"
        code = "os.system('echo once >> /workspace/runs'); sys.stdin.read()"
        call = asyncio.create_task(service.conversations.call(admin, "mcp_p__run", {"code": code}))
        await until(lambda: runs.exists() and runs.read_text())
        os.kill(int(next(each.name for each in processes_naming(mark) if "python" in (each / "comm").read_text())), 9)
        assert (await call).status == "unknown"
        assert (await service.conversations.call(admin, "mcp_p__run", {})).status == "ok"
        assert runs.read_text() == "once\n"


async def test_a_slow_start_does_not_count_against_the_call(site):
    install_in(site, p=puppet("import time; time.sleep(1.5)", allow=["*"], timeout=1))
    async with open_service(site.layout) as service:
        assert (await service.conversations.call(Caller("admin", admin=True), "mcp_p__run", {})).status == "ok"


async def test_repeated_crashes_bring_a_pause_for_that_user_alone(bench, monkeypatch):
    monkeypatch.setattr("ferry.tools.mcp.pool.pause_after", lambda failures: 0 if failures < 2 else 600)
    async with bench.running(p=puppet()):
        outcomes = [await bench.run("os._exit(3)") for _ in range(3)]
        assert [outcome.status for outcome in outcomes] == ["unknown", "unknown", "error"]
        assert "failed 2 times in a row" in outcomes[2].text
        assert (await bench.run("", user="bob")).status == "ok"


def test_the_pause_doubles_up_to_a_minute():
    assert [pause_after(failures) for failures in (1, 2, 3, 4, 5, 9, 5000)] == [0, 0.5, 1, 2, 4, 60, 60]


async def test_a_stuck_server_ends_with_its_grandchildren_and_is_replaced(bench):
    mark = f"600.{secrets.randbelow(10**9)}"
    async with bench.running(p=puppet()):
        stuck = asyncio.create_task(bench.run(f"os.system('busybox setsid sleep {mark}')"))
        await until(lambda: processes_naming(mark))
        stuck.cancel()
        await asyncio.wait([stuck])
        assert (await bench.run("result = 'fresh'")).text == "fresh"
        await until(lambda: not processes_naming(mark))


async def test_names_are_distinct_valid_and_stable(bench):
    names = ["read_file", "a.b", "a_b", "查询", "搜索", "x" * 70, "x" * 71]
    setup = f"tools = dict.fromkeys({names!r}, 'A tool.')"
    async with bench.running(p=puppet(setup), q=puppet(setup)):
        first = list(bench.tools)
        assert len(first) == 2 * len(names)
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in first)
        assert [(await bench.call(name)).text for name in first] == names * 2
    async with bench.running(p=puppet(setup), q=puppet(setup)):
        assert list(bench.tools) == first


async def test_a_result_of_50_mb_arrives_whole_and_is_clipped_in_the_trace(bench):
    async with bench.running(p=puppet()):
        assert len((await bench.run("result = 'x' * 50_000_000")).text) == 50_000_000
    assert len(json.dumps(bench.traces)) < 20_000


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("while True: os.write(1, b'x' * 65536)", "a message of more than 2 MB"),
        ("while True: os.write(1, b'y\\n' * 65536)", "printed more than 2 MB"),
        ("while True: os.write(2, b'x' * 65536)", "printed more than 2 MB"),
        ("held = b'x' * (200 << 20); sys.stdin.read()", "more than 100 MB of memory"),
    ],
)
async def test_a_runaway_server_is_stopped_with_the_reason(bench, monkeypatch, code, named):
    monkeypatch.setattr("ferry.tools.mcp.stdio.MAX_MESSAGE", 2 << 20)
    monkeypatch.setattr("ferry.tools.mcp.stdio.MAX_OUTPUT", 2 << 20)
    async with bench.running(p=puppet(memory_mb=100)):
        outcome = await bench.run(code)
    assert outcome.status == "unknown"
    assert named in outcome.text


async def test_each_kind_of_content_becomes_text_or_a_file(bench):
    data = base64.b64encode(b"bytes").decode()
    content = [
        {"type": "image", "mimeType": "image/png", "data": data},
        {"type": "resource", "resource": {"uri": "file:///../a.pdf", "blob": data}},
        {"type": "resource", "resource": {"uri": "note://1", "text": "inline"}},
        {"type": "resource_link", "uri": "note://2", "name": "second"},
        {"type": "audio", "mimeType": "audio/mpeg", "data": "x"},
    ]
    async with bench.running(p=puppet()):
        outcome = await bench.run(f"result = {{'content': {content!r}}}")
        structured = await bench.run("result = {'content': [], 'structuredContent': {'城市': 1}}")
        malformed = await bench.run("result = {'content': 5}")
    assert [(each.name, each.data) for each in outcome.attachments] == [("image.png", b"bytes"), ("a.pdf", b"bytes")]
    assert outcome.text == "inline\nnote://2 (second)\n[The server sent audio.mp3 as damaged base64.]"
    assert structured.text == '{"城市": 1}'
    assert "not valid MCP" in malformed.text


async def test_a_request_for_input_is_declined_and_one_for_the_model_refused(bench):
    question = {"message": "Your PIN?", "requestedSchema": {"type": "object", "properties": {}}}
    sample = {"messages": [], "maxTokens": 5}
    ask = "send(id='q', method={!r}, params={!r}); result = sys.stdin.readline()".format
    async with bench.running(p=puppet()):
        elicited = await bench.run(ask("elicitation/create", question))
        sampled = await bench.run(ask("sampling/createMessage", sample))
    assert '"action":"decline"' in elicited.text
    assert 'asked for input ("Your PIN?"), which was declined' in elicited.text
    assert '"error"' in sampled.text


async def test_a_refused_connection_explains_the_error(bench):
    code = "import socket; socket.socket().connect_ex(('127.0.0.1', 9)); result = text('failed') | {'isError': True}"
    async with bench.running(p=puppet()):
        outcome = await bench.run(code)
    assert outcome.status == "error"
    assert 'network = ["127.0.0.1:9"]' in outcome.text
