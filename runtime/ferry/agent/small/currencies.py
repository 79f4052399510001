"""A small model gives a bare amount whatever currency comes to its mind."""

import re
from collections.abc import Iterable

# Its signs, its words after an amount, and whatever else tells of it. A pound may be a weight.
_CURRENCIES = (
    (r"(?:US)?\$", "(?:US )?dollars?|USD|美元", "buck|美金|刀"),
    ("€", "euros?|EUR|欧元", "欧"),
    ("£", "GBP|英镑", "pound|quid|sterling"),
)


def without_made_up_currency(answer: str, sources: Iterable[str]) -> str:
    """The answer, with its amounts bare where no source tells of their currency."""
    if "`" in answer:  # In code, a $ is something else.
        return answer
    said = "\n".join(sources)
    for sign, words, others in _CURRENCIES:
        if not re.search(rf"(?i){sign}|(?<![a-z])(?:{words}|{others})", said):
            # Not the sign of HK$100, a cell's $A$10 or awk's $1.
            answer = re.sub(rf"(?i)(?<![a-z]){sign}(?=\d[,.]?\d)|(?<=\d) ?(?:{words})(?![a-z])", "", answer)
    return answer
