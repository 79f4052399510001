"""What Ferry says to people, as a code and values that are worded in the reader's language at the edge."""

from ferry.i18n.reader import Language, Reader, language_of_locale, language_of_text, preferred_language
from ferry.i18n.translatable import Translatable, changed, first_line, for_admins, joined, sentences, t

__all__ = [
    "Language",
    "Reader",
    "Translatable",
    "changed",
    "first_line",
    "for_admins",
    "joined",
    "language_of_locale",
    "language_of_text",
    "preferred_language",
    "sentences",
    "t",
]
