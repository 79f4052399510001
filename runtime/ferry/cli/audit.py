"""`ferry audit`."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Annotated, Any

import typer

from ferry.cli import output
from ferry.cli.client import Client
from ferry.errors import UsageError
from ferry.i18n import t

_SHOWN = 100
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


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
) -> None:
    """List who did what, and when. It has every call, decision, sign-in and change, oldest first."""
    span = {"since": _time("--since", since), "until": _time("--until", until)}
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


def _time(option: str, text: str | None) -> str | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"(\d+)\s*([smhdw])", text):
            return (datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
        return datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise UsageError(
            t(
                "{option}: {text!r} is not a time. Write 2026-05-01, '2026-05-01 14:00', or an age such as 30m, 2h or "
                "7d.",
                option=option,
                text=text,
            )
        ) from None
