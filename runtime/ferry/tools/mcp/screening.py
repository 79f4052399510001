"""Holding a server's messages to Ferry's limits before the SDK parses them."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable

import httpx2
from mcp.types import PARSE_ERROR

from ferry.i18n import t
from ferry.json_limits import JsonLimitError, require_within_limits, without_half_pairs
from ferry.tools.mcp.link import MAX_MESSAGE

# A reply's own id stands before its first nested value, or after its last.
_ID = r'"id"\s*:\s*(\d{1,18}|"[\w-]+")'
_ID_FIRST, _ID_LAST = re.compile(rf"\s*\{{[^{{\[]*?{_ID}"), re.compile(rf"{_ID}[^}}\]]*\}}\s*\Z")
_NEAR = 200
_SHORT = 1 << 16  # Bytes that are screened without a thread.


def screened(message: str) -> str:
    """The message's JSON, or an error in place of a reply that is past the limits, so that only its call fails.

    Raises: JsonLimitError if it cannot be told which call it answers.
    """
    try:
        require_within_limits(message)
    except JsonLimitError as error:
        found = _ID_FIRST.match(message[:_NEAR]) or _ID_LAST.search(message[-_NEAR:])
        if not found:
            raise
        refusal = {
            "code": PARSE_ERROR,
            "message": t("The call ran, but its reply {error}, and was dropped.", error=error),
        }
        return f'{{"jsonrpc": "2.0", "id": {found[1]}, "error": {json.dumps(refusal)}}}'
    return without_half_pairs(message)


class ScreenedBody(httpx2.AsyncByteStream):
    """A response's body: one message, or a stream of events with one in each line of data."""

    def __init__(self, response: httpx2.Response, refuse: Callable[[str], None]) -> None:
        # The limits are on what comes out of any compression, so that is undone here.
        self._source = httpx2.Response(response.status_code, headers=response.headers, stream=response.stream)
        response.headers.pop("content-encoding", None)
        self._events = "event-stream" in response.headers.get("content-type", "")
        self._refuse = refuse

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pending = bytearray()
        async for chunk in self._source.aiter_bytes():
            if len(pending) + len(chunk) > MAX_MESSAGE:
                raise self._refusal(t("of more than {max_message} MB", max_message=MAX_MESSAGE >> 20))
            pending += chunk
            if self._events and (b"\n" in chunk or b"\r" in chunk):
                end = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
                whole, pending = pending, pending[end:]
                del whole[end:]
                yield await self._passed(whole)
        yield await self._passed(pending)

    async def aclose(self) -> None:
        await self._source.aclose()

    async def _passed(self, data: bytearray) -> bytes:
        try:
            return self._screened(data) if len(data) < _SHORT else await asyncio.to_thread(self._screened, data)
        except JsonLimitError as error:
            raise self._refusal(t("that {error}", error=error)) from None

    def _screened(self, data: bytearray) -> bytes:
        text = data.decode(errors="replace")
        if not self._events:
            return screened(text).encode()
        lines = (f"data:{screened(line[5:])}" if line.startswith("data:") else line for line in text.split("\n"))
        return "\n".join(lines).encode()

    def _refusal(self, why: str) -> httpx2.ReadError:
        self._refuse(reason := t("it sent a message {why}", why=why))
        return httpx2.ReadError(reason)
