"""`ferry tools` and `ferry call`."""

import json
import sys
from typing import Annotated

import typer

from ferry.cli.asking import Files
from ferry.cli.client import Client, step
from ferry.cli.following import WAITING, Json, ask_for_approval, explain_ending
from ferry.cli.output import AsJson, AsUser, at_terminal, harmless, note, print_json, shorten, table
from ferry.errors import UsageError
from ferry.i18n import t

tools = typer.Typer(invoke_without_command=True)


def register(app: typer.Typer) -> None:
    app.add_typer(tools, name="tools")
    app.command()(call)


@tools.callback()
def list_tools(context: typer.Context, user: AsUser = None, as_json: AsJson = False) -> None:
    """List the tools. Each has its permission, and the setting that gives it."""
    if context.invoked_subcommand:
        return
    listed = Client(user).get("/api/tools")
    if as_json:
        print_json(listed)
        return
    rows = ((tool["name"], tool["permission"], tool["source"], shorten(tool["description"], 50)) for tool in listed)
    table(("TOOL", "PERMISSION", "FROM", "DESCRIPTION"), rows)


@tools.command()
def accept(server: Annotated[str, typer.Argument(metavar="SERVER")], as_json: AsJson = False) -> None:
    """Accept a server's changed tools, so that they have their usual permissions again."""
    accepted = Client().post(f"/api/servers/{step(server)}/accept")
    if as_json:
        print_json(accepted)
    else:
        print(
            harmless(f"Accepted {', '.join(accepted['tools'])}." if accepted["tools"] else f"{server} has not changed.")
        )


def call(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="A name from `ferry tools`.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="An object, or - to read it from stdin.")] = "{}",
    files: Files = None,
    user: AsUser = None,
    as_json: AsJson = False,
) -> None:
    """Call one tool, with no model. It passes the same gate as the model's calls."""
    parsed = _parse(sys.stdin.buffer.read() if arguments == "-" else arguments)
    client = Client(user)
    made = client.post("/api/calls", {"tool": tool, "arguments": parsed, "files": client.upload(files or [])})
    if as_json:
        print_json({key: value for key, value in made.items() if key != "approval" or value})
    else:
        made = _settle(client, made)
        _show(made)
    raise typer.Exit({"ok": 0, "waiting": WAITING}.get(made["status"], 1))


def _parse(text: str | bytes) -> Json:
    example = """Give an object in single quotes, such as '{"timezone": "UTC"}'."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(t("The arguments are not JSON: {error}. {example}", error=error, example=example)) from None
    if not isinstance(parsed, dict):
        raise UsageError(t("The arguments are not a JSON object. {example}", example=example))
    return parsed


def _settle(client: Client, made: Json) -> Json:
    while made["status"] == "waiting":
        route = f"/api/conversations/{made['conversation']}/report"
        report = client.get(route)
        if not at_terminal():
            explain_ending(report)
            break
        if report["approvals"]:
            ask_for_approval(client, report["approvals"][0])
        made |= client.get(route, wait=True)["calls"][0]
    return made


def _show(made: Json) -> None:
    if made["status"] == "ok":
        print(harmless(made["result"]).removesuffix("\n"))
    elif made["status"] != "waiting":
        note(f"ferry: {made['tool']}: {made['status']}: {made['result']}")
    if made["files"]:
        note(f"In the workspace: {', '.join(made['files'])}")
