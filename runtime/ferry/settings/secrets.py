"""`secrets.env`: filling `${NAME}` from it, and keeping its values out of what is shown or stored."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, cast
from urllib.parse import quote

from dotenv.parser import parse_stream

from ferry.i18n import changed
from ferry.settings.parsing import read_if_there

T = TypeVar("T")

PLACEHOLDER = re.compile(r"\$\{(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?P<default>[^}]*))?\}")
# Differs with each caller, so whoever makes the call fills it.
CALLER = "FERRY_USER"
# Masking "1" or "true" would garble every result and hide nothing.
SHORTEST_MASKED = 6


class UnsetError(Exception):
    """Its one argument is the name that has no value."""


class Secrets:
    unreadable_lines: tuple[int, ...] = ()

    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._names: dict[str, str] = {}
        self._learn(values or {})

    @classmethod
    def read(cls, path: Path) -> "Secrets":
        return cls.parse(read_if_there(path) or "")

    @classmethod
    def parse(cls, text: str) -> "Secrets":
        bindings = list(parse_stream(io.StringIO(text)))
        values = {each.key: each.value for each in bindings if each.key}
        secrets = cls({name: value for name, value in values.items() if value})
        # A statement starts at the blank lines before it.
        secrets.unreadable_lines = tuple(
            line + statement[: -len(statement.lstrip())].count("\n")
            for statement, line in (each.original for each in bindings if each.error)
        )
        return secrets

    def take(self, newer: "Secrets") -> None:
        """The old values stay masked: they may still be valid, and a call that began earlier may quote one."""
        self._learn(newer._values)

    def _learn(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)
        self._names |= {
            spelling: name
            for name, value in values.items()
            if len(value) >= SHORTEST_MASKED
            for spelling in (value, json.dumps(value)[1:-1], quote(value, safe=""))
        }
        # An empty pattern would match everywhere.
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)")

    def fill(self, data: T) -> T:
        """Raises: UnsetError."""
        return cast("T", map_text(data, lambda text: PLACEHOLDER.sub(self._value, text)))

    def mask(self, data: T) -> T:
        """Hide every secret in a string, or in all the strings of JSON data."""
        if not self._names:
            return data
        return cast("T", map_text(data, lambda text: self._pattern.sub(self._label, text)))

    def _label(self, found: re.Match[str]) -> str:
        return f"[secret {self._names[found[0]]}]"

    def _value(self, found: re.Match[str]) -> str:
        if found["name"] == CALLER:
            return found[0]
        value = self._values.get(found["name"], found["default"])
        if value is None:
            raise UnsetError(found["name"])
        return value


def map_text(data: Any, change: Any) -> Any:
    """JSON data with `change` applied to each of its strings."""
    if isinstance(data, str):
        return changed(data, change)
    if isinstance(data, dict):
        return {key: map_text(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_text(value, change) for value in data]
    return data
