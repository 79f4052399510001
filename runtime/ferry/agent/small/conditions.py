"""Finding the conditions that a model has added to a query, unasked."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ferry.agent.small import cues
from ferry.matching.words import terms

_WHERE = re.compile(r"(?is)\bwhere\b(.*?)(?:\b(?:group by|order by|limit)\b|;|$)")
_COMPARISON = re.compile(
    r"""(?i)(?P<column>\[[^]]{1,80}]|"[^"]{1,80}"|[\w（）]{1,80})(?: not)? ?"""
    r"(?:(?:[<>!]?=|<>|[<>]|like|between) ?'(?P<value>[^']{1,80})'(?: and '[^']{1,80}')?|in ?\('(?P<values>[^)]+)'\))"
)
_DATE = re.compile(r"\d{4}-\d\d|\d\d?月|Q\d")
_LONGEST_QUERY = 2000


@dataclass(frozen=True)
class Condition:
    text: str
    asked: bool  # Whether the user has a word of its value or its column, or for a date has spoken of time.


def conditions_of(sql: str, requests: str) -> list[Condition]:
    """Those that compare a column with a text or a date."""
    said = set(terms(requests))
    return [Condition(each[0], _is_asked(each, requests, said)) for each in _COMPARISON.finditer(where_of(sql))]


def where_of(sql: str) -> str:
    found = _WHERE.search(sql[:_LONGEST_QUERY])
    return " ".join(found[1].split()) if found else ""


def without(sql: str, conditions: Iterable[str]) -> str:
    """Each goes where AND joins it to another."""
    for text in map(re.escape, conditions):
        sql = re.sub(rf"(?i)\s+and\s+{text}|(?<=where )\s*{text}\s+and\s+", "", sql)
    return sql


def _is_asked(comparison: re.Match[str], requests: str, said: set[str]) -> bool:
    column, value = comparison["column"], (comparison["value"] or comparison["values"]).strip("%")
    if _DATE.match(value):
        return bool(cues.PERIOD.search(requests) or cues.FROM_TODAY.search(requests))
    # One Chinese character is in too many words.
    words = {term for term in terms(f"{column} {value}") if len(term) > 1}
    return bool(words & said) or (len(value) > 1 and value.casefold() in requests.casefold())
