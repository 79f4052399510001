"""Tool calls from a small model on any server that can hold a reply to a JSON schema."""

import json
import re
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from ferry.gateway.calls.judging import unfenced
from ferry.gateway.chat import ChatRequest, Message, Text
from ferry.gateway.steering.made_up import about_made_up_figures
from ferry.gateway.steering.signatures import ANSWER
from ferry.gateway.steering.steps import CALLS, WANTED, Steps
from ferry.gateway.wire import Ending, Pieces, RawCall, Wire

_LONGEST_REPLY = 1536  # Tokens. A model this small can go round in circles until its context is full.
_COMPARISON = 100  # Tokens before a call, which a client that sets a tight limit has not reckoned with.
_CIRCLE, _ROUNDS = 160, 3  # These many characters, written so many times, are a model that cannot stop.
_COMPARING = r'"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*"|true|false|null|\[\])\s*,\s*'
_ANSWERING = re.compile(rf'\s*(?:```\w*\s*)?(?:\[\s*)?\{{\s*(?:{_COMPARING})*"{ANSWER}"\s*:\s*(?=")')


def steered_turns(request: ChatRequest) -> tuple[Message, ...]:
    return Steps(request).turns() if _has_steps(request) else request.messages


class Steered:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        return self._step(request, probe) if _has_steps(request) else self._wire.stream(request, probe=probe)

    async def _step(self, request: ChatRequest, probe: bool, *, first: Ending | None = None) -> Pieces:
        steps, sent = Steps(request), [""]

        def on_sent(body: str) -> None:
            sent.append(body)
            request.on_sent(body)

        asking = replace(request, messages=steps.turns(), tools=(), examples=(), response_schema=steps.schema())
        asking = replace(asking, max_tokens=request.max_tokens or _LONGEST_REPLY, on_sent=on_sent)
        written, shown = "", 0
        async with aclosing(self._wire.stream(asking, probe=probe)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Ending):
                    ending = piece
                elif not isinstance(piece, Text):
                    yield piece
                else:
                    written += piece.text
                    if more := _answer_so_far(written)[shown:]:
                        shown += len(more)
                        yield Text(more)
                    if not request.max_tokens and _goes_in_circles(written):
                        ending = Ending(sent[-1], cut_off=True)
                        break
        if opening := _ANSWERING.match(written):
            if not ending.cut_off and (rest := _if_unescaped(written, opening.end())[shown:]):
                yield Text(rest)
        else:
            text, calls = _read(written, {short: name for name, short in steps.names.items()}, ending.cut_off)
            again = about_made_up_figures(request, calls) or _with_room(request, written, ending)
            if again and not first:
                async with aclosing(self._step(again, probe, first=ending)) as pieces:
                    async for piece in pieces:
                        yield piece
                return
            ending.calls = ending.calls or calls
            if text:
                yield Text(text)
        if first:
            ending.usage = replace(ending.usage, completion=first.usage.completion + ending.usage.completion)
        yield ending


def _with_room(request: ChatRequest, written: str, ending: Ending) -> ChatRequest | None:
    if ending.cut_off and _is_comparison(written) and request.max_tokens and request.max_tokens < 2 * _COMPARISON:
        return replace(request, max_tokens=request.max_tokens + _COMPARISON)
    return None


def _is_comparison(written: str) -> bool:
    return bool(re.match(rf'\s*(?:```\w*\s*)?\{{\s*"{WANTED}"', written))


def _has_steps(request: ChatRequest) -> bool:
    return bool(request.tools) or any(message.calls for message in request.messages)


def _goes_in_circles(written: str) -> bool:
    """The blank rows of a form repeat too, but have no words."""
    tail = written[-_CIRCLE:]
    return written.count(tail) >= _ROUNDS and sum(map(str.isalnum, tail)) > _CIRCLE // 4


def _if_unescaped(written: str, start: int) -> str:
    """The whole answer, where a server that ignored the schema let bare quotes or line breaks into it."""
    with suppress(ValueError):
        from_json(unfenced(written))
        return ""
    text = written[start + 1 :].rstrip("`]} \n").removesuffix('"')
    with suppress(ValueError):
        return str(json.loads('"' + re.sub(r'(\\.)|"', lambda found: found[1] or '\\"', text) + '"', strict=False))
    return text


def _answer_so_far(written: str) -> str:
    if not (opening := _ANSWERING.match(written)):
        return ""
    try:
        return str(from_json(written[opening.end() :], allow_partial="trailing-strings"))
    except ValueError:  # It stands within an escape.
        return ""


def _read(written: str, tools: dict[str, str], cut_off: bool) -> tuple[str, list[RawCall]]:
    """A server may have ignored the schema. What is no step is passed on as text, in which a call may yet be found."""
    text = "" if _is_comparison(written) else written
    try:
        value: Any = from_json(unfenced(written), allow_partial=cut_off)
    except ValueError:
        return text, []
    compared = isinstance(value, dict) and WANTED in value and WANTED not in tools
    if isinstance(value, dict) and value.get(CALLS) and (compared or isinstance(value[CALLS], list)):
        value = value[CALLS]
    elif compared:
        value = {ANSWER: value[ANSWER]} if ANSWER in value else {}
    steps = value if isinstance(value, list) else [value]
    pairs = [pair for step in steps if isinstance(step, dict) for pair in step.items()]
    # A call of a tool that is not there is passed on too, so that the model is told.
    named = [(name, each) for name, each in pairs if name in tools or (compared and name != ANSWER)]
    if calls := [RawCall(tools.get(name) or name, arguments) for name, arguments in named]:
        return "", [call for place, call in enumerate(calls) if call not in calls[:place]]
    answers = [json.dumps(each, ensure_ascii=False) for name, each in pairs if name == ANSWER]
    return answers[0] if answers else text, []
