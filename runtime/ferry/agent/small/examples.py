"""The worked examples, as the turns of earlier tasks."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ferry.gateway.chat import Message, ToolCall
from ferry.gateway.tokens import compact_json, estimate_tokens
from ferry.tools.tool import Tool

_SHARE_OF_CONTEXT = 0.2


def examples_for(tools: Mapping[str, Tool], context: int) -> tuple[Message, ...]:
    """`tools` are the everyday ones that this user has, by their own names."""
    turns: list[Message] = []
    room = context * _SHARE_OF_CONTEXT
    for example in _examples():
        if all(_tool_of(step) in tools for step in example.get("steps", ())):
            if (room := room - estimate_tokens(compact_json(example))) < 0:
                break
            turns += _turns(example, tools)
    return tuple(turns)


def _turns(example: dict[str, Any], tools: Mapping[str, Tool]) -> Iterator[Message]:
    yield Message("user", example["asked"])
    for step in example.get("steps", ()):
        name = _tool_of(step)
        yield Message("assistant", calls=(ToolCall("", tools[name].name, step[name]),))
        yield Message("tool", step["result"])
    yield Message("assistant", example["answer"])


def _tool_of(step: dict[str, Any]) -> str:
    return next(key for key in step if key != "result")


@cache
def _examples() -> list[dict[str, Any]]:
    return list(tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["examples"])
