"""One model behind the gateway: its queue, its way of calling tools, and asking again until a reply is sound."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import replace
from functools import partial

from ferry.gateway.calls.judging import CUT_OFF, FaultyReplyError, judge, unfenced
from ferry.gateway.calls.splitter import Splitter
from ferry.gateway.chat import ChatRequest, Chunk, Completion, Message, Progress, Reasoning, Text, Usage
from ferry.gateway.faults import ModelError, PromptTooLongError
from ferry.gateway.metering import Meter, metered
from ferry.gateway.profiles import Profile, profile_for
from ferry.gateway.prompt import control_pattern, prepared
from ferry.gateway.queue import FairQueue
from ferry.gateway.thoughts import RecentThoughts
from ferry.gateway.tokens import estimate_request, estimate_tokens
from ferry.gateway.wire import Ending, Json, Pieces, Wire, require_few_and_short
from ferry.i18n import for_admins, sentences, t
from ferry.settings.gateway import Model, Upstream
from ferry.turns import in_thread

ATTEMPTS = 3
_IMAGE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{2000,}")
_MINDS_A_SCHEMA = re.compile(r"schema|grammar|pattern|parameters|\$ref|(any|one|all)Of", re.IGNORECASE)
_QUOTED = 1500  # Characters of a faulty reply that the model is shown again.
_PIECE = 16_000  # Characters that are sorted before anything else gets the event loop.
# So many times the context does not fit, however wrong the estimate is and however much a dialect leaves out.
_HOPELESS = 8


class Route(ABC):
    key = "local"  # The same after a restart, so that a task keeps its model.
    pool: str | None = None  # The name that it is chosen by, and shares its load under.
    # Whether its server may be sent any schema. The engine makes a grammar of each.
    takes_whole_schemas = False
    meter = Meter()

    def __init__(self, name: str, model: str, settings: Model | Upstream, queue: FairQueue, *, vision: bool) -> None:
        self.name, self.model, self.context, self.vision = name, model, settings.context, vision
        self.queue = queue
        self.guided = False
        self.known_as: tuple[str, ...] = (model,)
        self.control = control_pattern()
        self.starts_thinking = False  # Whether its template opens the thought. Only a probe's reply decides that.
        self._thoughts = RecentThoughts()
        self._chosen, self._native = settings.profile, settings.tool_calls == "native"

    @abstractmethod
    def opened(self, request: ChatRequest) -> AbstractAsyncContextManager[Wire]:
        """What takes this request, tools included. Entered once the queue has admitted it."""

    @property
    def profile(self) -> Profile:
        return profile_for(self.context, self.known_as, self._chosen, vision=self.vision, native=self._native)

    @property
    @abstractmethod
    def resting(self) -> bool:
        """Whether it is known to be down."""

    async def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    def take_over_from(self, earlier: "Route") -> None:
        """The same model under new settings. One queue holds both, so that together they keep to its concurrency."""
        earlier.queue.resize(self.queue.capacity)
        self.queue, self._thoughts = earlier.queue, earlier._thoughts

    def saw_stray_close(self) -> None:  # noqa: B027 - the engine sets thoughts apart itself
        """A reply ended a thought that it had not begun, or mentioned the tag."""

    def calls_status(self) -> Json:
        return {"dialect": self.profile.dialect if self.guided else None, "profile": self.profile.name}

    def queue_status(self) -> Json:
        return {"running": len(self.queue.running), "waiting": len(self.queue.waiting)}

    async def chat(self, request: ChatRequest, *, probe: bool = False) -> AsyncGenerator[Chunk, None]:
        self.meter.admit(request.user)
        with self.queue.join(request.user) as ticket:
            waited = bool(ticket.position)
            while ticket.position or ticket.refusal:
                yield Progress("queued", position=ticket.position)
                await ticket.moved()
            if waited:
                self.meter.admit(request.user)
            async with aclosing(self._with_schemas(request, probe)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Completion):
                        completion = chunk
                    else:
                        yield chunk
        self._thoughts.keep(request, completion)
        # The caller may run tools before it reads on, and should not hold the model's slot meanwhile.
        yield completion

    async def _with_schemas(self, request: ChatRequest, probe: bool) -> AsyncGenerator[Chunk, None]:
        """Whole where the profile wants them so, and simplified once they are refused or leave no room."""
        whole, spoke = self.takes_whole_schemas and self.profile.whole_schemas, False
        outgoing = await in_thread(request.user, lambda: self._prepared(request, whole))
        while True:
            try:
                async with (
                    self.opened(outgoing) as wire,
                    aclosing(self._answer(partial(wire.stream, probe=probe), request, outgoing)) as chunks,
                ):
                    async for chunk in chunks:
                        spoke = True
                        yield chunk
                return
            except (ModelError, PromptTooLongError) as error:
                # A caller that has sized its prompt also shortens it.
                too_long = isinstance(error, PromptTooLongError)
                if spoke or not (request.size is None if too_long else _MINDS_A_SCHEMA.search(str(error))):
                    raise
                refused, outgoing = outgoing, await in_thread(request.user, lambda: self._prepared(request, False))
                if outgoing.tools == refused.tools:
                    raise

    def _prepared(self, request: ChatRequest, whole_schemas: bool) -> ChatRequest:
        """Raises: PromptTooLongError, so that the later steps' work is bounded by the context."""
        request = self._thoughts.restored(request)
        outgoing = prepared(request, self.control, vision=self.vision, whole_schemas=whole_schemas)
        if (size := estimate_request(outgoing)) >= _HOPELESS * self.context:
            raise self._too_long(size)
        return outgoing

    def _too_long(self, size: int) -> PromptTooLongError:
        return PromptTooLongError(
            sentences(
                t(
                    "The prompt has about {size} tokens, and the context of {model} holds {context}. Send less.",
                    size=size,
                    model=self.model,
                    context=self.context,
                ),
                for_admins("If the model allows more, raise its context in the settings."),
            )
        )

    async def _answer(
        self, send: Callable[[ChatRequest], Pieces], request: ChatRequest, outgoing: ChatRequest
    ) -> AsyncGenerator[Chunk, None]:
        # What is yet to be judged as a whole cannot be taken back once it has been shown.
        buffered = request.response_schema is not None or request.tool_choice == "required"
        done = Completion("", (), self.model)
        shown: list[Chunk]
        for attempt in range(1, ATTEMPTS + 1):
            reply = Splitter(watch_calls=bool(request.tools), starts_thinking=self.starts_thinking)
            async with aclosing(_bounded(metered(send, outgoing, self.model, self.meter))) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Ending):
                        ending = piece
                        shown = list(reply.finish(cut_off=piece.cut_off))
                    else:
                        shown = [piece] if isinstance(piece, Progress) else list(reply.feed(piece))
                    for chunk in shown:
                        if not (buffered and isinstance(chunk, Text)):
                            yield chunk
            if reply.stray_close:
                self.saw_stray_close()
            done = _tallied(done, reply, ending, "" if buffered else reply.text)
            if ending.filtered:
                yield replace(done, finish="content_filter")
                return
            try:
                verdict = await judge(
                    request, reply, ending, guided=self.guided, calls_in_text=self.profile.calls_in_text
                )
            except FaultyReplyError as fault:
                done = replace(done, notes=(*done.notes, t("{model} was told: {fault}", model=self.model, fault=fault)))
                if attempt < ATTEMPTS:
                    outgoing = self._told(outgoing, reply, ending, str(fault))
                    continue
                if request.strict_calls and ending.cut_off:
                    yield replace(done, finish="length")
                    return
                raise ModelError(
                    t(
                        "{name} gave no usable reply in {attempts} tries. The last: {fault}",
                        name=self.name,
                        attempts=ATTEMPTS,
                        fault=fault,
                    )
                ) from None
            rest = unfenced(reply.text + verdict.rest) if buffered else verdict.rest
            if rest:
                yield Text(rest)
            found = (t("The call arrived as text."),) if verdict.recovered and not self.guided else ()
            done = replace(done, text=done.text + rest, calls=verdict.calls, notes=done.notes + found)
            yield replace(done, finish="tool_calls" if done.calls else "length" if ending.cut_off else "stop")
            return

    def _told(self, outgoing: ChatRequest, reply: Splitter, ending: Ending, fault: str) -> ChatRequest:
        """The faulty call goes back as words: a server that parses the history would choke on its arguments."""
        attempts = [f"{call.name}({call.arguments})" for call in ending.calls]
        said = "\n".join([reply.text + reply.held, *attempts]).strip()
        turns = Message("assistant", said[: 200 if fault == CUT_OFF else _QUOTED] or "…"), Message("user", fault)
        added = prepared(ChatRequest(turns), self.control, vision=False).messages
        # Asking for a call is what holds a guided reply to the schemas.
        constrain = self.guided and outgoing.tools and outgoing.response_schema is None
        choice = "required" if constrain and outgoing.tool_choice == "auto" else outgoing.tool_choice
        return replace(outgoing, messages=outgoing.messages + added, tool_choice=choice)


async def _bounded(pieces: Pieces) -> Pieces:
    """The same reply in short pieces. Raises: ModelError once it is too long."""
    size = 0
    async with aclosing(pieces):
        async for piece in pieces:
            if not isinstance(piece, Text | Reasoning):
                yield piece
                continue
            size += len(piece.text)
            require_few_and_short(0, size)
            for start in range(0, len(piece.text), _PIECE):
                if start:
                    await asyncio.sleep(0)
                yield type(piece)(piece.text[start : start + _PIECE])


def without_images(sent: str) -> str:
    return _IMAGE.sub("(an image)", sent)


def _tallied(done: Completion, reply: Splitter, ending: Ending, shown: str) -> Completion:
    before, now = done.usage, ending.usage
    return replace(
        done,
        text=done.text + shown,
        reasoning=done.reasoning + reply.reasoning,
        usage=Usage(before.prompt + now.prompt, before.cached + now.cached, before.completion + now.completion),
        prompt_size=done.prompt_size or now.prompt,
        thought=ending.thought,
        stopped=ending.stopped,
        sent=without_images(ending.sent),
        notes=done.notes + ending.notes,
    )
