import trustme

from ferry.settings.tools import Server
from ferry.tools.mcp import browser
from ferry.tools.policy import rule
from tests.sandbox.rig import trust, until, web_server

PAGE = '<title>内网</title><h1>本月营收</h1><a href="/report.csv">下载</a><img src="/missing.png">'
DOWNLOAD = (200, {"Content-Type": "text/csv", "Content-Disposition": 'attachment; filename="report.csv"'}, "a,b")


def preset(*servers):
    return {"preset": "playwright", "network": [f"127.0.0.1:{server.port}" for server in servers]}


async def go(bench, url, **who):
    return await bench.call("mcp_browser__browser_navigate", {"url": url}, **who)


async def test_few_tools_are_offered_code_is_denied_and_the_check_draws_chinese(bench):
    async with bench.running(browser=preset()) as servers:
        permissions = {tool.local_name: rule(tool, "ann").permission for tool in servers.tools()}
        offered = {tool.local_name for tool in servers.tools() if tool.offered}
        results = await bench.checks()
    assert offered == browser.OFFERED
    assert {name for name, each in permissions.items() if each == "allow"} == browser.READING
    assert {name for name, each in permissions.items() if each == "deny"} == {
        "browser_evaluate",
        "browser_run_code_unsafe",
    }
    assert permissions["browser_navigate"] == "guard"
    assert [each.status for each in results.values()] == ["ok", "ok"], results


def test_only_its_own_name_lifts_the_denial_of_a_tool_that_runs_code():
    denied = browser.expand(Server(preset="playwright", allow=["*"], ask=["browser_evaluate"]), confined=True).deny
    assert "browser_run_code_unsafe" in denied
    assert "browser_evaluate" not in denied


async def test_a_page_is_read_and_screenshots_and_downloads_land_in_the_workspace(bench):
    workspace = bench.context().workspace
    with web_server({"/": PAGE, "/report.csv": DOWNLOAD}) as site:
        async with bench.running(browser=preset(site)):
            assert "本月营收" in (await go(bench, f"http://127.0.0.1:{site.port}/")).text
            assert (await bench.call("mcp_browser__browser_take_screenshot")).status == "ok"
            assert (await bench.call("mcp_browser__browser_click", {"target": "a"})).status == "ok"
            await until((workspace / "report.csv").exists)
            overwriting = await bench.call("mcp_browser__browser_snapshot", {"filename": "report.csv"})
    assert "exists already" in overwriting.text
    assert (workspace / "report.csv").read_text() == "a,b"
    assert sorted(path.suffix for path in workspace.iterdir()) == [".csv", ".png"]


async def test_cookies_are_not_shared_and_a_redirect_cannot_leave_the_grant(bench):
    with web_server({"/": "private"}) as other:
        away = (302, {"Location": f"http://127.0.0.1:{other.port}/"}, "")
        with web_server({"/login": (200, {"Set-Cookie": "who=ann"}, "in"), "/me": "me", "/away": away}) as site:
            async with bench.running(browser=preset(site)):
                for user, path in (("ann", "login"), ("ann", "me"), ("bob", "me"), ("bob", "away")):
                    outcome = await go(bench, f"http://127.0.0.1:{site.port}/{path}", user=user)
    assert [headers["Cookie"] for path, headers in site.seen if path == "/me"] == ["who=ann", None]
    assert other.seen == []
    assert f"may not reach 127.0.0.1:{other.port}" in outcome.text


async def test_the_sites_authority_is_believed_and_no_other(bench):
    authority = trustme.CA()
    trust(bench.layout, authority)
    with web_server({"/": PAGE}, authority) as site, web_server({"/": PAGE}, trustme.CA()) as stranger:
        async with bench.running(browser=preset(site, stranger)):
            assert "本月营收" in (await go(bench, f"https://127.0.0.1:{site.port}/")).text
            assert "ERR_CERT" in (await go(bench, f"https://127.0.0.1:{stranger.port}/")).text
