"""A reply, whole or as a stream, which stops being made when the client hangs up."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Protocol

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from ferry.errors import FerryError
from ferry.gateway.chat import Chunk, Completion, Progress, Reasoning, Text
from ferry.gateway.wire import Json
from ferry.web.v1.refusals import deadline, worded

# A client that takes nothing of its stream for this long has given up, and must not keep the model's slot.
STALLED_SECONDS = 30.0
# A call is sent whole, so a stream can be silent for longer than nginx waits, which is a minute.
HEARTBEAT_SECONDS = 20.0
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Encoder(Protocol):
    """Puts one reply into one protocol."""

    last_words: bytes  # Of a stream.

    def events(self, chunk: Text | Reasoning | Completion) -> Iterable[Json]: ...

    def whole(self, done: Completion) -> Json: ...

    def failure(self, error: FerryError) -> Json:
        """The event for an error in a stream that has begun."""

    def refusal(self, error: FerryError) -> Response: ...


class _StalledError(Exception):
    pass


class ModelResponse(Response):
    """Its status is not known until the model has taken the request, so it is sent only then."""

    def __init__(self, chunks: AsyncGenerator[Chunk, None], encoder: Encoder, seconds: float, *, stream: bool) -> None:
        super().__init__()
        self._chunks, self._encoder, self._seconds, self._streamed = chunks, encoder, seconds, stream
        self._begun = self._queued = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hanging_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        answering = asyncio.create_task(self._answer(scope, receive, send))
        tasks = [answering, asyncio.create_task(hanging_up())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if not answering.cancelled():
            with suppress(_StalledError):
                answering.result()
        elif not self._begun:
            await Response(status_code=499)(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        whole: Response | None = None
        try:
            async with aclosing(self._chunks) as chunks, deadline(self._seconds), self._heartbeat(send):
                async for chunk in chunks:
                    if self._streamed:
                        await self._stream(chunk, send)
                    elif isinstance(chunk, Completion):
                        whole = Response(_encoded(self._encoder.whole(chunk)), media_type="application/json")
        except FerryError as error:
            worded(error, Request(scope))
            if self._begun:
                await self._write(_event(self._encoder.failure(error)), send)
            else:
                whole = self._encoder.refusal(error)
        if whole:
            self._begun = True
            await whole(scope, receive, send)
        else:
            await send({"type": "http.response.body", "body": self._encoder.last_words})

    @asynccontextmanager
    async def _heartbeat(self, send: Send) -> AsyncIterator[None]:
        async def beat() -> None:
            with suppress(_StalledError):
                while self._streamed:
                    await asyncio.sleep(HEARTBEAT_SECONDS)
                    if self._begun or not self._queued:
                        await self._write(b": working\n\n", send)

        beating = asyncio.create_task(beat())
        try:
            yield
        finally:
            beating.cancel()

    async def _stream(self, chunk: Chunk, send: Send) -> None:
        self._queued = isinstance(chunk, Progress) and chunk.stage == "queued" and chunk.position > 1
        if not isinstance(chunk, Progress):
            await self._write(b"".join(map(_event, self._encoder.events(chunk))), send)
        # A request that is still queued may yet be refused. After that, comments keep proxies from giving up.
        elif self._begun or chunk.stage == "reading":
            await self._write(f": {chunk.stage}\n\n".encode(), send)

    async def _write(self, data: bytes, send: Send) -> None:
        if not self._begun:
            self._begun = True
            await send({"type": "http.response.start", "status": 200, "headers": list(_STREAM_HEADERS)})
        try:
            async with asyncio.timeout(STALLED_SECONDS):
                await send({"type": "http.response.body", "body": data, "more_body": True})
        except TimeoutError:
            raise _StalledError from None


def _encoded(value: Json) -> bytes:
    # Escaped, since many clients split a stream at any character that Unicode calls a line break.
    return json.dumps(value, separators=(",", ":")).encode()


def _event(value: Json) -> bytes:
    name = f"event: {value['type']}\n".encode() if "type" in value else b""
    return name + b"data: " + _encoded(value) + b"\n\n"
