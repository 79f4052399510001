import asyncio
import json

from tests.sandbox.rig import until
from tests.tools.mcp.bench import puppet

WHO = "result = identity"


async def test_a_server_starts_on_first_use_and_stops_when_idle(bench):
    async with bench.running(p=puppet(idle_timeout=1)) as servers:
        assert (list(bench.tools), bench.live) == (["mcp_p__run"], 0)
        first = await bench.run(WHO)
        assert servers.status()[0]["state"] == "running"
        await until(lambda: bench.live == 0)
        assert (await bench.run(WHO)).text != first.text


async def test_each_user_has_one_process_unless_it_is_shared(bench):
    async with bench.running(p=puppet(), q=puppet(shared=True)):
        for server, processes in (("p", 2), ("q", 1)):
            outcomes = await asyncio.gather(*(bench.run(WHO, server, user=user) for user in ("ann", "bob") * 3))
            assert {outcome.status for outcome in outcomes} == {"ok"}
            assert len({outcome.text for outcome in outcomes}) == processes
        await bench.servers.forget("ann")
        assert bench.live == 2


async def test_the_trace_has_the_messages_and_stderr(bench):
    async with bench.running(p=puppet("print('warming up', file=sys.stderr)")):
        await bench.run("result = 'done'")
    sent = [each["message"]["method"] for each in bench.traces if each.get("direction") == "sent"]
    assert {"initialize", "tools/call"} <= set(sent)
    assert bench.traces[-1]["message"]["result"]["content"][0]["text"] == "done"
    assert "warming up" in "".join(each["text"] for each in bench.traces if each["kind"] == "stderr")


async def test_a_shared_server_tells_one_user_nothing_of_another(bench):
    async with bench.running(p=puppet(shared=True)):
        calls = [
            bench.run(f"result = 'of {user}'; print(result, file=sys.stderr)", user=user) for user in ("ann", "bob")
        ]
        await asyncio.gather(*calls)
        crashed = await bench.run("os._exit(1)", user="bob")
    seen_by_bob = json.dumps([each for each in bench.traces if each["user"] == "bob"]) + crashed.text
    assert "of bob" in seen_by_bob
    assert "of ann" not in seen_by_bob


async def test_at_the_cap_an_idle_server_makes_room(bench):
    async with bench.running({"service": {"max_sandboxes": 1}}, p=puppet()):
        for user in ("ann", "bob"):
            assert (await bench.run("result = os.environ['FERRY_USER']", user=user)).text == user
            assert bench.live == 1


async def test_a_secret_reaches_only_its_server_and_no_message(bench, caplog):
    bench.layout.secrets_file.write_text("KEY=opensesame\n")
    tell = "print('bad key', os.environ['KEY'], file=sys.stderr); sys.exit(1)"
    async with bench.running(p=puppet(env={"KEY": "${KEY}"}), q=puppet(), r=puppet(tell, env={"KEY": "${KEY}"})):
        assert (await bench.run("result = len(os.environ['KEY'])")).text == "10"
        assert (await bench.run("result = 'KEY' in os.environ", "q")).text == "False"
        shown = json.dumps(bench.servers.status()) + (await bench.checks())["server r"].detail + caplog.text
    assert "bad key [secret KEY]" in shown
    assert "opensesame" not in shown


async def test_only_the_active_skill_is_readable_and_only_where_granted(bench, tmp_path):
    (tmp_path / "skill").mkdir()
    (tmp_path / "skill/SKILL.md").write_text("steps")
    look = "import glob; result = [(f, os.access(f, os.W_OK)) for f in glob.glob('/skills/*/*')]"
    active = {"report": tmp_path / "skill"}
    async with bench.running(p=puppet(skills=True), q=puppet()):
        assert (await bench.run(look)).text == "[]"
        assert (await bench.run(look, skills=active)).text == "[('/skills/report/SKILL.md', False)]"
        assert (await bench.run(look, "q", skills=active)).text == "[]"


async def test_leaving_a_group_takes_its_folder_away_at_once(bench, tmp_path):
    folders = {"folders": {"reports": {"path": str(tmp_path), "to": ["servers.p"], "groups": ["finance"]}}}
    look = "result = os.listdir('/folders')"
    async with bench.running(folders, p=puppet()):
        assert (await bench.run(look, groups=frozenset(["finance"]))).text == "['reports']"
        assert (await bench.run(look)).text == "[]"


async def test_what_needs_the_site_is_not_rehearsed_but_its_imports_are_tried(bench):
    servers = {
        "db": puppet("raise ConnectionRefusedError", needs_site=True),
        "lacking": puppet("import a_missing_driver", needs_site=True),
        "keyless": puppet("import a_missing_driver", env={"KEY": "${UNSET}"}),
        "waiting": puppet(env={"KEY": "${UNSET}"}),
        "off": puppet(enabled=False),
    }
    async with bench.running(**servers):
        rehearsed = await bench.checks(local_only=True)
        on_site = await bench.checks()
    assert [each.status for each in rehearsed.values()] == ["skipped", "failed", "failed", "skipped", "skipped"]
    assert "a_missing_driver" in rehearsed["server lacking"].detail
    assert "${UNSET}" in rehearsed["server waiting"].detail
    assert (on_site["server db"].status, on_site["server db"].local) == ("failed", False)


async def test_without_a_sandbox_a_server_still_finds_the_workspace(bench):
    (bench.context().workspace / "a.txt").write_text("found")
    setup = "methods['tools/call'] = lambda params: text(open(params['arguments']['path']).read())"
    async with bench.running({"service": {"sandbox": False}}, p=puppet(setup, workspace="read")):
        assert (await bench.call("mcp_p__run", {"path": "/workspace/a.txt"})).text == "found"
