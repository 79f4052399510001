"""The size of a prompt, for the agent's budget and the gateway's refusals alike."""

import json
from collections.abc import Iterator

from ferry.gateway.chat import ChatRequest

# What a template adds around each message, and around the list of tools.
_PER_MESSAGE = 6
_FOR_TOOLS = 100
_PER_IMAGE = 1000


def estimate_tokens(text: str) -> int:
    """For a model whose tokenizer is out of reach: a token for 3.5 ASCII characters, or for any other one."""
    plain = len(text) if text.isascii() else len(text.encode("ascii", errors="ignore"))
    return round(plain / 3.5) + len(text) - plain


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def pieces_of(request: ChatRequest) -> Iterator[tuple[str, str, int]]:
    """For each piece of the prompt: what it is there for, its text, and the tokens that it takes beyond that text."""
    for place, tool in enumerate(request.tools):
        yield "tools", compact_json(vars(tool)), 0 if place else _FOR_TOOLS
    for example in request.examples:
        yield "instructions", example.content + "".join(compact_json(c.arguments) for c in example.calls), _PER_MESSAGE
    for message in request.messages:
        part = {"system": "instructions", "tool": "results"}.get(message.role, "messages")
        yield part, message.content, _PER_MESSAGE + _PER_IMAGE * len(message.images)
        if message.thought:
            yield part, message.thought.text, 0
        for call in message.calls:
            yield part, compact_json(vars(call)), 0


def estimate_request(request: ChatRequest) -> int:
    if request.size is not None:
        return request.size
    return sum(estimate_tokens(text) + beyond for _, text, beyond in pieces_of(request))
