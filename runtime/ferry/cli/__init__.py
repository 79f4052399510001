"""The `ferry` command. Each module registers its commands, and imports what they need only when one runs."""

import os
import sys

import typer

from ferry.cli import (
    asking,
    audit,
    backups,
    evals,
    files,
    health,
    indexes,
    people,
    personal,
    releases,
    reloading,
    schedules,
    skills,
    tools,
    tracing,
    usage,
)
from ferry.cli.output import note
from ferry.errors import FerryError
from ferry.release.host.seccomp import adapt_to_old_filter

app = typer.Typer(
    name="ferry",
    help="Ferry carries an AI agent across an air gap.",
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage or settings, 3 waiting for an approval.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)

for _commands in (
    asking,
    files,
    schedules,
    personal,
    indexes,
    tools,
    skills,
    evals,
    tracing,
    audit,
    usage,
    people,
    health,
    reloading,
    backups,
    releases,
):
    _commands.register(app)


def main() -> None:
    """Run the command line, turning each expected failure into a message and an exit status."""
    adapt_to_old_filter()
    try:
        app(prog_name="ferry")
    except FerryError as error:
        note("ferry: " + str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        note(f"ferry: {where}{error.strerror or error}")
        sys.exit(1)
