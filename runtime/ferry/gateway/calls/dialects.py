"""Tools, calls and results as plain conversation, for a model whose server cannot be trusted with them."""

import json
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

from ferry.gateway.chat import ChatRequest, Message, ToolCall, ToolSpec

_RULES = """You have these tools:
{tools}

To call one, write this, once for each call, and then stop and wait for the result:
<tool_call>
{"name": "the tool's name", "arguments": {"parameter": "value"}}
</tool_call>

Call a tool only when the request needs it. Otherwise answer in plain words."""
_AFTER_RESULTS = "Call another tool if you need one. Otherwise answer the request in plain words, from these results."
_AFTER_FAILURE = "Correct the call if you can. Otherwise say in plain words what went wrong."


def plain_turns(request: ChatRequest) -> tuple[Message, ...]:
    """A longer conversation renders to the same start, so the engine's cache holds."""
    later = {name for message in request.messages for name in message.offers}
    rules = [message.content for message in request.messages if message.role == "system"]
    if request.tools:
        rules.append(_RULES.replace("{tools}", _tools(t for t in request.tools if t.name not in later)))
    turns = [Message("system", "\n\n".join(rules))] if rules else []
    failed = False
    for message, following in zip(request.messages, (*request.messages[1:], None), strict=True):
        if message.role == "system":
            continue
        turn = _turn(message, [t for t in request.tools if t.name in message.offers] if message.offers else [])
        failed = message.role == "tool" and (failed or message.failed)
        if message.role == "tool" and (following is None or following.role != "tool"):
            turn = replace(turn, content=f"{turn.content}\n{_AFTER_FAILURE if failed else _AFTER_RESULTS}")
        turns.append(turn)
    return alternating(turns)


def alternating(turns: Iterable[Message]) -> tuple[Message, ...]:
    return tuple(_joined(list(same)) for _, same in groupby(turns, lambda turn: turn.role))


def _turn(message: Message, offered: list[ToolSpec]) -> Message:
    more = f"You now also have these tools:\n{_tools(offered)}" if offered else ""
    if message.role == "user":
        parts = [more, message.content]
    elif message.role == "tool":
        parts = [f"<tool_response>\n{message.content}\n</tool_response>", more]
    else:
        parts = [more, message.content, _calls(message.calls)]
    role = "user" if message.role == "tool" else message.role
    return Message(role, "\n\n".join(filter(None, parts)), images=message.images)


def _calls(calls: tuple[ToolCall, ...]) -> str:
    written = [{"name": call.name, "arguments": call.arguments} for call in calls]
    return "\n".join(f"<tool_call>\n{_json(call)}\n</tool_call>" for call in written)


def _tools(tools: Iterable[ToolSpec]) -> str:
    return f"<tools>{_json([vars(tool) for tool in tools])}</tools>"


def _joined(turns: list[Message]) -> Message:
    images = tuple(image for turn in turns for image in turn.images)
    return Message(turns[0].role, "\n\n".join(turn.content for turn in turns), images=images)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
