"""Words in cells: when two spellings are one label, and how to show one in Markdown."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence


def fold(text: str) -> str:
    """What is left when letter case, width and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def unify(labels: Sequence[str], key: Callable[[str], str] = fold) -> list[str]:
    """Replace each label with the commonest spelling of the same key."""
    counts = Counter(labels)
    commonest = {key(label): label for label, _ in reversed(counts.most_common())}
    spelling = {label: unicodedata.normalize("NFC", commonest[key(label)]) for label in counts}
    return [spelling[label] for label in labels]


def markdown_text(text: str) -> str:
    """Text that stays text, on one line."""
    return re.sub(r"([\\|*`<\[\]]|(?<!\w)_|&(?=#?\w+;))", r"\\\1", " ".join(text.split()))


def markdown_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(map(markdown_text, cells)) + " |"


def markdown_header(cells: Sequence[str]) -> str:
    return markdown_row(cells) + "\n|" + " --- |" * len(cells)


def is_missing(text: str) -> bool:
    """Whether a cell only says that it has no value."""
    return text.casefold() in ("", "-", "--", "—", "/", "n/a", "#n/a", "nan", "null", "none", "无")
