"""Guided tool calls over any chat protocol: the tools go in the prompt, and calls come back as text."""

from dataclasses import replace

from ferry.gateway.calls.dialects import plain_turns
from ferry.gateway.calls.schemas import calls_schema, simplified_tool
from ferry.gateway.chat import ChatRequest, Message
from ferry.gateway.wire import Pieces, Wire

_CALL_NOW = 'Call the tool now, with nothing but this JSON: {"tool_calls": [{"name": "…", "arguments": {…}}]}'


class Guided:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        if not request.tools or request.tool_choice == "none":
            return self._send(replace(request, tools=()), probe)
        if request.tool_choice == "required":
            calls = calls_schema(tuple(map(simplified_tool, request.tools)), parallel=request.parallel_calls)
            schema = {"type": "object", "properties": {"tool_calls": calls}, "required": ["tool_calls"]}
            messages = (*request.messages, Message("user", _CALL_NOW))
            return self._send(replace(request, messages=messages, response_schema=schema), probe)
        # A grammar for the answer would rule out a call.
        return self._send(replace(request, response_schema=None), probe)

    def _send(self, request: ChatRequest, probe: bool) -> Pieces:
        return self._wire.stream(replace(request, messages=plain_turns(request), tools=()), probe=probe)
