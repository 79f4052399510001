"""Checking one server: it starts, it lists its tools, and a browser draws Chinese."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.process import last_lines
from ferry.settings.checks import RENDERS, CheckResult
from ferry.tools.mcp.connection import Connection
from ferry.tools.mcp.content import outcome_of
from ferry.tools.mcp.pool import PoolKey
from ferry.tools.mcp.server import McpServer
from ferry.tools.tool import CallContext, Outcome

IMPORT_SECONDS = 20
_MISSING_CODE = re.compile(
    r"ModuleNotFoundError|ImportError|No module named|SyntaxError|MODULE_NOT_FOUND|Cannot find (module|package)"
    r"|error while loading shared libraries|can't open file|bwrap: "
)
# Without a font, every character is drawn as the same box.
_PAGE = """<meta charset="utf-8"><h1>渡船：中文页面</h1><p id="verdict"></p><script>
const drawn = text => {
  const canvas = document.createElement("canvas"), pen = canvas.getContext("2d");
  pen.font = "40px sans-serif"; pen.fillText(text, 0, 60);
  return canvas.toDataURL();
};
verdict.textContent = "distinct glyphs: " + new Set([..."渡船中文"].map(drawn)).size;
</script>"""


def needs_site(server: McpServer) -> bool:
    return bool(server.settings.url) or server.settings.needs_site


def verdict_on_listing(server: McpServer, skill_problems: list[str]) -> CheckResult:
    name, local = f"server {server.name}", not needs_site(server)
    # Neither is the fault of a release, so neither may undo an upgrade.
    if faults := [*filter(None, [server.catalogue.drift()]), *skill_problems]:
        return CheckResult(name=name, status="failed", detail=joined("\n", faults), local=False)
    count = len(server.catalogue.offered())
    return CheckResult(
        name=name,
        status="ok",
        detail=t("1 tool") if count == 1 else t("{count} tools", count=count),
        local=local,
    )


async def try_imports(server: McpServer, context: CallContext, why_not: str) -> CheckResult:
    """Start a server that cannot work here, with no network and no input, to see whether its code is all there."""
    name = f"server {server.name}"
    if server.settings.url:
        return CheckResult(name=name, status="skipped", detail=why_not, local=False)
    try:
        spec = await server.sandbox(PoolKey.of(context, server.settings))
        spec = replace(spec, user=context.caller.name, grants=spec.grants.model_copy(update={"network": ()}))
        with suppress(TimeoutError):
            async with asyncio.timeout(min(IMPORT_SECONDS, server.settings.start_timeout)):
                done = await server.around.sandboxes.run(spec)
            if done.status and _MISSING_CODE.search(done.stderr):
                raise FerryError(
                    t(
                        "{owner} lacks some of its code:\n{last_lines}",
                        owner=server.owner,
                        last_lines=last_lines(done.stderr),
                    )
                )
    except FerryError as error:
        return CheckResult(name=name, status="failed", detail=server.around.settings.secrets.mask(str(error)))
    return CheckResult(
        name=name, status="skipped", detail=t("{why_not} Its imports were tried.", why_not=why_not), local=False
    )


async def render_page(server: McpServer, context: CallContext) -> CheckResult:
    async def render(connection: Connection) -> Outcome:
        steps = [
            ("browser_navigate", {"url": "data:text/html," + quote(_PAGE)}),
            ("browser_take_screenshot", {}),
            ("browser_snapshot", {}),
        ]
        for tool, arguments in steps:
            outcome = outcome_of(await connection.client.call_tool(tool, arguments))
            if outcome.status != "ok":
                break
        return outcome

    name = f"server {server.name}{RENDERS}"
    try:
        async with asyncio.timeout(server.settings.start_timeout + server.settings.timeout):
            outcome = await server.request(context, render)
    except (FerryError, TimeoutError) as error:
        outcome = Outcome(str(error) or t("The browser did not answer in time."), "error")
    if outcome.status != "ok":
        return CheckResult(
            name=name, status="failed", detail=outcome.text if len(outcome.text) < 4000 else outcome.text[:4000]
        )
    if "distinct glyphs: 4" not in outcome.text:
        return CheckResult(
            name=name, status="failed", detail=t("Chinese is drawn as boxes: the image has no CJK font.")
        )
    return CheckResult(name=name, status="ok", detail=t("A Chinese page was drawn, and a screenshot taken."))
