"""Storing the codes and values of messages beside their English, which is all that earlier releases read."""

from collections.abc import Mapping
from typing import Any

from ferry.i18n import Translatable

KEY = "wordings"


def wordings_of(fields: Mapping[str, Any]) -> dict[str, Any]:
    """What to add to the JSON of `fields`. A field is a message, or a list that has some."""
    found = {name: coded for name, value in fields.items() if (coded := _coded(value))}
    return {KEY: found} if found else {}


def with_wordings(data: dict[str, Any]) -> dict[str, Any]:
    """Stored JSON, with its messages made translatable again."""
    for name, coded in data.pop(KEY, {}).items():
        if isinstance(coded, list):
            data[name] = [
                Translatable.from_json(each) if each else text for each, text in zip(coded, data[name], strict=True)
            ]
        else:
            data[name] = Translatable.from_json(coded)
    return data


def _coded(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(each, Translatable) for each in value):
        return [_coded(each) for each in value]
    return value.to_json() if isinstance(value, Translatable) else None
