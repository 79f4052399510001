"""`ferry ask`, `chat`, `approvals`, `approve` and `reject`."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from ferry.cli.client import Client, step
from ferry.cli.following import WAITING, Follower, Json, collect_files, describe_approval, explain_ending
from ferry.cli.output import AsJson, AsUser, at_terminal, harmless, local_time, note, print_json
from ferry.cli.tracing import trace_lines
from ferry.errors import FerryError, UsageError
from ferry.i18n import t

Files = Annotated[
    list[Path] | None,
    typer.Option("--file", exists=True, dir_okay=False, help="Put this file in the workspace. Repeat for more."),
]
InConversation = Annotated[str | None, typer.Option("--conversation", metavar="ID", help="Go on in this conversation.")]
WithModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="An upstream's name, or default. The conversation keeps it.")
]
OutputDir = Annotated[
    Path | None, typer.Option(metavar="DIR", file_okay=False, help="Copy the files that the task made to here.")
]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0.001, max=1e7, help="Stop the task after this long, and fail.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Show the trace on stderr: prompts, choices, calls and timings.")]
ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="From `ferry approvals`.")]


def register(app: typer.Typer) -> None:
    for command in (ask, follow, chat, approvals, approve, reject):
        app.command()(command)


def ask(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The request, or - to read it from stdin.")],
    files: Files = None,
    conversation: InConversation = None,
    model: WithModel = None,
    user: AsUser = None,
    output_dir: OutputDir = None,
    timeout: Timeout = None,
    debug: Debug = False,
    as_json: AsJson = False,
) -> None:
    """Ask the agent, and print its answer as it comes."""
    follower = Follower(Client(user), as_json, timeout)
    _prepare(output_dir)
    started = _send(follower.client, conversation, sys.stdin.read() if text == "-" else text, files or [], model)
    _finish(follower, started, output_dir, debug)


def follow(
    conversation: Annotated[str, typer.Argument(metavar="ID", help="The conversation.")],
    user: AsUser = None,
    output_dir: OutputDir = None,
    debug: Debug = False,
    as_json: AsJson = False,
) -> None:
    """Show a conversation's latest task from its start to its end. Ctrl-C leaves it running."""
    client = Client(user)
    _prepare(output_dir)
    after = client.get(f"/api/conversations/{step(conversation)}/report")["after"]
    _finish(Follower(client, as_json, stops=False), {"conversation": conversation, "after": after}, output_dir, debug)


def chat(
    files: Files = None,
    conversation: InConversation = None,
    model: WithModel = None,
    user: AsUser = None,
    debug: Debug = False,
) -> None:
    """Talk with the agent. /attach FILE adds a file, /new starts afresh, /exit or Ctrl-D leaves."""
    client, attached, status = Client(user), list(files or []), 0
    client.get(f"/api/conversations/{step(conversation)}" if conversation else "/api/status")
    if at_terminal():
        # Importing it gives input() line editing and history, where the image has the library.
        with suppress(ImportError):
            import readline  # noqa: F401
        note("/attach FILE adds a file, /new starts afresh, /exit leaves. Ctrl-C stops an answer.")
    while (text := _read_message()) not in ("/exit", "/quit"):
        try:
            if text == "/new":
                conversation, attached = None, []
            elif text.split()[:1] == ["/attach"]:
                attached += _named_files(text)
                note(f"With the next message: {', '.join(path.name for path in attached)}")
            elif text:
                sent, attached = attached, []
                started = _send(client, conversation, text, sent, model)
                conversation = started["conversation"]
                report = Follower(client).follow(started)
                _show_details(client, started, report, None, debug)
                explain_ending(report)
                if report["status"] == "waiting":
                    raise typer.Exit(WAITING)
                status = int(report["status"] != "done")
        except (FerryError, KeyboardInterrupt) as error:
            if not at_terminal():
                raise
            if isinstance(error, FerryError):
                note("ferry: " + str(error))
    if conversation:
        note(f"Conversation {conversation}")
    raise typer.Exit(status)


def approvals(user: AsUser = None, as_json: AsJson = False) -> None:
    """List the calls that wait for approval: everyone's for an admin."""
    waiting = Client(user).get("/api/approvals", all=True)
    if as_json:
        print_json(waiting)
        return
    for approval in waiting:
        heading = f"{approval['id']}  for {approval['user']}, until {local_time(approval['expires'])}"
        print(harmless(f"{heading}\n{describe_approval(approval)}\n"))
    if not waiting:
        note("Nothing waits for approval.")


def approve(
    approval: ApprovalId,
    for_task: Annotated[
        bool,
        typer.Option("--for-task", help="Also that tool's later calls in this task; for the browser, that site's."),
    ] = False,
    user: AsUser = None,
    output_dir: OutputDir = None,
    timeout: Timeout = None,
    debug: Debug = False,
    as_json: AsJson = False,
) -> None:
    """Run a call that waits, and follow its task from there."""
    _decide(
        Follower(Client(user), as_json, timeout), approval, {"approve": True, "for_task": for_task}, output_dir, debug
    )


def reject(
    approval: ApprovalId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Tell the model why.")] = "",
    user: AsUser = None,
    output_dir: OutputDir = None,
    timeout: Timeout = None,
    debug: Debug = False,
    as_json: AsJson = False,
) -> None:
    """Refuse a call that waits, and follow its task from there."""
    _decide(Follower(Client(user), as_json, timeout), approval, {"approve": False, "reason": reason}, output_dir, debug)


def _decide(follower: Follower, approval: str, decision: Json, output_dir: Path | None, debug: bool) -> NoReturn:
    start_and_follow(follower, f"/api/approvals/{step(approval)}", decision, output_dir, debug)


def start_and_follow(follower: Follower, route: str, body: Json, output_dir: Path | None, debug: bool) -> NoReturn:
    _prepare(output_dir)
    _finish(follower, follower.client.post(route, body), output_dir, debug)


def _prepare(output_dir: Path | None) -> None:
    """Before the task, so that an hour's work does not end in a folder that cannot be written."""
    if output_dir:
        output_dir.mkdir(parents=True, exist_ok=True)
        if not os.access(output_dir, os.W_OK):
            raise UsageError(t("--output-dir: this account cannot write in {output_dir}.", output_dir=output_dir))


def _send(client: Client, conversation: str | None, text: str, files: Sequence[Path], model: str | None) -> Json:
    route = f"/api/conversations/{step(conversation)}" if conversation is not None else None
    if route and files:
        # A wrong id must not replace a file in the workspace.
        client.get(route)
    if model is not None and model not in (names := client.get("/api/models")):
        raise UsageError(
            t(
                "--model: there is no model {model!r} for you. Choose one of: {names}.",
                model=model[:80],
                names=", ".join(names),
            )
        )
    message = {"text": text, "files": client.upload(files)} | ({"model": model} if model else {})
    if route:
        return dict(client.post(f"{route}/messages", message))
    route = f"/api/conversations/{client.post('/api/conversations')['id']}"
    try:
        return dict(client.post(f"{route}/messages", message))
    except FerryError:
        client.delete(route)
        raise


def _finish(follower: Follower, started: Json, output_dir: Path | None, debug: bool) -> NoReturn:
    report = follower.follow(started)
    _show_details(follower.client, started, report, output_dir, debug)
    if follower.quiet:
        print_json({key: value for key, value in report.items() if key != "error" or value})
    else:
        # No model spoke, so this was `ferry call`, and the call's result is the answer.
        if report["model"] is None and [call["status"] for call in report["calls"]] == ["ok"]:
            print(harmless(report["answer"]))
        note(f"Conversation {report['conversation']}")
        explain_ending(report)
    raise typer.Exit({"done": 0, "waiting": WAITING}.get(report["status"], 1))


def _show_details(client: Client, started: Json, report: Json, output_dir: Path | None, debug: bool) -> None:
    if debug:
        trace = client.get(f"/api/conversations/{report['conversation']}/trace")
        note("\n".join(["", *trace_lines(trace, started["after"]), ""]))
    if output_dir:
        collect_files(client, report, output_dir)
    elif report["files"]:
        note(f"In the workspace: {', '.join(report['files'])}")


def _read_message() -> str:
    try:
        return input("\nyou> " if at_terminal() else "").strip()
    except EOFError:
        if at_terminal():
            note("")
        return "/exit"


def _named_files(command: str) -> list[Path]:
    try:
        paths = [Path(name).expanduser() for name in shlex.split(command)[1:]]
    except ValueError as error:
        raise UsageError(t("/attach: {error}.", error=error)) from None
    if not paths or not all(path.is_file() for path in paths):
        raise UsageError(t("No such file. Write /attach FILE, in quotes if its name has spaces."))
    return paths
