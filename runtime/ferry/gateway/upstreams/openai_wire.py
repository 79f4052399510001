"""Speaking OpenAI's chat protocol, as the engine, vLLM, Ollama and vendors' gateways each bend it."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import aclosing
from functools import partial
from typing import Any

from ferry.gateway.calls.written_calls import parse_json
from ferry.gateway.chat import ChatRequest, Message, Progress, Reasoning, ReasoningKey, Text, Thought, ToolCall, Usage
from ferry.gateway.connection import Connection
from ferry.gateway.faults import ModelError
from ferry.gateway.upstreams.concessions import Concessions, named_settings, without_settings
from ferry.gateway.upstreams.looping import LoopGuard
from ferry.gateway.upstreams.stop_reasons import conclude
from ferry.gateway.wire import Ending, Json, Piece, Pieces, RawCall, require_few_and_short
from ferry.i18n import t

SAMPLING = (
    *("top_p", "top_k", "min_p", "stop", "seed", "frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("reasoning_effort", "enable_thinking", "thinking", "chat_template_kwargs"),
)
# A reply is held to its `tool_choice` afterwards, whether or not the server took it.
_OPTIONAL = (
    *("stream_options", "parallel_tool_calls", "temperature", *SAMPLING),
    *("max_tokens", "max_completion_tokens", "tool_choice"),
)
_REASONING_KEYS: tuple[ReasoningKey, ...] = ("reasoning_content", "reasoning")
# Each other way of asking, with the words of an error that call for it.
_REWORDINGS = {
    "max_completion_tokens": "max_completion_tokens",
    "json_object": "json_schema|response_format",
    "no response_format": "response_format",
    "no reasoning": r"(?=.*\breasoning(_content)?\b)(?!.*(missing|passed back|required))",
    "no thinking_blocks": "thinking_blocks|signature",
    "blank reasoning": r"(?=.*reasoning_content).*(missing|passed back|required)",
}
_ROOM_FOR_THE_REPLY = re.compile(r"in the completion|output tokens", re.IGNORECASE)


class OpenAIWire:
    def __init__(self, connection: Connection, model: str, extra_body: Json, base: str = "v1/") -> None:
        self._connection = connection
        self._model = model
        self._extra_body = extra_body
        self._path = f"{base}chat/completions"
        self._concessions = Concessions(_wanted)

    def body(self, request: ChatRequest, made: Callable[[str], bool] = lambda concession: False) -> Json:
        body: Json = {"model": self._model, "messages": list(_messages(request, made)), "stream": True}
        body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
            if request.tool_choice != "auto":
                body["tool_choice"] = request.tool_choice
            if not request.parallel_calls:
                body["parallel_tool_calls"] = False
        # Beside tools, a grammar for the answer rules out every call, or fails to compile. The answer is still checked.
        elif request.response_schema is not None and not made("no response_format"):
            body["response_format"] = (
                {"type": "json_object", "schema": request.response_schema}  # llama_cpp.server's spelling.
                if made("json_object")
                else {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.response_schema}}
            )
        if request.max_tokens is not None:
            body["max_completion_tokens" if made("max_completion_tokens") else "max_tokens"] = request.max_tokens
        if request.temperature is not None:
            body["temperature"] = request.temperature
        body = without_settings(body | request.sampling, _OPTIONAL, made)
        for key, value in self._extra_body.items():
            merged = key == "chat_template_kwargs" and isinstance(value, dict)
            body[key] = body.get(key, {}) | value if merged else value
        return body

    def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        return self._concessions.sending(partial(self.body, request), partial(self._send, request, probe=probe))

    async def _send(self, request: ChatRequest, body: Json, *, probe: bool) -> Pieces:
        request.on_sent(sent := json.dumps(body, ensure_ascii=False))
        reply, name = _Reply(sent, request.on_arguments), self._connection.name
        async with aclosing(self._connection.events(self._path, body, probe=probe)) as events:
            async for event in events:
                try:
                    pieces = list(reply.read(event))
                except (AttributeError, KeyError, TypeError):
                    raise ModelError(t("{name} does not answer in OpenAI's format. Check api.", name=name)) from None
                for piece in pieces:
                    yield piece
                if reply.guard.tripped:
                    break
        reply.ending.thought = reply.thought()
        yield conclude(reply.ending, reply.reason, name, looped=reply.guard.tripped)


def _wanted(error: str, body: Json) -> list[str]:
    rewordings = [name for name, words in _REWORDINGS.items() if re.search(words, error)]
    if "max_completion_tokens" in rewordings and not re.search("unsupported|not supported|instead", error, re.I):
        rewordings.remove("max_completion_tokens")
    limits = " max_tokens max_completion_tokens" if _ROOM_FOR_THE_REPLY.search(error) else ""
    return [*rewordings, *named_settings(error + limits, body, _OPTIONAL)]


def call_json(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _messages(request: ChatRequest, made: Callable[[str], bool]) -> Iterator[Json]:
    messages = request.messages
    pictures: list[str] = []
    for message, following in zip(messages, (*messages[1:], None), strict=True):
        if message.role == "tool":
            yield {"role": "tool", "tool_call_id": message.call_id, "content": message.content}
            pictures += message.images
            # Only a user's message may hold an image, and nothing may come between the results of one reply.
            if pictures and (following is None or following.role != "tool"):
                yield {"role": "user", "content": _content("The images in those results:", pictures)}
                pictures = []
        elif message.role == "assistant":
            calls = {"tool_calls": list(map(call_json, message.calls))} if message.calls else {}
            # No server wants reasoning back where there are no tools.
            thought = _thought(message, made) if request.tools or calls else {}
            yield {"role": "assistant", "content": message.content, **calls, **thought}
        else:
            yield {"role": message.role, "content": _content(message.content, list(message.images))}


def _thought(message: Message, made: Callable[[str], bool]) -> Json:
    thought = message.thought or Thought()
    fields: Json = {thought.key: thought.text} if thought.text and not made("no reasoning") else {}
    if thought.signed and not made("no thinking_blocks"):
        fields["thinking_blocks"] = list(thought.signed)  # LiteLLM's name for them.
    # Another model made this call, or a client has dropped its reasoning.
    return {"reasoning_content": thought.text or " "} | fields if made("blank reasoning") else fields


def _content(text: str, images: list[str]) -> str | list[Json]:
    parts: list[Json] = [{"type": "image_url", "image_url": {"url": image}} for image in images]
    return [{"type": "text", "text": text}, *parts] if parts else text


class _Reply:
    """Puts one reply together from its chunks."""

    def __init__(self, sent: str, on_arguments: Callable[[str], None]) -> None:
        self._on_arguments = on_arguments
        self.ending = Ending(sent)
        self.reason: str | None = None
        self.guard = LoopGuard()
        self._reasoning: list[str] = []
        self._reasoning_key = _REASONING_KEYS[0]
        self._signed: list[Json] = []
        self._latest: dict[Any, RawCall] = {}  # By the index that the server gave.
        self._written = 0

    def read(self, event: Json) -> Iterator[Piece]:
        if "done" in event:
            self.reason = self.reason or ""
        if progress := event.get("prompt_progress"):
            yield Progress("reading", done=progress["processed"], total=progress["total"])
        if usage := event.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            self.ending.usage = Usage(usage.get("prompt_tokens") or 0, cached, usage.get("completion_tokens") or 0)
        for choice in (event.get("choices") or [])[:1]:
            if choice.get("finish_reason") or choice.get("message"):
                # Some servers follow the real reason with a plain "stop".
                said = str(choice.get("finish_reason") or "")
                self.reason = self.reason if self.reason and said == "stop" else said
            delta = choice.get("delta") or choice.get("message") or {}
            if key := next((key for key in _REASONING_KEYS if delta.get(key)), None):
                self._reasoning_key = key
                self._reasoning.append(str(delta[key]))
                self.guard.feed(self._reasoning[-1])
                yield Reasoning(self._reasoning[-1])
            for block in delta.get("thinking_blocks") or []:
                self._add_signed(block)
            if content := delta.get("content") or delta.get("refusal"):
                text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
                self.guard.feed(text)
                yield Text(text)
            for fragment in delta.get("tool_calls") or []:
                self._add(fragment, whole="delta" not in choice)

    def thought(self) -> Thought | None:
        signed = tuple(block for block in self._signed if block.get("signature") or block.get("data"))
        return Thought("".join(self._reasoning), self._reasoning_key, signed) if self._reasoning or signed else None

    def _add_signed(self, piece: Json) -> None:
        """A block comes in pieces, of which the last has the signature."""
        block = self._signed[-1] if self._signed else {}
        if piece["type"] == block.get("type") == "thinking" and not block.get("signature"):
            block["thinking"] = (block.get("thinking") or "") + (piece.get("thinking") or "")
            block["signature"] = piece.get("signature")
        else:
            self._signed.append({key: piece[key] for key in ("type", "thinking", "signature", "data") if key in piece})
        require_few_and_short(len(self._signed) // 3, 0)

    def _add(self, fragment: Json, *, whole: bool) -> None:
        function = fragment.get("function") or {}
        part = RawCall(function.get("name") or "", function.get("arguments"), str(fragment.get("id") or ""))
        if not isinstance(part.arguments, str):
            part.arguments = "" if part.arguments is None else json.dumps(part.arguments)
        index, calls = fragment.get("index"), self.ending.calls
        call = self._latest.get(index)
        if not part.name:
            by_id = [each for each in calls if part.id and each.id == part.id]
            call = by_id[0] if len(by_id) == 1 else call
        if whole or call is None or _starts_another(call, part):
            calls.append(part)
            self._latest[index] = part
        else:
            call.name = call.name or part.name
            call.arguments += part.arguments
        self.guard.feed(part.arguments)
        self._on_arguments(part.arguments)
        self._written += len(part.name) + len(part.arguments)
        require_few_and_short(len(calls), self._written)


def _starts_another(call: RawCall, part: RawCall) -> bool:
    """Some servers give every call index 0 or no id, and others repeat the name with every fragment."""
    if not part.name or not call.name:
        return False
    if part.name != call.name or (part.id and call.id and part.id != call.id):
        return True
    if not call.arguments.rstrip().endswith("}"):
        return False
    try:
        parse_json(call.arguments)
    except ValueError:
        return False
    return bool(part.arguments.strip()) or not part.id
