"""The rows of a table that a question mentions, which spare a small model a query."""

import re
from collections import Counter
from collections.abc import Sequence

from documents.words import terms_of, words_of
from tables.columns import Column

MOST_ROWS = 8
_MOST_LABELS = 5000
_EXCLUDING = re.compile(
    r"(?i)\b(?:except|exclud\w*|without|not|than|apart|besides|rank\w*|share)\b"
    r"|[除比]|以外|之外|不[是含算]|排名"
)
_RECKONING = "total sum average mean count number most least highest lowest best each 合计 总共 平均 最高"


def mentioned_rows(columns: Sequence[Column], question: str) -> tuple[dict[str, list[str]], list[int]]:
    """The labels that it names, by column, and their rows. None where a label has several, which need adding up."""
    if _EXCLUDING.search(question[:1000]):
        return {}, []
    asked = set(words_of(question[:1000]))
    # "The total" does not name Total Energies.
    general = set(words_of(" ".join([_RECKONING, *(column.name for column in columns)])))
    named = [(each, labels) for each in columns if each.kind == "text" and (labels := _labels(each, asked, general))]
    matches = [{row for row, value in enumerate(column.values) if value in labels} for column, labels in named]
    rows = sorted(set.intersection(*matches)) if matches else []
    keys = {tuple(column.values[row] for column, _ in named) for row in rows}
    fitting = 0 < len(rows) == len(keys) <= MOST_ROWS
    return ({column.name: labels for column, labels in named}, rows) if fitting else ({}, [])


def _labels(column: Column, asked: set[str], general: set[str]) -> list[str]:
    """Those that it has whole, or by a word that no other has: a person's first name."""
    # One that starts with a digit is as likely the end of a range: "1到4月".
    labels = [each for each in dict.fromkeys(column.values) if isinstance(each, str) and not each[:1].isdigit()]
    # Nor does a question's "是" or "no" name such a label.
    labels = [each for each in labels if len(each) > 1 and each.casefold() not in ("yes", "no")]
    words = {label: set(terms_of(label).words) for label in labels} if len(labels) <= _MOST_LABELS else {}
    holders = Counter(word for each in words.values() for word in each)
    telling = {word for word in asked - general if holders[word] == 1 and len(word.encode()) > 3}
    return [label for label, own in words.items() if own and (own <= asked or own & telling)]
