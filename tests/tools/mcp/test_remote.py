import socket
import ssl
import threading
from contextlib import contextmanager

import pytest
import trustme
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import Response

from ferry.errors import NotFoundError, UsageError
from ferry.tools.tool import Caller
from tests.sandbox.rig import trust, until
from tests.tools.mcp.bench import puppet
from tests.tools.mcp.real.sdk2.notes import make_server


@contextmanager
def serving(app, port=0, authority=None, token=None):
    """Serve an app on loopback. Yields its address, and the headers of each request."""
    seen, started = [], threading.Event()

    async def guarded(scope, receive, send):
        if scope["type"] == "http":
            seen.append(Headers(scope=scope))
            if token and seen[-1].get("authorization") != f"Bearer {token}":
                return await Response(status_code=401)(scope, receive, send)
        return await app(scope, receive, send)

    class Server(uvicorn.Server):
        async def startup(self, sockets=None):
            await super().startup(sockets)
            started.set()

    config = uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=0.01)
    config.load()
    if authority:
        config.ssl = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(config.ssl)
    server = Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"{'https' if authority else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        started.wait()
        try:
            yield address, seen
        finally:
            server.should_exit = True
            thread.join()


def http_app(server=None):
    return (server or make_server()).streamable_http_app()


def sse_app(server=None):
    return (server or make_server()).sse_app(sse_path="/mcp")


both_transports = pytest.mark.parametrize("app", [http_app, sse_app])


@both_transports
async def test_tools_resources_prompts_and_a_large_result(bench, monkeypatch, app):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    with serving(app()) as (address, _):
        async with bench.running(w={"url": f"{address}/mcp"}) as servers:
            assert len((await bench.call("mcp_w__repeat", {"text": "中", "times": 2_000_000})).text) == 2_000_000
            assert "note://{name}" in (await bench.call("mcp_w__list_resources")).text
            assert (await bench.call("mcp_w__read_resource", {"uri": "note://a"})).text == "the note a"
            assert (await bench.call("mcp_w__read_resource", {"uri": "none://a"})).status == "error"
            assert await servers.get_prompt("w", "review", {"topic": "it"}, bench.context()) == "Please review it."
            erased = await bench.call("mcp_w__erase")
    assert erased.status == "error"
    assert 'asked for input ("Are you sure?"), which was declined' in erased.text


async def test_a_prompt_needs_its_arguments_and_its_group(bench):
    with serving(http_app()) as (address, _):
        async with bench.running(w={"url": f"{address}/mcp", "groups": ["legal"]}) as servers:
            assert servers.prompts(Caller("bob")) == []
            with pytest.raises(NotFoundError):
                await servers.get_prompt("w", "review", {"topic": "it"}, bench.context("bob"))
            with pytest.raises(UsageError, match="topic"):
                await servers.get_prompt("w", "review", {}, bench.context(groups=frozenset(["legal"])))


@both_transports
async def test_headers_carry_the_secret_and_the_caller(bench, app):
    bench.layout.secrets_file.write_text("TOKEN=opensesame\n")
    headers = {"Authorization": "Bearer ${TOKEN}", "X-User": "${FERRY_USER}"}
    with serving(app(), token="opensesame") as (address, seen):
        async with bench.running(w={"url": f"{address}/mcp", "headers": headers}):
            for user, sent in (("ann", "ann"), ("张\r\nX", "%E5%BC%A0%0D%0AX"), ("ann", "ann")):
                assert (await bench.call("mcp_w__repeat", {"text": "a"}, user=user)).text == "a"
                assert seen[-1]["x-user"] == sent


async def test_a_wrong_key_a_wrong_path_and_a_dead_host_are_each_named(bench):
    with serving(http_app(), token="right") as (address, _), socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        servers = {
            "key": {"url": f"{address}/mcp?key=inquery"},
            "path": {"url": f"{address}/other", "headers": {"Authorization": "Bearer right"}},
            "dead": {"url": f"http://127.0.0.1:{dead.getsockname()[1]}/mcp"},
            "local": puppet(),
        }
        async with bench.running(**servers):
            results = await bench.checks()
            assert (await bench.checks(local_only=True))["server dead"].status == "skipped"
    assert f"HTTP 401 at {address}/mcp. Check its headers" in results["server key"].detail
    assert "HTTP 404" in results["server path"].detail
    assert "out of reach" in results["server dead"].detail
    assert results["server local"].status == "ok"


async def test_a_call_that_a_gateway_gives_up_on_is_unknown(bench):
    app = http_app()

    async def gateway(scope, receive, send):
        gives_up = scope["type"] == "http" and Headers(scope=scope).get("mcp-method") == "tools/call"
        await (Response(status_code=504) if gives_up else app)(scope, receive, send)

    with serving(gateway) as (address, _):
        async with bench.running(w={"url": f"{address}/mcp"}):
            outcome = await bench.call("mcp_w__repeat", {"text": "a"})
    assert (outcome.status, "HTTP 504" in outcome.text) == ("unknown", True)


async def test_the_sites_authority_is_believed(bench):
    authority = trustme.CA()
    with serving(http_app(), authority=authority) as (address, _):
        async with bench.running(w={"url": f"{address}/mcp"}) as servers:
            assert "certificate authority in ca/" in servers.status()[0]["last_error"]
        trust(bench.layout, authority)
        async with bench.running(w={"url": f"{address}/mcp"}):
            assert (await bench.call("mcp_w__repeat", {"text": "a"})).text == "a"


@both_transports
async def test_a_server_that_is_replaced_is_reached_again_and_its_change_is_seen(bench, app):
    first, second = serving(app()), make_server()
    second.remove_tool("grow")
    second.add_tool(lambda: "", name="grow", description="Other words.")
    address, _ = first.__enter__()
    async with bench.running(w={"url": f"{address}/mcp"}):
        assert (await bench.call("mcp_w__repeat", {"text": "a"})).text == "a"
        first.__exit__(None, None, None)
        down = await bench.call("mcp_w__repeat", {"text": "a"})
        assert (down.status, "out of reach" in down.text) == ("error", True)
        with serving(app(second), port=int(address.rpartition(":")[2])):
            assert (await bench.call("mcp_w__repeat", {"text": "b"})).text == "b"
            assert bench.tools["mcp_w__grow"].changed


async def test_the_new_protocol_tells_of_changes_and_serves_skills(bench):
    with serving(http_app()) as (address, seen):
        async with bench.running(w={"url": f"{address}/mcp"}):
            await bench.call("mcp_w__repeat", {"text": "a"})
            assert seen[-1]["mcp-protocol-version"] == "2026-07-28"
            await bench.call("mcp_w__grow")
            await until(lambda: "mcp_w__extra" in bench.tools)
    assert (bench.skills["w"] / "filing/references/规则.md").read_text() == "rules"
