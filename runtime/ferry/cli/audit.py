"""`ferry audit`."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import typer

from ferry.cli import output, times
from ferry.cli.client import Client
from ferry.errors import UsageError
from ferry.i18n import t

_SHOWN = 100


def register(app: typer.Typer) -> None:
    app.command()(audit)


def audit(
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this user did.")] = None,
    tool: Annotated[str | None, typer.Option(metavar="GLOB", help="Only this tool, or these: 'mcp_files__*'.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="From 2026-05-01, '2026-05-01 14:00', or 2h or 7d ago.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to, and not including, this time.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=10**9, help=f"Only the latest N. Default: {_SHOWN}, or all in JSON."),
    ] = None,
    as_json: output.AsJson = False,
    as_lines: Annotated[bool, typer.Option("--jsonl", help="Export JSON Lines.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check that no entry was changed or removed.")] = False,
    seal: Annotated[str | None, typer.Option("--seal", metavar="SEAL", help="Verify against an earlier seal.")] = None,
) -> None:
    """List who did what, and when. It has every call, decision, sign-in and change, oldest first."""
    if verify or seal is not None:
        _verify(seal, as_json)
        return
    span = {"since": times.moment("--since", since), "until": times.moment("--until", until)}
    newest_first: Iterator[str] = Client().lines("/api/audit.jsonl", user=user, tool=tool, **span)
    lines = list(islice(newest_first, limit or (None if as_json or as_lines else _SHOWN)))[::-1]
    if as_lines:
        for line in lines:
            print(output.harmless(line))
    elif as_json:
        output.print_json([json.loads(line) for line in lines])
    else:
        headings = ("TIME", "USER", "ACTION", "TOOL", "OUTCOME", "CONVERSATION", "DETAIL")
        output.table(headings, (_row(json.loads(line)) for line in lines))
        if limit is None and next(newest_first, None):
            output.note(f"These are the latest {_SHOWN}. For more, give --limit N or --jsonl.")


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    detail = " ".join(
        f"{key}={value if isinstance(value, str) else output.as_json(value)}"
        for key, value in entry["detail"].items()
        if value
    )
    when = output.local_time(datetime.fromisoformat(entry["time"]).timestamp())
    named = (entry[key] or "-" for key in ("user", "action", "tool", "outcome", "conversation"))
    return (when, *named, output.shorten(detail, 80))


def _verify(seal: str | None, as_json: bool) -> None:
    if seal is not None and not re.fullmatch(r"[0-9]{1,18}:[0-9a-f]*", seal := seal.strip().lower()):
        raise UsageError(t("--seal: give it as `ferry audit --verify` printed it: a number, a colon and a digest."))
    verdict = Client().get("/api/audit/verify", seal=seal)
    if as_json:
        output.print_json(verdict)
    else:
        lines = verdict["faults"] or [t("No entry was changed or removed, of {count:,}.", count=verdict["entries"])]
        lines += verdict["notes"]
        if verdict["intact"]:
            lines.append(t("Keep this seal outside the server, for --seal: {seal}", seal=verdict["seal"]))
        for line in lines:
            print(output.harmless(line))
    if not verdict["intact"]:
        raise typer.Exit(1)
