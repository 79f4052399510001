"""Tools in few words. A small model reads slowly, and copies the keywords of a JSON schema into its calls."""

import re
from collections.abc import Iterable
from typing import Any

from ferry.gateway.chat import ToolSpec
from ferry.gateway.tokens import compact_json
from ferry.gateway.wire import Json

ANSWER = "answer"
_TERSE_CHARACTERS = 240
_PURPOSE_CHARACTERS, _PURPOSE_BYTES = 70, 120
_SENTENCE_END = re.compile(r"(?<=[.。])(?<!e\.g\.)(?<!i\.e\.)\s+")
_CHINESE = re.compile("[\u4e00-\u9fff]")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each tool's name without its server's, unless that is taken. A longer list changes none of the earlier."""
    short: dict[str, str] = {}
    taken = {ANSWER}
    for name in dict.fromkeys(names):
        choice = name.rpartition("__")[2] or name
        choice = name if choice in taken else choice
        while choice in taken:
            choice += "_"
        short[name] = choice
        taken.add(choice)
    return short


def signature(name: str, tool: ToolSpec) -> str:
    fields = _fields(tool.parameters)
    notes = [f"  {key}: {_terse(schema['description'])}" for key, schema, _ in fields if schema.get("description")]
    return "\n".join([f"{name}({_listed(fields)}): {_terse(tool.description)}", *notes])


def purpose(tool: ToolSpec) -> str:
    """Short enough for the model to quote before each call."""
    words = _terse(tool.description, _PURPOSE_CHARACTERS) or tool.name
    return words.encode()[:_PURPOSE_BYTES].decode(errors="ignore")


def _listed(fields: list[tuple[str, Json, bool]]) -> str:
    typed = (f"{key}{'' if required else '?'}: {_type(schema)}" for key, schema, required in fields)
    return ", ".join(each.removesuffix(": string") for each in typed)


def _fields(schema: Json) -> list[tuple[str, Json, bool]]:
    """The required ones first, which is the order that a grammar holds the model to."""
    required = schema.get("required", ())
    fields = [(key, each, key in required) for key, each in schema.get("properties", {}).items()]
    return sorted(fields, key=lambda field: not field[2])


def _type(schema: Json) -> str:
    kind: Any = schema.get("type", "any")
    if "enum" in schema or "const" in schema:
        return " | ".join(map(compact_json, schema.get("enum") or [schema["const"]]))
    if "anyOf" in schema:
        return " | ".join(dict.fromkeys(_type(each) for each in schema["anyOf"] if each.get("type") != "null"))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if fields := _fields(schema):
        return f"{{{_listed(fields)}}}"
    return str(schema.get("format") or (" | ".join(kind) if isinstance(kind, list) else kind))


def _terse(description: object, most: int = _TERSE_CHARACTERS) -> str:
    """Its first sentences, without their translations."""
    text, *others = _SENTENCE_END.split(" ".join(str(description).split()))
    for sentence in others if _CHINESE.search(text) else (each for each in others if not _CHINESE.search(each)):
        if len(text) + len(sentence) > most:
            break
        text += f" {sentence}"
    return text
