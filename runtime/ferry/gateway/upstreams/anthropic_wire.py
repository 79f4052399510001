"""Speaking Anthropic's Messages protocol."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import aclosing
from functools import partial

from ferry.gateway.chat import ChatRequest, Message, Reasoning, Text, Thought, Usage
from ferry.gateway.connection import Connection
from ferry.gateway.faults import ModelError
from ferry.gateway.tokens import estimate_request
from ferry.gateway.upstreams.concessions import Concessions, named_settings, without_settings
from ferry.gateway.upstreams.looping import LoopGuard
from ferry.gateway.upstreams.stop_reasons import conclude
from ferry.gateway.wire import Ending, Json, Piece, Pieces, RawCall, require_few_and_short
from ferry.i18n import t

VERSION_HEADER = {"anthropic-version": "2023-06-01"}
# The protocol requires a limit. The first is what every current Claude allows, and the others are tried in turn.
_LIMITS = (32_000, 16_384, 8192, 4096)
_OPTIONAL = ("temperature", "top_p", "top_k", "stop_sequences", "thinking", "tool_choice")
_CACHED = {"cache_control": {"type": "ephemeral"}}
_DATA_URL = re.compile(r"data:(?P<media_type>[^;,]+);base64,(?P<data>.*)", re.DOTALL)
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


class AnthropicWire:
    def __init__(self, connection: Connection, model: str, extra_body: Json, base: str, context: int) -> None:
        self._connection = connection
        self._model = model
        self._extra_body = extra_body
        self._path = f"{base}messages"
        self._context = context
        self._concessions = Concessions(_wanted)

    def body(self, request: ChatRequest, made: Callable[[str], bool]) -> Json:
        cached = {} if made("no cache_control") else _CACHED
        turns = _turns(request, signed=not made("no signed thoughts"))
        if turns and "thinking" not in (last := turns[-1]["content"][-1])["type"]:
            last |= cached
        body: Json = {"model": self._model, "messages": turns, "stream": True}
        if request.messages[0].role == "system":
            # The tools stand before it, so other conversations share all of that.
            body["system"] = [{"type": "text", "text": request.messages[0].content, **cached}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            body["tool_choice"] = {"type": "any" if request.tool_choice == "required" else request.tool_choice}
            if not request.parallel_calls and request.tool_choice != "none":
                body["tool_choice"]["disable_parallel_tool_use"] = True
        if stop := request.sampling.get("stop"):
            body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
        body |= self._sampling(request)
        body = without_settings(body, _OPTIONAL, made) | self._extra_body
        # The server refuses to think where a call is forced, or after a call that came with no thought of its own.
        if request.tool_choice == "required" or made("no thinking"):
            body.pop("thinking", None)
        return body | {"max_tokens": self._limit(request, body, made)}

    def _sampling(self, request: ChatRequest) -> Json:
        thinking = self._extra_body.get("thinking") or request.thinking
        asked = {"thinking": request.thinking} if request.thinking else {}
        if thinking and thinking.get("type") != "disabled":
            return asked
        given: Json = {key: request.sampling[key] for key in ("top_p", "top_k") if key in request.sampling}
        if request.temperature is not None:
            given.pop("top_p", None)  # Only one of the two may be set.
            given["temperature"] = min(request.temperature, 1)
        return asked | given

    def _limit(self, request: ChatRequest, body: Json, made: Callable[[str], bool]) -> int:
        room = max(self._context - estimate_request(request) * 5 // 4, _LIMITS[-1])
        limit = body.get("max_tokens") or request.max_tokens or min(room, _LIMITS[0])
        budget = (body.get("thinking") or {}).get("budget_tokens")
        budget = budget if isinstance(budget, int) else 0
        # The budget counts towards the limit, which must be larger.
        limit = limit if limit > budget else limit + budget
        for each in _LIMITS:
            limit = each if each < limit and made(_lowering(limit, each)) else limit
        return int(limit)

    def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        return self._concessions.sending(partial(self.body, request), partial(self._send, request, probe=probe))

    async def _send(self, request: ChatRequest, body: Json, *, probe: bool) -> Pieces:
        request.on_sent(sent := json.dumps(body, ensure_ascii=False))
        reply, name = _Reply(), self._connection.name
        async with aclosing(self._connection.events(self._path, body, probe=probe)) as events:
            async for event in events:
                try:
                    pieces = list(reply.read(event))
                    if arguments := (event.get("delta") or {}).get("partial_json"):
                        request.on_arguments(arguments)
                except (AttributeError, KeyError, TypeError):
                    raise ModelError(t("{name} does not answer in Anthropic's format. Check api.", name=name)) from None
                for piece in pieces:
                    yield piece
                if reply.guard.tripped:
                    break
        calls = [
            RawCall(block.get("name", ""), block.get("partial_json") or block.get("input"), block.get("id", ""))
            for block in reply.blocks.values()
            if block["type"] == "tool_use"
        ]
        ending = Ending(sent, calls, usage=reply.usage(), thought=reply.thought())
        yield conclude(ending, reply.stop_reason, name, looped=reply.guard.tripped)


def _wanted(error: str, body: Json) -> list[str]:
    wanted = ["no cache_control"] if "cache_control" in error else []
    if "signature" in error:
        return ["no signed thoughts"]
    if "redacted_thinking" in error:
        return ["no thinking", "no signed thoughts"]
    if "max_tokens" in error and "budget_tokens" not in error:
        wanted += [_lowering(body["max_tokens"], each) for each in _LIMITS]
    return [*wanted, *named_settings(error, body, _OPTIONAL)]


def _turns(request: ChatRequest, *, signed: bool) -> list[Json]:
    turns: list[Json] = []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "system" or not (blocks := _blocks(message)):
            continue
        thoughts = message.thought.signed if message.thought and signed else ()
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        turns[-1]["content"] += [*thoughts, *blocks]
    return turns


def _blocks(message: Message) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": message.content}] if message.content.strip() else []
    for image in message.images:
        inline = _DATA_URL.fullmatch(image)
        source = {"type": "base64", **inline.groupdict()} if inline else {"type": "url", "url": image}
        blocks.append({"type": "image", "source": source})
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": _valid_id(message.call_id or ""), "content": blocks}]
    return blocks + [
        {"type": "tool_use", "id": _valid_id(call.id), "name": call.name, "input": call.arguments}
        for call in message.calls
    ]


def _valid_id(call_id: str) -> str:
    """The history may hold ids from another upstream."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


class _Reply:
    def __init__(self) -> None:
        self.blocks: dict[int, Json] = {}
        self.stop_reason: str | None = None
        self.guard = LoopGuard()
        self._counts: Json = {}
        self._written = 0

    def read(self, event: Json) -> Iterator[Piece]:
        counts = (event.get("message") or event).get("usage") or {}
        self._counts |= {name: count for name, count in counts.items() if count}
        match event.get("type"):
            case "message":
                self.stop_reason = event["stop_reason"]
                for index, block in enumerate(event["content"]):
                    yield from self.read({"type": "content_block_start", "index": index, "content_block": block})
            case "content_block_start":
                self.blocks[event["index"]] = {"type": event["content_block"]["type"]} | event["content_block"]
                require_few_and_short(len(self.blocks) // 3, 0)  # A thought and a text may come with each call.
                yield from _spoken(event["content_block"])
            case "content_block_delta":
                block = self.blocks[event["index"]]
                for name in _DELTA_FIELDS:
                    if name in event["delta"]:
                        block[name] = (block.get(name) or "") + event["delta"][name]
                        self._written += len(event["delta"][name])
                        self.guard.feed(event["delta"][name])
                require_few_and_short(0, self._written)
                yield from _spoken(event["delta"])
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason

    def thought(self) -> Thought | None:
        blocks = tuple(block for block in self.blocks.values() if "thinking" in block["type"])
        return Thought("".join(block.get("thinking", "") for block in blocks), signed=blocks) if blocks else None

    def usage(self) -> Usage:
        cached = self._counts.get("cache_read_input_tokens", 0)
        prompt = self._counts.get("input_tokens", 0) + self._counts.get("cache_creation_input_tokens", 0) + cached
        return Usage(prompt, cached, self._counts.get("output_tokens", 0))


def _spoken(part: Json) -> Iterator[Piece]:
    if part.get("thinking"):
        yield Reasoning(part["thinking"])
    if part.get("text"):
        yield Text(part["text"])


def _lowering(refused: int, limit: int) -> str:
    """Names the concession. It holds for limits of about that size, so one client's huge one caps no one else's."""
    return f"max_tokens of {limit} in place of up to {1 << (refused - 1).bit_length()}"
