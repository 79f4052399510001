"""`ferry usage`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from ferry.cli import output, times
from ferry.cli.client import Client
from ferry.errors import UsageError
from ferry.i18n import t

By = StrEnum("By", ["user", "group", "model", "day", "tool", "skill"])
_OF_MODELS = {"requests": "REQUESTS", "failed": "FAILED", "prompt_tokens": "PROMPT", "cached_tokens": "CACHED"}
_OF_MODELS |= {"completion_tokens": "COMPLETION"}
_OF_TOOLS = {"uses": "USES", "failed": "FAILED"}


def register(app: typer.Typer) -> None:
    app.command()(usage)


def usage(
    by: Annotated[By | None, typer.Option(case_sensitive=False, help="Default: user; in CSV, every detail.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="From the day 2026-05-01, or from 7d ago.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Up to, and not including, this day.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only this user's.")] = None,
    as_json: output.AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Export for a spreadsheet.")] = False,
) -> None:
    """Show the requests and tokens of each user, group, model or day, or the uses of each tool or skill."""
    if as_json and as_csv:
        raise UsageError(t("Give --json or --csv, not both."))
    query = {"by": by, "since": times.day("--since", since), "until": times.day("--until", until), "user": user}
    if as_csv:
        sys.stdout.writelines(f"{line}\n" for line in Client().lines("/api/usage.csv", **query))
        return
    route, columns = ("uses", _OF_TOOLS) if by in (By.tool, By.skill) else ("usage", _OF_MODELS)
    rows = Client().get(f"/api/{route}", **query)
    if as_json:
        output.print_json(rows)
        return
    cells = ((row["name"], *(f"{row[key]:,}" for key in columns)) for row in rows)
    output.table(((by or By.user).upper(), *columns.values()), cells)
    if any(row.get("estimated") for row in rows):
        output.note(t("Some tokens are estimates, since their model's server gave no count. --json says how many."))
