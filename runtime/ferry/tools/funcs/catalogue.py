"""What the worker found, worded for a model."""

from typing import Any

import docstring_parser
from pydantic import BaseModel, Field

Schema = dict[str, Any]

_HOLD_DATA = ("default", "const", "enum", "examples")


class Entry(BaseModel, frozen=True):
    name: str
    docstring: str
    raw_schema: Schema = Field(alias="schema")
    takes_workspace: bool

    @property
    def description(self) -> str:
        parsed = docstring_parser.parse(self.docstring)
        returns = f"Returns: {parsed.returns.description}" if parsed.returns and parsed.returns.description else ""
        return " ".join(f"{parsed.description or ''} {returns}".split())

    @property
    def parameters(self) -> Schema:
        definitions = self.raw_schema.get("$defs", {})
        recursive: set[str] = set()
        schema: Schema = _plain(self.raw_schema, definitions, (), recursive)
        if recursive:
            schema["$defs"] = definitions
        for parameter in docstring_parser.parse(self.docstring).params:
            if parameter.arg_name in schema["properties"] and parameter.description:
                schema["properties"][parameter.arg_name]["description"] = " ".join(parameter.description.split())
        return schema


class Catalogue(BaseModel, frozen=True):
    funcs: tuple[Entry, ...] = ()
    problems: tuple[str, ...] = ()


def _plain(node: Any, definitions: Schema, within: tuple[str, ...], recursive: set[str]) -> Any:
    """Without titles, which only cost tokens, and with each reference written out unless it leads to itself."""
    if isinstance(node, list):
        return [_plain(item, definitions, within, recursive) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/$defs/")
        if name in within:
            recursive.add(name)
            return node
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _plain(definitions[name] | beside, definitions, (*within, name), recursive)
    plain = {}
    for key, value in node.items():
        if key == "properties":
            plain[key] = {name: _plain(each, definitions, within, recursive) for name, each in value.items()}
        elif key not in ("title", "$defs"):
            plain[key] = value if key in _HOLD_DATA else _plain(value, definitions, within, recursive)
    return plain
