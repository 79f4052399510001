"""Published servers and SDKs, each from its own venv or node_modules."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.image import image_of, unpacked
from tests.sandbox.rig import until, web_server
from tests.tools.mcp.bench import Bench

PROJECT = Path(__file__).with_name("real")
SERVERS = tomllib.loads((PROJECT / "bundle.toml").read_text())["servers"]


@pytest.fixture(scope="module")
def root():
    with unpacked(image_of(PROJECT).parts) as root:
        yield root


@pytest.fixture
def real(root, tmp_path):
    return Bench(root, tmp_path)


@pytest.mark.parametrize("name", ["fastmcp", "sdk1", "early"])
async def test_each_generation_of_sdk(real, name, caplog):
    async with real.running(**{name: SERVERS[name]}):
        assert (await real.call(f"mcp_{name}__add", {"a": 2, "b": 3})).text == "5"
        assert (await real.call(f"mcp_{name}__add", {"a": "two", "b": 3})).status == "error"
    assert "may not reach" not in caplog.text


async def test_the_new_protocol_over_stdio(real):
    async with real.running(sdk2=SERVERS["sdk2"]):
        assert (await real.call("mcp_sdk2__repeat", {"text": "好", "times": 2})).text == "好好"
        assert "was declined" in (await real.call("mcp_sdk2__erase")).text
        await real.call("mcp_sdk2__grow")
        await until(lambda: "mcp_sdk2__extra" in real.tools)
    calls = [each["message"] for each in real.traces if each.get("message", {}).get("method") == "tools/call"]
    assert "2026-07-28" in calls[0]["params"]["_meta"].values()
    assert (real.skills["sdk2"] / "filing/SKILL.md").exists()


async def test_git(real):
    repository = real.context().workspace / "project"
    for folder in ("objects", "refs"):
        (repository / ".git" / folder).mkdir(parents=True)
    (repository / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (repository / "a.txt").write_text("a")
    where = {"repo_path": "/workspace/project"}
    async with real.running(git=SERVERS["git"]):
        await real.call("mcp_git__git_add", {**where, "files": ["a.txt"]})
        await real.call("mcp_git__git_commit", {**where, "message": "第一次提交"})
        assert "第一次提交" in (await real.call("mcp_git__git_log", where)).text


async def test_fetch(real):
    with web_server({"/": "内网页面"}) as site, web_server({"/": "private"}) as other:
        async with real.running(fetch=SERVERS["fetch"] | {"network": [f"127.0.0.1:{site.port}"]}):
            granted = await real.call("mcp_fetch__fetch", {"url": f"http://127.0.0.1:{site.port}/", "raw": True})
            refused = await real.call("mcp_fetch__fetch", {"url": f"http://127.0.0.1:{other.port}/", "raw": True})
    assert "内网页面" in granted.text
    assert (refused.status, other.seen) == ("error", [])
    assert f"may not reach 127.0.0.1:{other.port}" in refused.text


async def test_everything(real):
    async with real.running(everything=SERVERS["everything"]) as servers:
        assert "你好" in (await real.call("mcp_everything__echo", {"message": "你好"})).text
        assert (await real.call("mcp_everything__get-tiny-image")).attachments[0].data.startswith(b"\x89PNG")
        assert "was declined" in (await real.call("mcp_everything__trigger-elicitation-request")).text
        uri = (await real.call("mcp_everything__list_resources")).text.split()[0]
        assert (await real.call("mcp_everything__read_resource", {"uri": uri})).text
        assert "Paris" in await servers.get_prompt("everything", "args-prompt", {"city": "Paris"}, real.context())
        assert (await real.checks())["server everything"].status == "ok"


async def test_time_and_files_of_the_starter(bench, image):
    starter = json.loads((image / "ferry/bundle.json").read_text())["servers"]
    async with bench.running(time=starter["time"], files=starter["files"]):
        assert "+09:00" in (await bench.call("mcp_time__get_current_time", {"timezone": "Asia/Tokyo"})).text
        await bench.call("mcp_files__write_file", {"path": "/workspace/笔记.txt", "content": "好"})
        assert (await bench.call("mcp_files__read_text_file", {"path": "笔记.txt"})).text == "好"
        assert (await bench.call("mcp_files__read_text_file", {"path": "笔记.txt"}, user="bob")).status == "error"
