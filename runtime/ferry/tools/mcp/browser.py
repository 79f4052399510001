"""The `playwright` preset: how the browser starts, which of its tools are offered, and what each may do."""

import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from mcp import Client

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.sandbox.rules import PROXY_URL
from ferry.sandbox.spec import WORKSPACE
from ferry.settings.tools import Server
from ferry.store.site_passwords import origin_of
from ferry.tools.mcp import browser_sign_in
from ferry.tools.mcp.connection import Connection
from ferry.tools.mcp.content import outcome_of
from ferry.tools.tool import CallContext, Outcome, Tool

CurrentSite = Callable[[CallContext], Awaitable[str]]

CHROMIUM = "/usr/bin/chromium-headless-shell"
_CONSOLE_LOGS = "console-????-??-??T??-??-??-???Z.log"


def _tools(names: str) -> frozenset[str]:
    return frozenset(f"browser_{name}" for name in names.split())


OFFERED = _tools("navigate snapshot click type take_screenshot sign_in")
READING = _tools("snapshot take_screenshot find wait_for console_messages network_requests network_request")
RUN_CODE = _tools("evaluate run_code run_code_unsafe")
CHANGE_THE_PAGE = _tools(
    "navigate navigate_back click type fill_form select_option press_key handle_dialog wait_for sign_in"
)


def expand(server: Server, *, confined: bool) -> Server:
    """The ordinary server that the preset stands for."""
    options = [
        *("-m", "playwright", "mcp", "--headless", "--isolated", "--no-webmcp", "--no-sandbox"),
        *("--executable-path", CHROMIUM, "--codegen", "none", "--snapshot-mode", "none"),
        *(("--proxy-server", PROXY_URL) if confined else ()),
    ]
    workspace = server.workspace if "workspace" in server.model_fields_set else "write"
    # A screenshot is a file in the workspace already, and need not come back as a second one.
    options += ["--output-dir", WORKSPACE, "--image-responses", "omit"] if workspace == "write" else []
    # Only a tool's own name on a list lifts this denial. "*" does not.
    denied = sorted(RUN_CODE - {*server.allow, *server.guard, *server.ask})
    changes = {"command": "python", "args": (*options, *server.args), "deny": (*server.deny, *denied)}
    return server.model_copy(update={**changes, "workspace": workspace})


def adapt(tool: Tool, current_site: CurrentSite) -> Tool:
    # Playwright calls a parameter required although it has a default, and fills that in itself.
    properties = tool.parameters.get("properties", {})
    required = [name for name in tool.parameters.get("required", ()) if "default" not in properties.get(name, {})]
    return replace(
        tool,
        parameters={**tool.parameters, "required": required},
        default_permission="allow" if tool.local_name in READING else "guard",
        offered=tool.local_name in OFFERED,
        # Code can go to any site.
        site=None if tool.local_name in RUN_CODE else partial(_site_of, tool.local_name, current_site),
    )


async def _site_of(name: str, current_site: CurrentSite, arguments: dict[str, Any], context: CallContext) -> str:
    if name in ("browser_navigate", "browser_tabs") and arguments.get("url"):
        return origin_of(str(arguments["url"]))
    return await current_site(context)


async def open_site(client: Client) -> str:
    tabs = outcome_of(await client.call_tool("browser_tabs", {"action": "list"})).text
    line = re.search(r"^- \d+: \(current\) \[.*", tabs, re.MULTILINE)
    parts = line[0].split("](") if line else []
    if len(parts) <= 2:
        return origin_of(parts[-1].removesuffix(")")) if parts[1:] else ""
    # A page chooses its title and most of its address, so this line can be read in two ways. Asking takes longer.
    asked = await client.call_tool("browser_run_code_unsafe", {"code": "async (page) => page.url()"})
    return origin_of(browser_sign_in.result_of(outcome_of(asked).text))


async def launch(client: Client, seconds: float) -> None:
    """Chromium starts with the first call, which must not be one that is under the call's time limit."""
    await client.call_tool("browser_tabs", {"action": "list"}, read_timeout_seconds=seconds)


async def call(connection: Connection, name: str, arguments: dict[str, Any], context: CallContext) -> Outcome:
    client, workspace, typed = connection.client, context.workspace, connection.transcript.typed
    _refuse_overwriting(name, arguments.get("filename"), workspace)
    if typed:
        browser_sign_in.refuse_revealing(name, arguments)
    if name == browser_sign_in.NAME:
        outcome = await browser_sign_in.sign_in(client, arguments, context, typed)
    else:
        outcome = outcome_of(await client.call_tool(name, arguments))
    if name in CHANGE_THE_PAGE and outcome.status == "ok":
        # Playwright would put the new page in a file. The model needs it here, and the user not at all.
        page = outcome_of(await client.call_tool("browser_snapshot", {}))
        if page.status == "ok":
            events = re.sub(r"### Page\n(?:- .*\n?)*", "", outcome.text).strip()
            outcome = replace(outcome, text=f"{events}\n{page.text}".strip())
    # Playwright also leaves a log for each page with an error in it. `browser_console_messages` has the same lines.
    for log in workspace.glob(_CONSOLE_LOGS):
        with suppress(OSError):
            log.unlink()
    text = re.sub(r"^- New console entries: .*\n?", "", outcome.text, flags=re.MULTILINE)
    text = re.sub(r'^- Downloaded file .* to "\./', f'- Downloaded to "{WORKSPACE}/', text, flags=re.MULTILINE)
    return replace(outcome, text=re.sub(r"### Events\n(?!- )", "", typed.mask(text)).strip())


def _refuse_overwriting(name: str, filename: object, workspace: Path) -> None:
    """A reading tool runs without asking, so its `filename` must not be a way to destroy a document."""
    if name not in READING or not isinstance(filename, str):
        return
    path = PurePosixPath(os.path.normpath(PurePosixPath(WORKSPACE, filename)))
    retaken = name == "browser_take_screenshot" and path.suffix.lower() in (".png", ".jpg", ".jpeg")
    if not path.is_relative_to(WORKSPACE):
        return
    target = workspace.resolve() / path.relative_to(WORKSPACE)
    if os.path.realpath(target) != str(target) or (os.path.lexists(target) and not retaken):
        raise FerryError(t("{filename} exists already. Choose another filename.", filename=filename))
