"""A message that remembers how it was made."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

# The code of a message that only joins others.
JOINED = ""


class Translatable(str):
    """Its English, which logs and models read. As in gettext, the `code` is that English with its {blanks}.

    Slicing it, or putting it in an f-string, gives plain English. Pass it as a value of another instead.
    """

    code: str
    values: Mapping[str, Any]
    admins_only: bool

    def __new__(cls, code: str, values: Mapping[str, Any], admins_only: bool = False) -> Self:
        english = values["separator"].join(values["parts"]) if code == JOINED else code.format_map(values)
        made = super().__new__(cls, english)
        made.code, made.values, made.admins_only = code, values, admins_only
        return made

    def __str__(self) -> str:
        # So that str(error) keeps the code.
        return self

    def __add__(self, other: str) -> str:
        return joined("", [self, other])

    def __radd__(self, other: str) -> str:
        return joined("", [other, self])

    def __reduce__(self) -> tuple[Any, ...]:
        return Translatable, (self.code, self.values, self.admins_only)

    def to_json(self) -> dict[str, Any]:
        values = {name: _to_json(value) for name, value in self.values.items()}
        return {"code": self.code, "values": values, "admins_only": self.admins_only}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        values = {name: _from_json(value) for name, value in data["values"].items()}
        return cls(data["code"], values, data["admins_only"])


def t(code: str, /, **values: object) -> str:
    """Pass a literal: `scripts/translate` puts each in the catalogue."""
    return Translatable(code, _storable(values))


def for_admins(code: str, /, **values: object) -> str:
    """As `t`, for the part of a message that names a setting or a command. A colleague is not shown it."""
    return Translatable(code, _storable(values), admins_only=True)


def joined(separator: str, parts: Iterable[str | None]) -> str:
    """As `separator.join`, without the empty parts."""
    kept = [part for part in parts if part]
    if len(kept) > 1 and any(isinstance(part, Translatable) for part in kept):
        return Translatable(JOINED, {"separator": separator, "parts": kept})
    return kept[0] if len(kept) == 1 else separator.join(kept)


def sentences(*parts: str | None) -> str:
    return joined(" ", parts)


def first_line(text: str) -> str:
    if isinstance(text, Translatable) and text.code == JOINED and text.values["separator"] == "\n":
        return first_line(text.values["parts"][0])
    return text.partition("\n")[0] if "\n" in text else text


def changed(text: str, change: Callable[[str], str]) -> str:
    """`change(text)`, such as to hide a secret. Of a message the values are changed, and it keeps its code."""

    def apply(value: Any) -> Any:
        if isinstance(value, list):
            return [apply(each) for each in value]
        return changed(value, change) if isinstance(value, str) else value

    if not isinstance(text, Translatable):
        return change(text)
    return Translatable(text.code, {name: apply(value) for name, value in text.values.items()}, text.admins_only)


def _storable(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value if isinstance(value, int | float) else str(value) for name, value in values.items()}


def _to_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_json(each) for each in value]
    return value.to_json() if isinstance(value, Translatable) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_json(each) for each in value]
    return Translatable.from_json(value) if isinstance(value, dict) else value
