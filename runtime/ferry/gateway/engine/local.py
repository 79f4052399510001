"""The bundled model, or a GGUF that the site carried in, on the engine."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from ferry.gateway.chat import ChatRequest, Message
from ferry.gateway.engine.backends import CPU, Backend, Backends
from ferry.gateway.engine.gguf import Header, read_header
from ferry.gateway.engine.prefix_cache import PrefixCache, ends_alike, shared_prefix
from ferry.gateway.engine.process import Engine
from ferry.gateway.engine.recurrent import RecurrentSlots, recurrent_arguments
from ferry.gateway.engine.sizing import MIB, Offload, bytes_of_slot, fit, offload, share_of_host
from ferry.gateway.engine.slots import Slots
from ferry.gateway.faults import ModelError
from ferry.gateway.profiles import Profile
from ferry.gateway.prompt import control_pattern, prepared
from ferry.gateway.queue import FairQueue
from ferry.gateway.route import Route
from ferry.gateway.tokens import estimate_tokens
from ferry.gateway.upstreams.openai_wire import OpenAIWire
from ferry.gateway.wire import Ending, Json, Pieces, Steps, Wire
from ferry.i18n import t
from ferry.settings.gateway import EngineSettings, Model
from ferry.settings.layout import Layout
from ferry.settings.shards import shards_of

_NAME = t("The local model")
_COUNTS_KEPT = 20_000
_COUNTED_AT_ONCE = 100_000  # Characters. The engine answers with every token.
# No n-gram drafting: on two cores, checking four tokens at once is only 1.4 times as fast as writing them.
_ON_CPU = (
    # Flash attention is slower there for the short batches that a warm conversation is made of.
    *("--flash-attn", "off"),
    # Progress, a hang-up and the other users' next tokens all wait for the end of a batch.
    *("--batch-size", "256", "--ubatch-size", "256"),
)
# Where the settings name no context, a GPU with the room gets one of these.
_GPU_CONTEXTS = (16_384, 32_768, 65_536)
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "presence_penalty")


class LocalRoute(Route):
    def __init__(self, layout: Layout, path: Path, settings: Model, engine: EngineSettings, queue: int) -> None:
        bundled = layout.content / "models/projector.gguf"
        # The bundle's projector fits only the bundle's model.
        self._projector = (
            Path(settings.projector_path)
            if settings.projector_path
            else bundled
            if settings.projector and not settings.path
            else None
        )
        waiting = FairQueue(_NAME, 1, queue)
        super().__init__(_NAME, path.stem, settings, waiting, vision=bool(self._projector))
        self.backends = Backends(layout, engine)
        self._wanted_context = settings.context

        self.engine = Engine(layout, "chat", _NAME, self.backends)
        self.threads = 0
        self._path = path

        self._settings = settings
        self._slots: Slots
        self._recurrent = False
        self._parking = 0
        self._cpu_slots = settings.parallel
        self._rules: Message | None = None
        self._warmed: str | None = None
        self._known_start = 0
        self._counts: dict[int, int] = {}

    def start(self) -> None:
        self.engine.start(self._arguments)

    async def wait(self) -> None:
        """Raises: UnavailableError if the model could not be loaded."""
        await self.engine.wait()
        self._take_stock()

    @property
    def profile(self) -> Profile:
        temperature = self._settings.temperature
        return super().profile if temperature is None else replace(super().profile, temperature=temperature)

    @property
    def resting(self) -> bool:
        return self.engine.state == "failed"

    def status(self) -> Json:
        self._take_stock()
        mode = ("guided" if self.guided else "native") if self._known_start else self._settings.tool_calls
        sizes = {"context": self.context, "threads": self.threads, "parallel": self.queue.capacity}
        calls = {"tool_calls": mode} | self.calls_status()
        return (
            {"model": self.model} | self.engine.status() | self.backends.status() | sizes | calls | self.queue_status()
        )

    async def count_tokens(self, text: str) -> int:
        """Exact, while the engine answers."""
        try:
            return await self._counted(text)
        except ModelError:
            return estimate_tokens(text)

    async def _counted(self, text: str) -> int:
        if len(text) > _COUNTED_AT_ONCE:
            starts = range(0, len(text), _COUNTED_AT_ONCE)
            return sum([await self._counted(text[start : start + _COUNTED_AT_ONCE]) for start in starts])
        # The agent counts its whole history at every step.
        key = hash(text)
        if key not in self._counts:
            await self.wait()
            reply = await self.engine.connection.fetch("tokenize", {"content": text, "parse_special": False})
            if len(self._counts) >= _COUNTS_KEPT:
                self._counts.clear()
            self._counts[key] = len(reply["tokens"])
        return self._counts[key]

    async def warm(self, request: ChatRequest) -> None:
        """From now on, the prefix of each prompt with this request's system message is kept."""
        await self.wait()
        request = prepared(request, self.control, vision=False)
        self._rules = request.messages[0]
        prefix = shared_prefix(await self._prompt(request), request)
        # It would take a conversation's slot for nothing.
        if prefix == self._warmed:
            return
        async with self.queue.slot(""), aclosing(self._slots.run("", prefix, prefix)) as reading:
            async for _ in reading:
                pass
        self._warmed = prefix

    @asynccontextmanager
    async def opened(self, request: ChatRequest) -> AsyncIterator[Wire]:
        await self.wait()
        async with self.engine.serving():
            yield self

    async def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        async def steps(slot: Json, read: int) -> Pieces:
            wire = OpenAIWire(self.engine.connection, self.model, slot | {"return_progress": True})
            async with aclosing((self.profile.guided(wire) if self.guided else wire).stream(request)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Ending):
                        piece.usage = replace(piece.usage, cached=max(piece.usage.cached - read, 0))
                    yield piece

        async with aclosing(self._in_slot(request, await self._prompt(request), steps)) as pieces:
            async for piece in pieces:
                yield piece

    def _in_slot(self, request: ChatRequest, prompt: str, steps: Steps) -> Pieces:
        opening = next((message.content for message in request.messages if message.role == "user"), "")
        owner = request.conversation or f"{request.user}:{hash(opening)}"
        prefix = shared_prefix(prompt, request) if self._has_sites_rules(request) else ""
        return self._slots.run(owner, prompt, prefix, steps)

    def _has_sites_rules(self, request: ChatRequest) -> bool:
        """Any other system message is a client's, and has no place on the disk."""
        first, rules = request.messages[0], self._rules
        # Users differ in their skills and folders, and a recurrent model has no use for a prefix that nearly fits.
        if rules and self._recurrent and request.conversation:
            return first.role == "system" and ends_alike(first.content, rules.content)
        return first == rules

    async def _prompt(self, request: ChatRequest) -> str:
        if self.guided:
            request = ChatRequest(self.profile.rendered(request))
        body = OpenAIWire(self.engine.connection, self.model, {}).body(request)
        return str((await self.engine.connection.fetch("apply-template", body))["prompt"])

    def _take_stock(self) -> None:
        """Learn what each newly started engine can do."""
        if self.engine.state != "ready" or self._known_start == self.engine.starts:
            return
        self._known_start, properties = self.engine.starts, self.engine.properties
        # The engine has tried the template with tools and with calls.
        able = all(properties["chat_template_caps"].get(key) for key in ("supports_tools", "supports_tool_calls"))
        mode = self._settings.tool_calls
        self.guided = mode == "guided" or (mode == "auto" and (self.profile.steered or not able))
        self.context = min(self._wanted_context, properties["default_generation_settings"]["n_ctx"])
        self.queue.capacity = properties["total_slots"]
        file = self._path.stat()
        identity = f"{properties['build_info']} {self.model} {file.st_size} {file.st_mtime_ns} {self.queue.capacity}"
        if self.backends.in_use is not CPU:
            identity += f" {self.backends.in_use.name}"  # Flash attention lays the cache out in another way.
        common = self.engine, self.queue.capacity, PrefixCache(self.engine.folder, identity)
        self._slots = RecurrentSlots(*common, self._parking) if self._recurrent else Slots(*common)

    def _arguments(self) -> list[str]:
        header = read_header(self._path)
        context = min(self._settings.context, header.trained_context)
        slot_bytes = bytes_of_slot(header, context)
        weights = self._size_of_files()
        size = fit(share_of_host(), weights, slot_bytes)
        self._recurrent, self._parking = bool(header.state_bytes), size.cache_mib * MIB // max(slot_bytes, 1)
        if on_gpu := self._offload(header, weights, context):
            slots, context = on_gpu.slots, on_gpu.context
        else:
            # The same after a crash, since the kept prefixes fit only the number that they were made with.
            slots = self._cpu_slots = self._cpu_slots or size.slots
        self._wanted_context = context
        self.model, self.threads = header.name, self._settings.threads or size.threads
        self.control = control_pattern(header.control_tokens)
        self.known_as = (header.name, header.size)
        arguments = [
            *("--model", str(self._path), "--ctx-size", str(context * slots), "--parallel", str(slots)),
            *("--threads", str(self.threads), "--reasoning", "auto" if self._settings.reasoning else "off"),
            *("--cache-ram", str(size.cache_mib), "--no-cache-idle-slots"),
            *(_on_gpu(on_gpu, self.backends.in_use) if on_gpu else _ON_CPU),
            *("--slot-save-path", str(self.engine.folder)),
            *(("--mmproj", str(self._projector)) if self._projector else ()),
        ]
        # As the engine's defaults, so that a request's own values win.
        for key in _SAMPLING:
            if (value := getattr(self._settings, key)) is not None:
                arguments += [f"--{key.replace('_', '-')}", str(value)]
        if self._recurrent:
            arguments += recurrent_arguments(header.template, self.engine.folder, reasoning=self._settings.reasoning)
        return arguments

    def _size_of_files(self) -> int:
        files = [*shards_of(self._path), *filter(None, [self._projector])]
        if absent := next((file for file in files if not file.is_file()), None):
            raise ModelError(t("The model needs the file {path}, which is missing. Copy it there.", path=absent))
        return sum(file.stat().st_size for file in files)

    def _offload(self, header: Header, weights: int, context: int) -> Offload | None:
        if not (devices := self.backends.choose().devices):
            return None
        longer = [] if "context" in self._settings.model_fields_set else _GPU_CONTEXTS
        contexts = [context, *(each for each in longer if each <= header.trained_context)]
        planned = offload([each.free for each in devices], weights, header, contexts, self._settings.parallel)
        if not planned.layers:
            self.backends.fall_back(t("The GPU has too little free memory. Stop what else uses it, and restart Ferry."))
            return None
        self.backends.layers = f"{planned.layers}/{header.layers}"
        return planned


def _on_gpu(planned: Offload, backend: Backend) -> list[str]:
    return [
        *("--device", ",".join(each.id for each in backend.devices), "--gpu-layers", str(planned.layers)),
        # The engine turns flash attention on where the device has it, and keeps its own larger batches.
        *("--tensor-split", ",".join(map(str, planned.shares)), "--flash-attn", "auto"),
    ]
