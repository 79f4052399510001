"""Speaking to a server in a sandbox, over its standard input and output."""

import asyncio
import codecs
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from ferry.i18n import t
from ferry.json_limits import JsonLimitError
from ferry.sandbox.running import Sandbox
from ferry.sandbox.sandboxes import MAX_OUTPUT, Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.tools.mcp.link import MAX_MESSAGE, Way
from ferry.tools.mcp.screening import screened
from ferry.tools.mcp.transcript import Incoming, Streams, Transcript

EXIT_SECONDS = 1
# Each false start may read the whole text, so a long text is allowed fewer.
MAX_FALSE_STARTS, _MOST_REREAD = 1000, 256 << 20
_SHORT = 1 << 16  # Characters of output that are read without a thread.
_OBJECT = re.compile(r'\{\s*"')
_MARK = re.compile(r'"jsonrpc"\s*:\s*"2\.0"')


def split_messages(text: str) -> tuple[list[JSONRPCMessage], str]:
    """Pick the messages out of whole lines of output, wherever in a line they stand, and return the rest.

    Raises: JsonLimitError.
    """
    if not _MARK.search(text):
        return [], text.strip()
    text = "\n".join(screened(line) if _MARK.search(line) else line for line in text.split("\n"))
    most_false_starts = min(MAX_FALSE_STARTS, _MOST_REREAD // len(text))
    decoder = json.JSONDecoder()
    messages, stray = [], []
    taken = position = false_starts = 0
    while false_starts < most_false_starts and (found := _OBJECT.search(text, position)):
        try:
            data, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError):
            position, false_starts = found.end() - 1, false_starts + 1
            continue
        if "jsonrpc" not in data:
            continue
        with suppress(ValidationError):
            messages.append(jsonrpc_message_adapter.validate_python(data, by_name=False))
            stray.append(text[taken : found.start()])
            taken = position
    return messages, "".join([*stray, text[taken:]]).strip()


class StdioLink:
    remote = False

    def __init__(self, sandboxes: Sandboxes, prepare: Callable[[], Awaitable[SandboxSpec]], legacy: bool) -> None:
        # The SDKs of 2024 and early 2025 die of the question "which protocol do you speak?".
        self.ways: tuple[Way, ...] = ("legacy", "auto") if legacy else ("auto", "legacy")
        self._sandboxes, self._prepare = sandboxes, prepare
        self._spec: SandboxSpec | None = None
        self._sandbox: Sandbox | None = None
        self._ended_itself = False

    @asynccontextmanager
    async def open(self, way: Way, transcript: Transcript) -> AsyncIterator[Streams]:
        self._spec, self._ended_itself = await self._prepare(), False
        to_client, incoming = anyio.create_memory_object_stream[Incoming]()
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        async with self._sandboxes.open(self._spec) as sandbox:
            self._sandbox = sandbox
            errors = asyncio.create_task(_read_errors(sandbox, transcript))
            replies = asyncio.create_task(_read_messages(sandbox, to_client, transcript))
            requests = asyncio.create_task(_write_messages(sandbox, from_client))
            try:
                yield incoming, outgoing
            finally:
                self._ended_itself = replies.done()
                try:
                    # The end of its input asks a server to finish, and the end of stderr says that it has.
                    sandbox.stdin.close()
                    await asyncio.wait([errors], timeout=EXIT_SECONDS)
                    if errors.done():
                        await asyncio.wait([asyncio.ensure_future(sandbox.wait())], timeout=EXIT_SECONDS)
                finally:
                    for task in (errors, replies, requests):
                        task.cancel()
                    for stream in (to_client, incoming, outgoing, from_client):
                        stream.close()

    def fault(self, error: BaseException | None) -> str | None:
        return self._sandbox.describe_end() if self._sandbox and self._ended_itself else None

    def may_try_again(self, error: BaseException) -> bool:
        return not (self._sandbox and self._sandbox.stopped_because)

    def take_refusals(self) -> list[str]:
        return self._sandbox.take_refusals() if self._sandbox else []

    def locate(self, path: str) -> str:
        return self._sandboxes.locate(self._spec, path) if self._spec else path


async def _write_messages(sandbox: Sandbox, source: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for item in source:
        # A server that is gone is noticed by the reader.
        with suppress(ConnectionError):
            sandbox.stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await sandbox.stdin.drain()


async def _read_messages(sandbox: Sandbox, sink: MemoryObjectSendStream[Incoming], transcript: Transcript) -> None:
    pending = bytearray()
    with sink:
        while chunk := await sandbox.stdout.read(1 << 20):
            whole, newline, rest = chunk.rpartition(b"\n")
            if len(pending) + len(whole) > MAX_MESSAGE:
                sandbox.kill(t("it sent a message of more than {max_message} MB", max_message=MAX_MESSAGE >> 20))
                return
            if not newline:
                pending += chunk
                continue
            pending += whole
            text, pending = pending.decode(errors="replace"), bytearray(rest)
            try:
                short = len(text) < _SHORT
                messages, stray = split_messages(text) if short else await asyncio.to_thread(split_messages, text)
            except JsonLimitError as error:
                sandbox.kill(t("it sent a message that {error}", error=error))
                return
            del text
            if stray:
                _note_noise(sandbox, transcript, "stdout", stray + "\n")
            for message in messages:
                await sink.send(SessionMessage(message))
            # A reply with other text in the middle of it is lost, and its call would wait for ever.
            if _MARK.search(stray):
                sandbox.kill(t("stray text on its standard output damaged a message. It must print to stderr"))
                return
        if pending:
            transcript.printed("stdout", pending.decode(errors="replace"))


async def _read_errors(sandbox: Sandbox, transcript: Transcript) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while chunk := await sandbox.stderr.read(1 << 20):
        _note_noise(sandbox, transcript, "stderr", decoder.decode(chunk))


def _note_noise(sandbox: Sandbox, transcript: Transcript, stream: str, text: str) -> None:
    transcript.printed(stream, text)
    if transcript.noise > MAX_OUTPUT:
        sandbox.kill(t("it printed more than {max_output} MB", max_output=MAX_OUTPUT >> 20))
