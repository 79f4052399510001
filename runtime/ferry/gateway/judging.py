"""Deciding what a finished reply amounts to: calls, an answer, or a fault that the model must be told of."""

import re
import secrets
from dataclasses import dataclass

from ferry.gateway.chat import ChatRequest, ToolCall
from ferry.gateway.prompt import restored
from ferry.gateway.schemas import misfit
from ferry.gateway.splitter import Splitter
from ferry.gateway.wire import Ending, RawCall
from ferry.gateway.written_calls import find_written, parse_arguments, parse_json

CUT_OFF = "The call was cut off at the token limit, and was not run. Call again with shorter arguments."
_FENCED = re.compile(r"\s*```\w*\s*(.*?)\s*```\s*", re.DOTALL)


class FaultyReplyError(Exception):
    """Its message is for the model."""


@dataclass(frozen=True)
class Verdict:
    rest: str  # What was held back, and has proved to be part of the answer.
    calls: tuple[ToolCall, ...]
    recovered: bool  # Whether the calls were found in the text.


def judge(request: ChatRequest, reply: Splitter, ending: Ending, *, guided: bool) -> Verdict:
    """Raises: FaultyReplyError."""
    written: list[RawCall]
    if not request.tools or request.tool_choice == "none":
        # A gate behind the gateway refuses these itself, and keeps a record of them.
        raw = [] if request.strict_calls else ending.calls
        rest, written = reply.held, []
    else:
        rest, written = _take_written(request, reply.held, ending.cut_off, guided=guided)
        if not (ending.calls or written or (reply.text + rest).strip() or ending.cut_off):
            written = _take_written(request, reply.reasoning, False, guided=False)[1][-1:]
        raw = ending.calls or written
    if raw and ending.cut_off:
        raise FaultyReplyError(CUT_OFF)
    if not raw and request.tool_choice == "required":
        raise FaultyReplyError("You must call one of the tools.")
    if not raw and request.response_schema is not None and not ending.cut_off:
        _check_json(request, reply.text + rest)

    taken = {call.id for message in request.messages for call in message.calls}
    calls = []
    for call in raw if request.parallel_calls else raw[:1]:
        arguments = parse_arguments(call.arguments)
        if arguments is None:
            raise FaultyReplyError(f"The arguments of {call.name} are not a JSON object. Call it again.")
        if request.strict_calls and (fault := _fault(request, call)):
            raise FaultyReplyError(fault)
        call_id = call.id if call.id and call.id not in taken else f"call_{secrets.token_hex(8)}"
        taken.add(call_id)
        calls.append(ToolCall(call_id, call.name, restored(arguments)))
    return Verdict(rest.rstrip() if calls else rest, tuple(calls), bool(calls) and not ending.calls)


def unfenced(text: str) -> str:
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text


def _take_written(request: ChatRequest, text: str, cut_off: bool, *, guided: bool) -> tuple[str, list[RawCall]]:
    """The text without its calls, and those calls."""
    rest, position = "", 0
    calls: list[RawCall] = []
    names = {tool.name for tool in request.tools}
    for written in find_written(text, request.tools):
        named = any(f'"{name}"' in text[written.start : written.end][:200] for name in names)
        # Anything else may be an example in an answer, and stays text unless it is a perfect call.
        meant = (written.tagged and (guided or named)) or (guided and named) or request.tool_choice == "required"
        if written.calls is None:
            if cut_off and (meant or named or written.tagged):
                raise FaultyReplyError(CUT_OFF)
            if meant:
                raise FaultyReplyError("The call is not valid JSON with a name and arguments. Write it again.")
            continue
        fault = next(filter(None, (_fault(request, call) for call in written.calls)), None)
        if fault and meant:
            raise FaultyReplyError(fault)
        if not fault:
            rest, position = rest + text[position : written.start], written.end
            calls += written.calls
    return rest + text[position:], calls


def _fault(request: ChatRequest, call: RawCall) -> str | None:
    tool = next((tool for tool in request.tools if tool.name == call.name), None)
    if tool is None:
        return f"There is no tool {call.name!r}. The tools are: {', '.join(tool.name for tool in request.tools)}."
    arguments = parse_arguments(call.arguments)
    reason = "they are not a JSON object" if arguments is None else misfit(restored(arguments), tool.parameters)
    return reason and f"The arguments of {call.name} do not fit its schema: {reason}. Call it again."


def _check_json(request: ChatRequest, text: str) -> None:
    try:
        reason = misfit(parse_json(unfenced(text)), request.response_schema or {})
    except ValueError as error:
        reason = f"it is not JSON ({error})"
    if reason:
        raise FaultyReplyError(f"The answer does not fit the schema: {reason}. Answer again, with nothing but JSON.")
