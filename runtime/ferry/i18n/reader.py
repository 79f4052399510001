"""Wording messages for one person."""

import gettext
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from ferry.i18n.translatable import JOINED, Translatable

T = TypeVar("T")
Language = Literal["en", "zh"]

DOMAIN = "ferry"
CATALOGUES = Path(__file__).parent
_WISH = re.compile(r"(?:^|,)\s*(en|zh)(?![a-z])[^,;]*(?:;\s*q=(\d(?:\.\d*)?))?")


def preferred_language(accept_language: str) -> Language:
    wishes = [(float(weight or 1), tag) for tag, weight in _WISH.findall(accept_language[:1000].lower())]
    weight, tag = max(wishes, key=lambda wish: wish[0], default=(0, "en"))
    return "zh" if tag == "zh" and weight > 0 else "en"


def language_of_text(text: str) -> Language:
    """For someone who has named no language."""
    return "zh" if re.search("[\u4e00-\u9fff]", text[:2000]) else "en"


def language_of_locale() -> Language:
    locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    # Commands print UTF-8, which a terminal that is set to GBK would garble.
    if re.search(r"\.(gb|big5|euc)", locale, re.IGNORECASE):
        return "en"
    return preferred_language(os.environ.get("LANGUAGE", "").replace(":", ",") or locale)


@dataclass(frozen=True)
class Reader:
    language: Language = "en"
    admin: bool = True

    @classmethod
    def at_terminal(cls) -> "Reader":
        return cls(language_of_locale())

    def text(self, message: str) -> str:
        """Text that Ferry did not write stays as it is."""
        if not isinstance(message, Translatable):
            return message
        if message.admins_only and not self.admin:
            return ""
        if message.code == JOINED:
            return self._join(message.values["separator"], message.values["parts"])
        values = {name: self.text(value) if isinstance(value, str) else value for name, value in message.values.items()}
        return _catalogue(self.language).gettext(message.code).format_map(values)

    def worded(self, data: T) -> T:
        """A copy of JSON data or of a pydantic model, with each message in it worded."""
        return data if self == Reader() else cast("T", self._worded(data))

    def _worded(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.text(data)
        if isinstance(data, dict):
            return {key: self._worded(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return type(data)(map(self._worded, data))
        # Not isinstance: every command imports this module, and pydantic is slow to import.
        if hasattr(data, "model_copy"):
            return data.model_copy(update={name: self._worded(value) for name, value in data})
        return data

    def _join(self, separator: str, parts: list[str]) -> str:
        shown = [text for part in parts if (text := self.text(part))]
        if self.language == "en" or separator != " ":
            return separator.join(shown)
        return "".join(text if text.endswith(tuple("。！？：；")) else f"{text} " for text in shown).removesuffix(" ")


@cache
def _catalogue(language: Language) -> gettext.NullTranslations:
    return gettext.translation(DOMAIN, CATALOGUES, [language], fallback=language == "en")
