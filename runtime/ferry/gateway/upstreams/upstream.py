"""One of the site's own gateways: finding out how it calls tools, and resting it while it fails."""

import asyncio
import hashlib
import logging
import re
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import httpx

from ferry.errors import FerryError
from ferry.gateway.chat import ChatRequest, Chunk, Completion, Text
from ferry.gateway.connection import Connection
from ferry.gateway.faults import ModelError, PromptTooLongError, RejectedError, UnavailableError
from ferry.gateway.metering import metered
from ferry.gateway.queue import FairQueue
from ferry.gateway.route import Route
from ferry.gateway.tokens import estimate_request
from ferry.gateway.upstreams import probing
from ferry.gateway.upstreams.anthropic_wire import VERSION_HEADER, AnthropicWire
from ferry.gateway.upstreams.openai_wire import OpenAIWire
from ferry.gateway.wire import Ending, Json, Wire
from ferry.i18n import for_admins, sentences, t
from ferry.settings.checks import CheckResult
from ferry.settings.gateway import Upstream
from ferry.trust import trusting
from ferry.turns import in_thread

log = logging.getLogger(__name__)

FIRST_REST, _LONGEST_REST = 5.0, 120.0
_CONNECT_SECONDS = 10
_RETIRING_SECONDS = 120

_NO_CHANNEL = re.compile("无可用渠道|no available channel", re.IGNORECASE)


def split_url(url: str) -> tuple[httpx.URL, str]:
    """The server's root, and the API's version with its slash. Only an address that may lack one is given `v1`."""
    address = httpx.URL(url)
    path = re.sub(r"(/chat/completions|/messages)?/*$", "", address.path, count=1)
    whole = path != address.path.rstrip("/") or "/deployments/" in path
    versioned = re.fullmatch(r"(.*?)/(v\d\w*(?:/.*)?)", path)
    root, version = (versioned[1], f"{versioned[2]}/") if versioned else (path, "" if whole else "v1/")
    return address.copy_with(path=f"{root}/", query=None), version


def _trusted_authorities() -> ssl.SSLContext:
    """`ferry serve` points SSL_CERT_FILE at the host's store joined with `ca/`."""
    return trusting()


class UpstreamRoute(Route):
    takes_whole_schemas = True

    def __init__(self, settings: Upstream, queue: int, mask: Callable[[str], str]) -> None:
        root, self._version = split_url(settings.url)
        self.url = mask(f"{root.copy_with(userinfo=b'')}{self._version}".rstrip("/"))
        name = t("The upstream {model} at {url}", model=settings.model, url=self.url)
        waiting = FairQueue(name, settings.concurrency, queue)
        super().__init__(name, settings.model, settings, waiting, vision=settings.vision)
        self.key = hashlib.sha256(name.encode()).hexdigest()[:12]
        self.guided = settings.tool_calls == "guided"
        self.pool, self.groups = settings.name, settings.groups
        self.error = ""
        self.last_contact: float | None = None  # When it last answered or failed, which is what `error` tells of.
        self.not_before = 0.0  # The moment that its Retry-After named, if it sent one.
        self.settings = settings
        self._in_use = 0

        self._found = False
        self._finding = asyncio.Lock()
        self._rest: asyncio.Task[None] | None = None
        self._thought_probe: asyncio.Task[None] | None = None
        self._has_answered = False
        self._cut_to = 0  # How little it read of the last prompt that it cut.

        anthropic, key = settings.api == "anthropic", settings.api_key
        headers = httpx.Headers(VERSION_HEADER if anthropic else {})
        if key:
            headers.update({"x-api-key": key} if anthropic else {"Authorization": f"Bearer {key}"})
        headers.update(settings.headers)
        client = httpx.AsyncClient(
            base_url=root,
            params=httpx.URL(settings.url).params,
            headers=headers,
            verify=_trusted_authorities(),
            proxy=settings.proxy,
            trust_env=False,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
        )
        self._connection = Connection(
            name, client, settings.timeout, lambda text: mask(text).replace(key, "[key]") if key[5:] else mask(text)
        )
        arguments = (self._connection, settings.model, settings.extra_body, self._version)
        self._wire: Wire = AnthropicWire(*arguments, self.context) if anthropic else OpenAIWire(*arguments)
        self._caller: Wire = self._wire

    @property
    def resting(self) -> bool:
        return self._rest is not None

    async def close(self) -> None:
        for task in filter(None, [self._rest, self._thought_probe]):
            task.cancel()
            await asyncio.wait([task])
        await self._connection.close()

    async def retire(self) -> None:
        """Close it once no request needs it. A task may be about to send one."""
        try:
            while True:
                await asyncio.sleep(_RETIRING_SECONDS)
                if not self._in_use and (self.last_contact or 0) < time.time() - _RETIRING_SECONDS:
                    return
        finally:
            await self.close()

    def status(self) -> Json:
        mode = ("guided" if self.guided else "native") if self._found else self.settings.tool_calls
        state = "resting" if self.resting else "failed" if self.error else "ready"
        facts: Json = {"model": self.model, "url": self.url, "api": self.settings.api, "context": self.context}
        facts |= {"name": self.pool, "groups": list(self.groups), "vision": self.vision}
        calls = {"tool_calls": mode} | self.calls_status()
        health = {"state": state, "error": self.error, "last_contact": self.last_contact}
        return facts | health | calls | self.queue_status()

    async def contact(self) -> None:
        """Ask it for one token, unless it is at work or has asked to be left alone. A failure does not rest it."""
        if not self.queue.running and self.not_before <= time.monotonic():
            try:
                await self._probe(probing.PING)
            except FerryError as error:
                self.failed(error, rest=False)
            else:
                self.answered()

    async def check(self, temperature: float | None) -> CheckResult:
        """`temperature` is the site's own for tasks."""
        name = f"upstream {self.model}"
        try:
            await self._probe(probing.PING)
            await self._find_mode()
            doubt = await self._try_a_task(self.profile.temperature if temperature is None else temperature)
            await self._try_a_long_prompt()
        except FerryError as error:
            self.failed(error)
            unlisted = "model name" in str(error) and "It has" not in str(error)
            served = _listed(await self._served_models()) if unlisted else ""
            return CheckResult(name=name, status="failed", detail=sentences(str(error), served), local=False)
        self.answered()
        detail = doubt or t(
            "{url} answers, with {tool_calls} tool calls", url=self.url, tool_calls=self.status()["tool_calls"]
        )
        return CheckResult(name=name, status="failed" if doubt else "ok", detail=detail, local=False)

    async def introduce(self) -> None:
        try:
            await self._find_mode()
        except FerryError as error:
            self.failed(error)

    async def chat(self, request: ChatRequest, *, probe: bool = False) -> AsyncGenerator[Chunk, None]:
        self._in_use += 1
        try:
            async with self._minding_the_name(), aclosing(super().chat(request, probe=probe)) as chunks:
                async for chunk in chunks:
                    yield await self._with_warning(request, chunk) if isinstance(chunk, Completion) else chunk
        finally:
            self._in_use -= 1

    async def _with_warning(self, request: ChatRequest, done: Completion) -> Completion:
        if not await self._was_cut(request, done.prompt_size):
            return done
        self._cut_to = done.prompt_size
        warning = t("The model's server dropped part of the prompt, so the model did not see everything.")
        return replace(done, warning=sentences(warning, for_admins("`ferry doctor` says how to mend that.")))

    def saw_stray_close(self) -> None:
        async def ask() -> None:
            with suppress(FerryError):
                await self._probe(probing.THOUGHT)

        self._thought_probe = self._thought_probe or asyncio.create_task(ask())

    def failed(self, error: FerryError, *, rest: bool = True) -> None:
        """Without `rest` it keeps its place, unless it has asked to be left alone for a while."""
        if str(error) != self.error:
            log.warning("%s", error)
        self.error, self.last_contact = str(error), time.time()
        if isinstance(error, UnavailableError) and (rest or error.retry_after is not None):
            self.not_before = 0 if error.retry_after is None else time.monotonic() + error.retry_after
            self._rest = self._rest or asyncio.create_task(self._recover(error.retry_after))

    def answered(self) -> None:
        if self._rest:
            self._rest.cancel()
        self._rest, self.error, self.not_before, self._has_answered = None, "", 0.0, True
        self.last_contact = time.time()

    @asynccontextmanager
    async def opened(self, request: ChatRequest) -> AsyncIterator[Wire]:
        # Some servers drop the start of a long prompt without a word, and the rules with it.
        if (size := await in_thread(request.user, lambda: estimate_request(request))) >= self.context:
            raise self._too_long(size)
        if request.tools or any(message.calls for message in request.messages):
            await self._find_mode()
            yield self._caller
        else:
            yield self._wire

    async def _recover(self, retry_after: float | None) -> None:
        pause = FIRST_REST if retry_after is None else retry_after
        while True:
            await asyncio.sleep(max(pause, self.not_before - time.monotonic()))
            try:
                await self._probe(probing.PING)
                self.error = ""
            except UnavailableError as error:
                self.failed(error)
                pause = min(max(pause * 2, FIRST_REST), _LONGEST_REST)
                continue
            except FerryError as error:
                # Back in line, where every caller is told: resting would hide a wrong key.
                self.failed(error)
            self._rest, self.not_before = None, 0.0
            return

    async def _find_mode(self) -> None:
        async with self._finding:
            if not self._found and await self._needs_guiding():
                file = str((await self._llama_properties()).get("model_path", "")).rpartition("/")[2]
                self.known_as, self.guided = (self.model, file), True
                self._caller = self.profile.guided(self._wire)
            self._found = True

    async def _needs_guiding(self) -> bool:
        mode = self.settings.tool_calls
        return mode == "guided" or self.profile.steered or (mode == "auto" and not await self._calls_natively())

    async def _calls_natively(self) -> bool:
        try:
            ending = await self._probe(probing.CALL)
        except (RejectedError, UnavailableError) as error:
            if isinstance(error, UnavailableError) and not re.search("tool|function", str(error), re.IGNORECASE):
                raise
            # It was the tools that it minded only if it takes a request without them.
            await self._probe(probing.PING)
            return False
        return any(call.name == probing.CALL.tools[0].name for call in ending.calls)

    async def _try_a_task(self, temperature: float | None) -> str:
        """Through a call and its result. Returns what is wrong, where the server gave no error."""
        # A steered model uses none of the server's tool calling, and learns of its tools in the system message.
        if self.profile.steered:
            return await self._try_a_system_message()
        request = probing.as_a_task(temperature)
        if not (said := await self._whole_reply(request)).calls:
            said = await self._whole_reply(replace(request, tool_choice="required"))
        last = await self._whole_reply(probing.with_results(request, said))
        if last.stopped or not (last.text.strip() or last.calls):
            return t(
                "{name} gave no answer after a call's result. {stopped}",
                name=self.name,
                stopped=last.stopped or t("Check its chat template."),
            )
        return ""

    async def _try_a_system_message(self) -> str:
        """By its counts, since a small model may not heed what it reads. The second shows that they are real."""
        if (await self._probe(probing.with_preamble("system"))).usage.prompt >= probing.PREAMBLE_WORDS:
            return ""
        if (await self._probe(probing.with_preamble("user"))).usage.prompt < probing.PREAMBLE_WORDS:
            return ""
        return t(
            "{name} drops the system message, so the model is never told of its tools. Give it the model's chat "
            "template (for Ollama: TEMPLATE in the Modelfile).",
            name=self.name,
        )

    async def _whole_reply(self, request: ChatRequest) -> Completion:
        async with aclosing(self.chat(request, probe=True)) as chunks:
            return [chunk async for chunk in chunks if isinstance(chunk, Completion)][0]  # noqa: RUF015

    async def _try_a_long_prompt(self) -> None:
        """Raises: ModelError where the server reads less than `context` says."""
        if self.context > probing.LONG_WORDS * 3 // 2 and not await self._llama_properties():
            request = probing.long_prompt()
            try:
                counted = (await self._probe(request)).usage.prompt
            except PromptTooLongError as error:
                raise ModelError(
                    t(
                        "{name} has a smaller context than {context:,}: {reason}",
                        name=self.name,
                        context=self.context,
                        reason=error.reason,
                    )
                ) from None
            if probing.was_cut(request, counted):
                self._cut_to = counted
            elif self._cut_to < counted:
                self._cut_to = 0
        if self._cut_to:
            raise ModelError(
                t(
                    "{name} read only {cut_to:,} tokens of a longer prompt, and dropped the rest. Give it a context of "
                    "{context:,} (for Ollama: OLLAMA_CONTEXT_LENGTH), or lower context and run `ferry reload`.",
                    name=self.name,
                    cut_to=self._cut_to,
                    context=self.context,
                )
            )

    async def _was_cut(self, request: ChatRequest, counted: int) -> bool:
        if counted >= sum(len(message.content) for message in request.messages) // 2:
            return False
        return await in_thread(request.user, lambda: probing.was_cut(request, counted))

    async def _probe(self, request: ChatRequest) -> Ending:
        reply = metered(partial(self._wire.stream, probe=True), request, self.model, self.meter)
        async with self._minding_the_name(), aclosing(reply) as pieces:
            said = [piece async for piece in pieces]
        self.last_contact = time.time()
        # No probe asks about the tag, so here it is never a mention.
        text = "".join(piece.text for piece in said if isinstance(piece, Text))
        self.starts_thinking |= "</think>" in text and "<think>" not in text
        return next(piece for piece in said if isinstance(piece, Ending))

    @asynccontextmanager
    async def _minding_the_name(self) -> AsyncIterator[None]:
        """one-api answers a wrong name as it does an outage. Only its list of models tells them apart."""
        try:
            yield
        except UnavailableError as error:
            if not self._has_answered and (self.model in error.reason or _NO_CHANNEL.search(error.reason)):
                served = await self._served_models()
                if served and self.model not in served:
                    wrong = t(
                        "{name} does not know that model name: {reason} Check model.",
                        name=self.name,
                        reason=error.reason,
                    )
                    raise ModelError(sentences(wrong, _listed(served))) from None
            raise

    async def _llama_properties(self) -> Json:
        """Empty unless it is a `llama-server`."""
        with suppress(ModelError):
            return await self._connection.fetch("props")
        return {}

    async def _served_models(self) -> list[str]:
        with suppress(ModelError, PromptTooLongError, KeyError, TypeError):
            return [str(model["id"]) for model in (await self._connection.fetch(f"{self._version}models"))["data"]]
        return []


def _listed(models: list[str]) -> str:
    return t("It has: {names}.", names=", ".join(models[:20])) if models else ""
