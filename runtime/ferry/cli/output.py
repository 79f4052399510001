"""What commands print. Results go to stdout, everything else to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

import typer

from ferry.i18n import Reader

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and never prompt.")]
AsUser = Annotated[str | None, typer.Option("--user", metavar="NAME", help="Act as this user, not as admin.")]

# A terminal obeys these: with them a model or a file could redraw the screen, or disguise a call that awaits approval.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """The text in the locale's language, with each control character spelt out, as JSON spells it."""
    text = Reader.at_terminal().text(text)
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def as_json(data: object, indent: int | None = None) -> str:
    return harmless(json.dumps(Reader.at_terminal().worded(data), ensure_ascii=False, indent=indent))


def print_json(data: object) -> None:
    print(as_json(data, indent=2))


def note(text: str) -> None:
    # Where both streams go to one log, they stay in order.
    sys.stdout.flush()
    print(harmless(text), file=sys.stderr, flush=True)


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def shorten(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def local_time(seconds: float | None) -> str:
    return "never" if seconds is None else datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line to a row however narrow the screen, so that `grep` and `awk` work on it."""
    from rich.cells import cell_len

    cells = [[" ".join(harmless(str(cell)).split()) for cell in row] for row in [headings, *rows] if row]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        )
