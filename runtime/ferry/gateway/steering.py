"""Guided calls for a small model on llama.cpp: decide first whether to call, then open the call for it."""

import json
import math
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial

from ferry.gateway.chat import ChatRequest, Message, Progress, Text, ToolSpec, Usage
from ferry.gateway.connection import Connection
from ferry.gateway.deciding import FOLLOWING_ON, UNRELATED, Evidence, Nearness, as_asked, grounding
from ferry.gateway.dialects import Dialect
from ferry.gateway.faults import UnavailableError
from ferry.gateway.schemas import calls_schema, misfit
from ferry.gateway.slots import Steps
from ferry.gateway.wire import Ending, Json, Pieces, RawCall
from ferry.gateway.written_calls import find_written

# Takes the steps of a prompt in the right slot of the engine.
Seat = Callable[[str, Steps], Pieces]

# The model is trained to pick one of the tools, so not calling has to be one of them.
_REPLY = ToolSpec(
    "reply",
    "Answer the user directly, from your own knowledge. Use this for greetings, chat, writing, translation, advice, "
    "explanations and general questions, and whenever no other function does what is asked.",
    {"type": "object", "properties": {"text": {"type": "string", "description": "The answer."}}, "required": ["text"]},
)
_TAG, _OPENING = "<tool_call>", '[{"name": "'
_PROSE = r"root ::= [^<\[{ \n] [^\x00]*"
_ONE_LINE = r"root ::= [^<\[{ \n] [^<\n]*"
_LONGEST_LINE = 100  # Tokens. Kept from a new line, it may find no place to stop.
_INSISTING = 1.4  # Log odds of another call. At even odds it is only about to repeat the last.
_LONGEST_REPLY = 1536  # Tokens. A model this small can go round in circles until its context is full.


def with_reply(request: ChatRequest) -> ChatRequest:
    return replace(request, tools=(_REPLY, *request.tools)) if request.tools else request


@dataclass
class _Work:
    """What the steps of one reply have come to."""

    request: ChatRequest
    prompt: str = ""
    options: Json = field(default_factory=dict)
    text: str = ""
    chances: dict[str, float] = field(default_factory=dict)  # Of the last step's first token.
    cut_off: bool = False
    calls: list[RawCall] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    size: int = 0
    read: int = 0
    written: int = 0

    def ending(self) -> Ending:
        usage = Usage(self.size, max(self.size - self.read, 0), self.written)
        return Ending(self.prompt, self.calls, self.cut_off, usage, tuple(self.notes))

    def odds(self, test: Callable[[str], bool]) -> float:
        least = min(self.chances.values(), default=1) or 1e-12
        passing, failing = (
            sum(p for token, p in self.chances.items() if test(token) is side) for side in (True, False)
        )
        return math.log(max(passing, least) / max(failing, least))


class Steered:
    def __init__(self, connection: Connection, dialect: Dialect, nearness: Nearness, seat: Seat | None = None) -> None:
        self._connection = connection
        self._dialect = dialect
        self._nearness = nearness
        self._seat: Seat = seat or (lambda prompt, steps: steps({}))

    async def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        work = _Work(request)
        after_results = request.messages[-1].role == "tool"
        nearness = await self._nearness_of(request) if request.tools and request.tool_choice != "none" else {}
        # Results are answered in the prompt that asked for them, which the engine has read already.
        if nearness and (after_results or request.tool_choice == "required" or max(nearness.values()) > UNRELATED):
            async with aclosing(self._seated(work, with_reply(request), self._with_tools(work, nearness))) as pieces:
                async for piece in pieces:
                    yield piece
        elif nearness:
            work.notes.append(f"No call: no tool is near the request (nearness {max(nearness.values()):.2f}).")
        if not work.calls and not (nearness and after_results):
            async with aclosing(self._seated(work, _plain(request), self._answer(work))) as pieces:
                async for piece in pieces:
                    yield piece
        yield work.ending()

    async def _seated(self, work: _Work, request: ChatRequest, steps: Pieces) -> Pieces:
        turns = [{"role": turn.role, "content": turn.content} for turn in self._dialect.render(request)]
        work.prompt = (await self._connection.fetch("apply-template", {"messages": turns}))["prompt"]

        def with_options(options: Json) -> Pieces:
            work.options = options
            return steps

        async with aclosing(self._seat(work.prompt, with_options)) as pieces:
            async for piece in pieces:
                yield piece

    async def _with_tools(self, work: _Work, nearness: dict[str, float]) -> Pieces:
        request = work.request
        required, after_results = request.tool_choice == "required", request.messages[-1].role == "tool"
        names = [tool.name for tool in request.tools]
        wanted = True
        if after_results and not required and not request.messages[-1].offers:
            async with aclosing(self._look_ahead(work, "")) as reading:
                async for progress in reading:
                    yield progress
            wanted = work.odds(lambda token: token.startswith("<")) > _INSISTING
        if wanted:
            async with aclosing(self._look_ahead(work, _TAG + _OPENING)) as reading:
                async for progress in reading:
                    yield progress
            leaning = work.odds(lambda token: not _REPLY.name.startswith(token) or _starts_any(token, names))
            best = Evidence(max(nearness.values()), leaning)
            # Left to open with any tool, it may pick one that could never pass, and lose the call that would.
            if fit := [name for name in names if required or Evidence(nearness[name], leaning).enough]:
                await self._write_calls(work, fit)
            else:
                work.notes.append(f"No call: {best} at best.")
            if work.calls and not required:
                self._weigh(work, nearness, leaning)
        if after_results and not work.calls:
            async with aclosing(self._answer(work)) as pieces:
                async for piece in pieces:
                    yield piece

    async def _write_calls(self, work: _Work, first: list[str]) -> None:
        """The schemas' grammar cannot take over a call that is open already, so it is the second resort."""
        request = work.request
        schema = calls_schema(request.tools, parallel=True)
        known = [tool.name for tool in request.tools]
        heads = " | ".join(_head(tool) for tool in request.tools if tool.name in first)
        steps = (_OPENING, {"grammar": rf"root ::= ({heads}) [^\x00]*"}), ("", {"json_schema": schema})
        for opening, constraint in steps:
            limits = {"temperature": 0, "stop": ["</tool_"], "n_predict": request.max_tokens or _LONGEST_REPLY}
            async with aclosing(self._complete(work, _TAG + opening, limits | constraint)) as pieces:
                async for _ in pieces:
                    pass
            found = next(find_written(_TAG + opening + work.text, request.tools), None)
            # It likes to round its calls off with a reply, though it has no result yet.
            calls = [call for call in (found and found.calls) or () if call.name != _REPLY.name or call.name in known]
            fault = misfit([{"name": call.name, "arguments": call.arguments} for call in calls], schema)
            if not fault:
                work.calls = [call for place, call in enumerate(calls) if call not in calls[:place]]
                work.cut_off = False
                return
            work.notes.append(f"This did not fit the schemas: {(opening + work.text)[:300]}")
            if work.cut_off:
                break
        # What is wrong with it is for the judge to tell the model.
        work.calls = [RawCall("the call", opening + work.text)]

    def _weigh(self, work: _Work, nearness: dict[str, float], leaning: float) -> None:
        """Drop what was called already, and everything if the evidence is too thin."""
        turn = _latest_turn(work.request)
        made = [RawCall(call.name, call.arguments) for message in turn for call in message.calls]
        said = " ".join(message.own_words or message.content for message in turn)
        tools = {tool.name: tool for tool in work.request.tools}
        asked = [
            replace(call, arguments=as_asked(tools[call.name], call.arguments, said)) if call.name in tools else call
            for call in work.calls
        ]
        work.calls = [call for call in asked if call not in made]
        if work.calls and (tool := tools.get(work.calls[0].name)):
            evidence = Evidence(nearness[tool.name], leaning, grounding(tool, work.calls[0].arguments, said))
            work.notes.append(f"{'Call' if evidence.enough else 'No call'} of {tool.name}: {evidence}.")
            work.calls = work.calls if evidence.enough else []

    async def _nearness_of(self, request: ChatRequest) -> dict[str, float]:
        turn = _latest_turn(request)
        nearness = await self._nearness.of(turn[0].own_words or turn[0].content, request.tools)
        before = _latest_turn(replace(request, messages=request.messages[: -len(turn)]))
        # A tool that was used, fetched or named a moment ago is to the point, whatever the words.
        recent = {call.name for message in before for call in message.calls}
        recent |= {name for message in turn[1:] for name in message.offers}
        recent |= {name for name in nearness if "_" in name and name in turn[0].content}
        return {name: max(near, FOLLOWING_ON) if name in recent else near for name, near in nearness.items()}

    def _answer(self, work: _Work) -> Pieces:
        request = work.request
        options = request.sampling | {"n_predict": request.max_tokens or _LONGEST_REPLY}
        if request.temperature is not None:
            options["temperature"] = request.temperature
        if request.response_schema is not None:
            options["json_schema"] = request.response_schema
        elif request.tools and request.messages[-1].failed:
            options |= {"grammar": _ONE_LINE, "n_predict": min(options["n_predict"], _LONGEST_LINE)}
        elif request.tools:
            options["grammar"] = _PROSE  # Else it echoes a result, or copies the markup around it.
        return self._complete(work, "", options)

    async def _look_ahead(self, work: _Work, opening: str) -> AsyncGenerator[Progress, None]:
        async with aclosing(self._complete(work, opening, {"n_predict": 1, "n_probs": 20, "temperature": 0})) as pieces:
            async for piece in pieces:
                if isinstance(piece, Progress):
                    yield piece

    async def _complete(self, work: _Work, opening: str, options: Json) -> Pieces:
        body = options | work.options | {"prompt": work.prompt + opening, "stream": True, "return_progress": True}
        work.text, work.chances = "", {}
        async with aclosing(self._connection.events("completion", body)) as events:
            async for event in events:
                if progress := event.get("prompt_progress"):
                    yield Progress("reading", done=progress["processed"], total=progress["total"])
                    continue
                for first in event.get("completion_probabilities", ())[:1]:
                    work.chances = {each["token"]: math.exp(each["logprob"]) for each in first["top_logprobs"]}
                if text := event.get("content"):
                    work.text += text
                    yield Text(text)
                if event.get("stop"):
                    work.cut_off, work.size = event["stop_type"] == "limit", event["tokens_evaluated"]
                    work.read += event["timings"]["prompt_n"]
                    work.written += event["tokens_predicted"]
                    return
        raise UnavailableError(f"{self._connection.name} ended its reply before it was complete.")


def _head(tool: ToolSpec) -> str:
    """A grammar for a call up to its first key, where the model would otherwise begin to copy the schema."""
    quoted = partial(json.dumps, ensure_ascii=False)
    keys = [quoted(key) for key in tool.parameters["properties"]]
    firsts = [*keys, *([] if tool.parameters.get("required") else ["}"])] if keys else [""]
    return quoted(f'{tool.name}", "arguments": {{') + f" ({' | '.join(map(quoted, firsts))})"


def _plain(request: ChatRequest) -> ChatRequest:
    """No tools, and the notes moved to the rules: given "Today is Monday. Hello", it answers about Monday."""
    notes: dict[str, None] = {}
    turns = []
    for message in request.messages:
        if message.own_words and message.content.endswith(message.own_words):
            notes[message.content.removesuffix(message.own_words).strip()] = None
            message = replace(message, content=message.own_words)
        turns.append(message)
    return replace(request, messages=(*turns, *(Message("system", note) for note in notes if note)), tools=())


def _latest_turn(request: ChatRequest) -> tuple[Message, ...]:
    """From the user's last message on."""
    places = [place for place, message in enumerate(request.messages) if message.role == "user"]
    return request.messages[max(places, default=0) :]


def _starts_any(token: str, names: list[str]) -> bool:
    return any(name.startswith(token) for name in names)
