"""What JSON from a client, a model or a server must keep to. Judged on the text, before anything is built of it."""

import re
from array import array
from itertools import accumulate

from ferry.i18n import t

DEEPEST = 64
MOST_VALUES = 500_000

_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # As signed bytes: one level down, one level up.
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_HIGH, _LOW = r"\\u[dD][89abAB][0-9a-fA-F]{2}", r"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_HALF_PAIR = re.compile(rf"{_HIGH}(?!{_LOW})|{_LOW}(?<!{_HIGH}{_LOW})")


class JsonLimitError(ValueError):
    """Its message follows the name of what was sent: "The reply is nested…"."""


def require_within_limits(text: str, most_values: int = MOST_VALUES) -> None:
    """Takes linear time, and leaves it to the parser to say whether the text is JSON at all.

    Raises: JsonLimitError.
    """
    if text.count("[") + text.count("{") <= DEEPEST and text.count(",") < most_values - DEEPEST:
        return
    # A value has four quotes at most: its own and its key's.
    pieces = text.replace("\\\\", "").replace('\\"', "").split('"', 4 * most_values)
    outside_strings = "".join(pieces[::2]).encode(errors="replace")
    if len(pieces) > 4 * most_values or sum(map(outside_strings.count, b",[{")) > most_values:
        raise JsonLimitError(t("holds more than {most_values:,} values", most_values=most_values))
    if max(accumulate(array("b", outside_strings.translate(_STEPS, _NOT_BRACKETS))), default=0) > DEEPEST:
        raise JsonLimitError(t("is nested more than {deepest} deep", deepest=DEEPEST))


def without_half_pairs(text: str) -> str:
    """JSON text with U+FFFD for each half of a surrogate pair, which JSON can spell but UTF-8 cannot hold."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    # With escaped backslashes spelt another way, each backslash that is left starts an escape.
    mended, count = _HALF_PAIR.subn("\ufffd", text.replace("\\\\", "\\u005c"))
    return mended if count else text
