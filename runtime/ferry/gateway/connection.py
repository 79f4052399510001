"""HTTP to one model server, with each way of failing told apart and worded for the operator."""

import asyncio
import json
import math
import re
import socket
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from ferry.gateway.faults import ModelError, PromptTooLongError, RejectedError, UnavailableError
from ferry.gateway.wire import Json
from ferry.i18n import changed, sentences, t
from ferry.json_limits import JsonLimitError, require_within_limits, without_half_pairs

# Lets the other side's logs tell Ferry's own questions from a user's.
PROBE_HEADER = {"X-Ferry-Probe": "1"}
# One read of a compressed reply can unpack to a thousand times its size.
_UNCOMPRESSED = {"Accept-Encoding": "identity"}
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|too large to process"
    r"|max(imum)?[ _]model[ _]len|input( ids)? length|exceed\w* (the )?model token limit"
    r"|(长度|上下文).{0,12}(超|过长)|超[出过].{0,12}(长度|上下文)",
    re.IGNORECASE,
)
_NO_SUCH_MODEL = re.compile(
    r"model\b.{0,80}(not found|not exist|not_found)|(unknown|invalid|no such) model|^model: ", re.IGNORECASE
)
_USUAL_RETRY_AFTER, _LONGEST_RETRY_AFTER = 2, 3600
# Of one event or unstreamed answer, and of a whole stream, in which each token comes with some 250 bytes around it.
EVENT_MB, STREAM_MB = 16, 128
_MASKED = 20_000  # Characters of an error that are masked, of which only the first few are shown.
_FIRST_HALF = re.compile(rb'\\ud[89ab]..(?<!\\\\ud...)(?=")', re.IGNORECASE)
_SECOND_HALF = re.compile(rb'"(?=\\ud[c-f])', re.IGNORECASE)
_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)


class Connection:
    def __init__(
        self, name: str, client: httpx.AsyncClient, silence: float | None, mask: Callable[[str], str] = str
    ) -> None:
        self.name = name
        self._client = client
        self._silence = silence
        self._mask = mask

    async def close(self) -> None:
        await self._client.aclose()

    async def fetch(self, path: str, body: Json | None = None) -> Json:
        """GET, or POST where there is a body."""
        async with aclosing(self.events(path, body)) as events:
            return ([event async for event in events] or [{}])[0]

    async def events(self, path: str, body: Json | None, *, probe: bool = False) -> AsyncGenerator[Json, None]:
        """The objects of a server-sent stream, or the one object of a server that answers all at once."""
        request = self._client.build_request(
            "GET" if body is None else "POST",
            path,
            # Half of a surrogate pair is legal in the JSON that clients send, but cannot be written as UTF-8.
            content=None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace"),
            headers={"Content-Type": "application/json", **_UNCOMPRESSED, **(PROBE_HEADER if probe else {})},
        )
        with self._diagnosing():
            async with asyncio.timeout(self._silence):
                response = await self._client.send(request, stream=True)
            async with aclosing(response), aclosing(self._payloads(response)) as payloads:
                half = b""
                while True:
                    # Comments that only keep the connection open do not count as a sign of life.
                    async with asyncio.timeout(self._silence):
                        payload = await anext(payloads, None)
                    if payload is None:
                        return
                    payload, half = _rejoined(payload, half)
                    yield self._parsed(payload)
                    # One read can bring hundreds of events.
                    await asyncio.sleep(0)

    async def _payloads(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        streamed = response.is_success and "event-stream" in response.headers.get("content-type", "")
        pending, total = bytearray(), 0
        async for received in response.aiter_bytes():
            total += len(received)
            if len(pending) + len(received) > EVENT_MB << 20 or total > STREAM_MB << 20:
                limit = (
                    t("{stream_mb} MB", stream_mb=STREAM_MB)
                    if total > STREAM_MB << 20
                    else t("{event_mb} MB in one piece", event_mb=EVENT_MB)
                )
                raise ModelError(
                    t("{name} sent a reply of more than {limit}, and was cut off.", name=self.name, limit=limit)
                )
            pending += received
            # httpx's own lines also break at U+2028 and its like, which JSON leaves unescaped.
            if streamed and b"\n" in received:
                lines, _, pending = pending.rpartition(b"\n")
                for payload in _data_of(lines):
                    yield payload
        if streamed:
            return
        body = bytes(pending).lstrip()
        if not response.is_success or body.startswith(b"<"):
            raise self._refusal(response, body.decode(response.encoding or "utf-8", errors="replace"))
        for payload in _data_of(body) if body.startswith((b"data:", b"event:")) else [body]:
            yield payload

    def _parsed(self, payload: bytes) -> Json:
        if payload == b"[DONE]":
            return {"done": True}
        try:
            event = _loaded(payload.decode(errors="replace"))
        except JsonLimitError as error:
            raise ModelError(t("{name} sent JSON that {error}.", name=self.name, error=error)) from None
        except ValueError:
            event = None
        if not isinstance(event, dict):
            start = self._mask(payload[:_MASKED].decode(errors="replace"))[:80]
            raise ModelError(
                t(
                    "{name} sent something that is not a JSON object: {start!r}. Check url and api.",
                    name=self.name,
                    start=start,
                )
            )
        if event.get("error") or event.get("object") == "error":
            reason = self._reason(event)
            fault = self._too_long(reason) or UnavailableError(
                t("{name} failed while answering: {reason}", name=self.name, reason=reason)
            )
            fault.reason = reason
            raise fault
        return event

    def _refusal(self, response: httpx.Response, text: str) -> ModelError | PromptTooLongError:
        is_page = text.startswith("<")
        try:
            reason = self._reason(_loaded(text))
        except ValueError:
            reason = response.reason_phrase if is_page else self._reason(text)
        error = self._classified(response, reason, is_page)
        error.reason = reason
        return error

    def _classified(self, response: httpx.Response, reason: str, is_page: bool) -> ModelError | PromptTooLongError:
        status = response.status_code
        if too_long := self._too_long(reason):
            return too_long
        if status in (408, 429) or status >= 500:
            pause = _retry_after(response)
            if status == 429:
                pause = _USUAL_RETRY_AFTER if pause is None else pause
            state = t("is overloaded") if status == 429 else t("failed")
            facts = {"name": self.name, "state": state, "status": status, "reason": reason}
            return UnavailableError(t("{name} {state} (HTTP {status}): {reason}", **facts), pause)
        if status in (401, 403) and not is_page:
            return ModelError(
                t(
                    "{name} refused the key (HTTP {status}): {reason} Check api_key.",
                    name=self.name,
                    status=status,
                    reason=reason,
                )
            )
        if _NO_SUCH_MODEL.search(reason):
            return ModelError(
                t("{name} does not know that model name: {reason} Check model.", name=self.name, reason=reason)
            )
        if status in (404, 405):
            return ModelError(
                t(
                    "{name} has no {path} (HTTP {status}). Check url and api.",
                    name=self.name,
                    path=response.url.path,
                    status=status,
                )
            )
        if response.is_redirect:
            target = response.headers.get("location", "").partition("?")[0]
            return ModelError(
                t(
                    "{name} redirects to {target}, perhaps a login page. Set url to the API's own address.",
                    name=self.name,
                    target=target,
                )
            )
        if is_page:
            return ModelError(
                t(
                    "{name} answered with an HTML page (HTTP {status}), probably a login page. Set url to the API's "
                    "own address, and give its api_key or headers.",
                    name=self.name,
                    status=status,
                )
            )
        return RejectedError(
            t("{name} rejected the request (HTTP {status}): {reason}", name=self.name, status=status, reason=reason)
        )

    def _too_long(self, reason: str) -> PromptTooLongError | None:
        if not _TOO_LONG.search(reason):
            return None
        return PromptTooLongError(
            t("{name} finds the text too long: {reason} Send less.", name=self.name, reason=reason)
        )

    def _reason(self, error: Any) -> str:
        while isinstance(error, dict) and (key := next((k for k in ("error", "message", "detail") if k in error), "")):
            error = error[key]
        return " ".join(self._mask(str(error)[:_MASKED]).split())[:400].rstrip(".") + "."

    @contextmanager
    def _diagnosing(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise UnavailableError(
                t(
                    "{name} was silent for {silence:g} s. If it is only slow, raise its timeout.",
                    name=self.name,
                    silence=self._silence,
                )
            ) from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise UnavailableError(sentences(self.name, changed(_diagnosis(error), self._mask))) from None


def _data_of(lines: bytes | bytearray) -> Iterator[bytes]:
    return filter(None, (bytes(line[1]).strip() for line in _DATA.finditer(lines)))


def _rejoined(payload: bytes, half: bytes) -> tuple[bytes, bytes]:
    """A server that counts in UTF-16 may cut an emoji in two. Its first half is carried over to the next event."""
    if half and (second := _SECOND_HALF.search(payload)):
        payload = payload[: second.end()] + half + payload[second.end() :]
    if first := _FIRST_HALF.search(payload):
        return payload[: first.start()] + payload[first.end() :], first[0]
    return payload, b""


def _loaded(text: str) -> Any:
    require_within_limits(text)
    return json.loads(without_half_pairs(text))


def _diagnosis(error: BaseException) -> str:
    for cause in _causes(error):
        match cause:
            case socket.gaierror():
                return t(
                    "has a host name that does not resolve. Check the name in url, and the host's DNS or /etc/hosts."
                )
            case ssl.SSLCertVerificationError():
                return t(
                    "has a certificate that is not trusted: {verify_message}. Copy its authority's certificate "
                    "into ca/, beside site.toml, and check the name in url and the host's clock.",
                    verify_message=cause.verify_message,
                )
            case ssl.SSLError() if isinstance(error, httpx.ConnectError):
                return t(
                    "does not speak TLS ({reason}). Check whether url should start with http://.", reason=cause.reason
                )
            case ConnectionRefusedError():
                return t("refused the connection. Check that it is running, and the port in url.")
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return t(
            "cannot be reached: {error}. Check the address, the firewall and proxy.", error=str(error) or t("no answer")
        )
    return t("broke off the connection: {error}.", error=str(error) or type(error).__name__)


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    for cause in filter(None, inner):
        yield from _causes(cause)


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("retry-after", "")
    try:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value)
    except ValueError:
        return None
    return min(max(seconds, 0), _LONGEST_RETRY_AFTER) if math.isfinite(seconds) else None
