"""Names and labels in SQL that are not written quite as the table has them."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from tables.columns import Column
from tables.labels import fold

QUOTED = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`|\[[^]]*\]|/\*.*?\*/""")
_COMPARED = re.compile(r"(?i)(\) ?)?(?:(?<![<>!])=|\bIN\s*\()\s*((?:'[^']*'[\s,]*)+)")
_WORD = "SELECT|DISTINCT|FROM|WHERE|GROUP|ORDER|BY|HAVING|LIMIT|AND|OR|AS|ON|IN|LIKE|DESC|ASC"
# A keyword with no space between it and a Chinese name.
_GLUED = re.compile(rf"({QUOTED.pattern})|(?a:\b(?:{_WORD})(?=[^\0-\x7f])|(?<=[^\0-\x7f])(?:{_WORD})\b)")
_MOST_COMPARED = 2000  # Labels of one column.
_MOST_SOUGHT = 8
_MOST_NAMES = 200


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def with_names_quoted(sql: str, names: Sequence[str]) -> str:
    """For a name with spaces or signs that was written bare, with underscores, or against a keyword."""
    sql = _GLUED.sub(lambda found: found[1] or f" {found[0]} ", sql)
    known = set(map(fold, names))
    awkward = [name for name in names if not (name.isascii() and name.isidentifier()) and not name.isalpha()]
    for name in sorted(awkward[:_MOST_NAMES], key=len, reverse=True):
        words = re.findall(r"[^\W_]+", name)
        if not any(map(str.isalpha, name)):
            continue
        closing = r"[)）]" if name.endswith((")", "）")) else ""
        bracketed = rf"{'[ _]?'.join(words[:-1])} ?[(（]{words[-1]}{closing}|" if closing and words[1:] else ""
        bare = rf"(?<!\w)(?:{re.escape(name)}|{bracketed}{'[ _]?'.join(words)})(?!\w)"
        sql = re.sub(rf"({QUOTED.pattern})|(?i:{bare})", partial(_unless_taken, name, known - {fold(name)}), sql)
    return sql


def _unless_taken(name: str, others: set[str], found: re.Match[str]) -> str:
    """Margin is not "Margin %" where the table has both."""
    return found[0] if found[1] or fold(found[0]) in others else quoted(name)


def near_misses(sql: str, columns: Sequence[Column]) -> Iterator[str]:
    """A label that no cell holds counts 0 rows, which looks like an answer."""
    # What a function makes of a cell is in no cell.
    compared = [labels for after_function, labels in _COMPARED.findall(sql) if not after_function]
    sought = [label for labels in compared for label in re.findall("'([^']+)'", labels)][:_MOST_SOUGHT]
    texts = [column for column in columns if column.kind == "text"] if sought else []
    held = [(column, [str(each) for each in dict.fromkeys(column.values) if each is not None]) for column in texts]
    for label in sought:
        if any(value.lower() == label.lower() for _, values in held for value in values):
            continue
        places = {fold(value): (column, value) for column, values in held for value in values[:_MOST_COMPARED]}
        near = [key for key in places if fold(label) in key] or get_close_matches(fold(label), places, cutoff=0.7)
        if near and fold(label) not in places:
            nearest = ", ".join(f"{quoted(places[key][0].name)} = '{places[key][1][:80]}'" for key in near[:3])
            yield f"No cell holds '{label}'. The nearest: {nearest}."
