"""Typing a user's stored password into its own site. It is typed, sent and cleared away within one call."""

import json
import re
from pathlib import Path
from typing import Any

from mcp import Client

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.store.site_passwords import origin_of
from ferry.tools.mcp.content import outcome_of
from ferry.tools.mcp.listing import Definition
from ferry.tools.mcp.typed_passwords import TypedPasswords
from ferry.tools.tool import CallContext, Outcome

NAME = "browser_sign_in"
_TARGETS = {
    "username_target": "The field for the user's name",
    "password_target": "The password field",
    "submit_target": "The button that signs in. Without it, Enter is pressed",
}
DEFINITION = Definition(
    description="Sign in to the open site with the name and password that the user has stored for it. Give the "
    "elements' references from the snapshot. It submits the form, so fill in any other field first. Where name and "
    "password are on separate pages, call it on each. Never ask the user for a password.",
    parameters={
        "type": "object",
        "properties": {name: {"type": "string", "description": meaning} for name, meaning in _TARGETS.items()},
        "additionalProperties": False,
    },
)
_SCRIPT = Path(__file__).with_name("browser_sign_in.js")


async def sign_in(client: Client, arguments: dict[str, Any], context: CallContext, typed: TypedPasswords) -> Outcome:
    targets = {name: arguments.get(f"{name}_target") or None for name in ("username", "password", "submit")}
    if not (targets["username"] or targets["password"]):
        raise FerryError(t("Give password_target, username_target or both."))
    site = origin_of(result_of(await _run(client, step="locate", targets=targets)))
    if not (login := context.login(site)):
        raise FerryError(
            t(
                "No password is stored for {site}. Do not ask for it: the user can store one in the console, under "
                "Settings, and then tell you to go on.",
                site=site or t("this page"),
            )
        )
    typed.add(login.password)
    said = await _run(client, typed, step="type", targets=targets, site=site, **vars(login))
    entered = " and ".join(what for what in ("username", "password") if targets[what])
    done = f"The stored {entered} for {site} went in, and the form was submitted. See whether it was accepted."
    return Outcome("\n".join([done, *re.findall(r"^### Modal state\n(?:- .*\n?)*", said, re.MULTILINE)]))


def refuse_revealing(name: str, arguments: dict[str, Any]) -> None:
    """A request's body has the password in whatever form the site gave it, and a saved file is not masked."""
    if name.startswith("browser_network_request"):
        raise FerryError(t("Requests cannot be read in a browser that has typed a stored password."))
    if arguments.get("filename") and name != "browser_take_screenshot":
        raise FerryError(t("A browser that has typed a stored password saves no text to a file. Leave out filename."))


async def _run(client: Client, typed: TypedPasswords | None = None, **given: Any) -> str:
    script = _SCRIPT.read_text(encoding="utf-8").replace("GIVEN", json.dumps(given), 1)
    outcome = outcome_of(await client.call_tool("browser_run_code_unsafe", {"code": script}))
    if outcome.status != "ok":
        raise FerryError((typed or TypedPasswords()).mask(outcome.text).removeprefix("### Error\n"))
    return outcome.text


def result_of(said: str) -> str:
    """The text that a script returned. There is none where the page has opened a dialog."""
    result = re.match(r'### Result\n(".*")$', said, re.MULTILINE)
    return str(json.loads(result[1])) if result else ""
