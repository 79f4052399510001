"""The one way to a model: the site's upstreams in order, then the local model."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ferry.errors import FerryError, NotFoundError
from ferry.gateway.chat import ChatRequest, Chunk, Completion, Message, Progress
from ferry.gateway.choice import ModelChoice, in_order, names_for, no_such_model
from ferry.gateway.engine.backends import CPU
from ferry.gateway.engine.embedder import Embedder
from ferry.gateway.engine.local import LocalRoute
from ferry.gateway.engine.process import Engine
from ferry.gateway.faults import (
    BusyError,
    ModelError,
    NoModelAllowedError,
    PromptTooLongError,
    RejectedError,
    UnavailableError,
)
from ferry.gateway.metering import Meter
from ferry.gateway.route import Route
from ferry.gateway.upstreams.upstream import UpstreamRoute
from ferry.gateway.wire import Json
from ferry.i18n import sentences, t
from ferry.settings.checks import CheckResult
from ferry.settings.gateway import DEFAULT_MODEL, Model, Weights
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.shards import shards_of

log = logging.getLogger(__name__)

# Where no other model can answer, a Retry-After up to this many seconds is waited out.
PATIENCE = 20
_ROUNDS = 3
_NOT_REHEARSED = t("not rehearsed: it needs the site")
_NO_MODEL = Model(context=8192)
_ANYONES = ModelChoice()
_UNCOUNTED = Meter()


class Gateway:
    def __init__(self, layout: Layout, settings: Settings, meter: Meter = _UNCOUNTED) -> None:
        self._layout, self._meter = layout, meter
        embedding = _weights(layout, settings.embedding, "embedding")
        self._embedder = Embedder(layout, embedding) if embedding else None

        self._upstreams: list[UpstreamRoute] = []
        self._loaded: LocalRoute | None = None  # It stays in memory when the settings no longer want it.
        self._background: set[asyncio.Task[None]] = set()
        self._configure(settings, keep=False)

    async def start(self) -> None:
        """Returns at once: the models load behind it, and what needs one waits."""
        if self._embedder:
            self._embedder.start()
        self._start(but=[])

    def apply(self, settings: Settings, *, new_trust: bool) -> None:
        """A request that is under way ends on the upstream that it began with."""
        upstreams, loaded = self._upstreams, self._loaded
        self._configure(settings, keep=not new_trust)
        self._start(but=[*upstreams, loaded])
        for upstream in upstreams:
            if upstream not in self._upstreams:
                self._in_background(upstream.retire())

    def _configure(self, settings: Settings, *, keep: bool) -> None:
        """With `keep`, an upstream whose table is the same stays as it is."""
        earlier, self._upstreams, limit = list(self._upstreams), [], settings.gateway.queue
        for table in settings.upstreams:
            route = next((each for each in earlier if keep and each.settings == table), None)
            route = route or UpstreamRoute(table, limit, settings.secrets.mask)
            if before := route if route in earlier else next((each for each in earlier if each.key == route.key), None):
                earlier.remove(before)
                route.take_over_from(before)
            self._upstreams.append(route)
        self._unset = [reason for owner, reason in settings.unset.items() if owner.startswith("upstreams.")]
        wanted = settings.gateway.local_fallback or not (settings.upstreams or self._unset)
        if wanted and not self._loaded and (chat := _weights(self._layout, settings.model, "chat")):
            model = settings.model or _NO_MODEL
            self._loaded = LocalRoute(self._layout, chat, model, settings.engine, limit)
        self._local = self._loaded if wanted else None
        self._temperature = settings.agent.temperature
        for each in filter(None, (*self._upstreams, self._loaded)):
            each.meter, each.queue.limit = self._meter, limit

    def _start(self, but: Sequence[Route | None]) -> None:
        if self._loaded and self._loaded not in but:
            self._loaded.start()
        for upstream in self._upstreams:
            if upstream not in but:
                self._in_background(upstream.introduce())

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)

    async def loaded(self) -> None:
        """Waits until each engine is up or has failed."""
        await asyncio.gather(*(engine.wait() for engine in self._engines()), return_exceptions=True)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        await asyncio.gather(*(each.close() for each in self._upstreams), *(each.close() for each in self._engines()))

    @property
    def can_chat(self) -> bool:
        return bool(self._upstreams or self._local)

    @property
    def has_local_model(self) -> bool:
        return self._local is not None

    @property
    def local_model_is_busy(self) -> bool:
        return self._local is not None and bool(self._local.queue.running)

    @property
    def can_embed(self) -> bool:
        return self._embedder is not None

    @property
    def ready(self) -> bool:
        """Whether a question would find its model loaded. The state of an upstream is the site's affair."""
        return bool(self._upstreams) or self._local is None or self._local.engine.state == "ready"

    def status(self) -> Json:
        return {
            "model": self._local and self._local.status(),
            "embedding": self._embedder and self._embedder.status(),
            "upstreams": [upstream.status() for upstream in self._upstreams],
            "cpu_variant": next(filter(None, (engine.cpu_variant for engine in self._engines())), None),
        }

    def contacts(self, since: float) -> dict[str, Callable[[], Coroutine[None, None, None]]]:
        """A way to try each upstream that has not been heard from `since` then."""
        return {each.key: each.contact for each in self._upstreams if (each.last_contact or 0) < since}

    async def checks(self, *, local_only: bool = False) -> list[CheckResult]:
        results = [await self._check_local(self._local)] if self._local else []
        results += self._local.backends.checks(local_only=local_only) if self._local else []
        results += [await _check_embedder(self._embedder)] if self._embedder else []
        if local_only:
            return results + [
                CheckResult(name=f"upstream {each.model}", status="skipped", detail=_NOT_REHEARSED, local=False)
                for each in self._upstreams
            ]
        return results + await asyncio.gather(*(upstream.check(self._temperature) for upstream in self._upstreams))

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """A text that is too long stands for its beginning."""
        return (await self.require_embedder().embed(texts, truncate=True))[0]

    def require_embedder(self) -> Embedder:
        if self._embedder is None:
            raise NotFoundError(
                t("This bundle has no embedding model. Add [embedding] to bundle.toml and build again.")
            )
        return self._embedder

    async def warm(self, request: ChatRequest) -> None:
        """Have the local model read this start of many conversations ahead of time, and keep it across restarts."""
        if self._local and not self._upstreams:
            try:
                await self._local.warm(request)
            except (FerryError, OSError) as error:
                log.warning("The prompt could not be read ahead: %s", error)

    def names(self, choice: ModelChoice) -> list[str]:
        """Those that this caller may choose."""
        return [DEFAULT_MODEL, *names_for(self._upstreams, choice)]

    def require_known(self, choice: ModelChoice) -> None:
        if choice.name not in (names := self.names(choice)):
            raise no_such_model(choice.name, names)

    def require_room(self, user: str, choice: ModelChoice) -> None:
        """Raises: BusyError or TokensUsedUpError, if a request of this user's would be turned away now."""
        self._meter.admit(user)
        for route in self.routes(choice)[:1]:
            route.queue.displaced_by(user)

    async def chat(self, request: ChatRequest, choice: ModelChoice = _ANYONES) -> AsyncGenerator[Chunk, None]:
        """Ends with a Completion. Closing it early stops the generation.

        Raises: BusyError, PromptTooLongError, ModelError.
        """
        failures: dict[Route, str] = {}
        for rounds_left in reversed(range(_ROUNDS)):
            for route in (routes := self.routes(choice)):
                if isinstance(route, UpstreamRoute) and route.not_before > time.monotonic():
                    failures[route] = route.error
                    continue
                spoke = False
                try:
                    async with aclosing(self._ask(route, request, choice)) as chunks:
                        async for chunk in chunks:
                            spoke |= not isinstance(chunk, Progress)
                            yield chunk
                    return
                except UnavailableError as error:
                    if spoke:
                        raise
                    failures[route] = str(error)
            named = [each.not_before for each in routes if isinstance(each, UpstreamRoute) and each.not_before]
            if not named:
                break
            pause = max(min(named) - time.monotonic(), 0)
            if pause > PATIENCE or not rounds_left:
                raise BusyError(sentences(*failures.values()), pause)
            yield Progress("queued", position=1)
            await asyncio.sleep(pause)
        raise self.none_answered(failures.values())

    def ask(self, route: Route, request: ChatRequest, choice: ModelChoice) -> AsyncGenerator[Chunk, None]:
        """As `chat`, for a caller that keeps to one model, and that itself tries again or calls `give_up`."""
        if isinstance(route, UpstreamRoute) and (pause := route.not_before - time.monotonic()) > 0:
            raise UnavailableError(route.error, pause)
        return self._ask(route, request, choice, rest=False)

    def give_up(self, route: Route, error: UnavailableError) -> None:
        if isinstance(route, UpstreamRoute):
            route.failed(error)

    def none_answered(self, failures: Iterable[str] = ()) -> UnavailableError:
        if reasons := sentences(*self._unset, *failures):
            return UnavailableError(reasons)
        if self._upstreams:
            return NoModelAllowedError(t("Every model is limited to groups that you are not in. Ask an admin."))
        return UnavailableError(
            t("There is no model. Name the site's gateway under [[upstreams]] in site.toml, and run `ferry reload`.")
        )

    async def _ask(
        self, route: Route, request: ChatRequest, choice: ModelChoice = _ANYONES, *, rest: bool = True
    ) -> AsyncGenerator[Chunk, None]:
        upstream = route if isinstance(route, UpstreamRoute) else None
        if isinstance(route, LocalRoute):
            if route.engine.state == "loading":
                yield Progress("loading")
            await route.wait()
        try:
            async with aclosing(route.chat(request)) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Completion):
                        earlier = takewhile(lambda each: each is not route, in_order(self._upstreams, choice))
                        passed = [t("Passed over: {error}", error=each.error) for each in earlier if each.error]
                        chunk = replace(chunk, notes=(*self._unset, *passed, *chunk.notes))
                        if upstream:
                            upstream.answered()
                    elif not isinstance(chunk, Progress):
                        chunk = replace(chunk, model=route.model)
                    yield chunk
        except ModelError as error:
            # A rejection is the request's own fault, and may quote it.
            if upstream and not isinstance(error, RejectedError):
                upstream.failed(error, rest=rest)
            raise

    def routes(self, choice: ModelChoice = _ANYONES) -> list[Route]:
        """In the order of trying. A resting upstream is the last resort, and a named model has no stand-in."""
        upstreams = in_order(self._upstreams, choice)
        local = [self._local] if self._local and choice.name == DEFAULT_MODEL else []
        working: list[Route] = [*(each for each in upstreams if not each.resting), *local]
        working.sort(key=lambda route: choice.pictures and not route.vision)
        return [*working, *(each for each in upstreams if each.resting)]

    def _engines(self) -> list[Engine]:
        return [model.engine for model in (self._loaded, self._embedder) if model]

    async def _check_local(self, local: LocalRoute) -> CheckResult:
        try:
            async with aclosing(self._ask(local, ChatRequest((Message("user", "Hi"),), max_tokens=1))) as chunks:
                async for _ in chunks:
                    pass
        except BusyError:
            pass
        except (ModelError, PromptTooLongError) as error:
            return CheckResult(name="model", status="failed", detail=str(error))
        facts = {name: local.status()[name] for name in ("model", "cpu_variant", "tool_calls")}
        detail = t("{model} on the CPU variant {cpu_variant}, with {tool_calls} tool calls", **facts)
        if local.backends.in_use is not CPU:
            detail = t("{model} on the GPU, with {tool_calls} tool calls", **facts)
        return CheckResult(name="model", status="ok", detail=detail)


async def _check_embedder(embedder: Embedder) -> CheckResult:
    try:
        vectors, _ = await embedder.embed(["ferry 渡轮"], truncate=True)
    except ModelError as error:
        return CheckResult(name="embedding", status="failed", detail=str(error))
    return CheckResult(
        name="embedding",
        status="ok",
        detail=t("{embedder}, {count} dimensions", embedder=embedder.name, count=len(vectors[0])),
    )


def _weights(layout: Layout, settings: Weights | None, role: str) -> Path | None:
    if settings and settings.path:
        return shards_of(Path(settings.path))[0]
    return min(layout.content.glob(f"models/{role}*.gguf"), default=None) if settings else None
