"""Speaking to a server at a URL, over Streamable HTTP or the older SSE."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from urllib.parse import quote, urlsplit

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ferry.i18n import for_admins, t
from ferry.settings.secrets import CALLER
from ferry.settings.tools import Server
from ferry.tools.mcp.link import MAX_MESSAGE, Way
from ferry.tools.mcp.screening import ScreenedBody
from ferry.tools.mcp.transcript import Streams, Transcript

CONNECT_SECONDS = 10


def headers_for(server: Server, user: str) -> dict[str, bytes]:
    # A header is ASCII on one line, and a user's name need be neither.
    name = quote(user, safe="@")
    return {key: value.replace(f"${{{CALLER}}}", name).encode() for key, value in server.headers.items()}


class HttpLink:
    remote = True

    def __init__(self, server: Server, user: str, trust: ssl.SSLContext) -> None:
        assert server.url
        self._url, self._headers, self._trust = server.url, headers_for(server, user), trust
        parts = urlsplit(server.url)
        # Without the password and the query, where keys are often put.
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self._status = 200
        self._refused: str | None = None
        self._way: Way = "auto"
        self.ways: tuple[Way, ...]
        if server.transport == "auto":
            self.ways = ("sse", "auto") if parts.path.rstrip("/").endswith("/sse") else ("auto", "sse")
        else:
            self.ways = ("sse",) if server.transport == "sse" else ("auto",)

    @asynccontextmanager
    async def open(self, way: Way, transcript: Transcript) -> AsyncIterator[Streams]:
        self._status, self._way, self._refused = 200, way, None
        if way == "sse":
            async with sse_client(
                self._url, httpx_client_factory=self._client, max_sse_event_size=MAX_MESSAGE
            ) as streams:
                yield streams
        else:
            async with (
                self._client() as client,
                streamable_http_client(
                    self._url, http_client=client, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
                ) as streams,
            ):
                yield streams

    def _client(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=[(key.encode(), value) for key, value in self._headers.items()],
            verify=self._trust,
            trust_env=False,
            # The gate limits a call's time.
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            event_hooks={"response": [self._note_status, self._screen]},
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        # Streamable HTTP also tries a GET and a DELETE, which a server is free to refuse.
        counts = response.request.method == "POST" or self._way == "sse"
        # A server's failure is kept until it is reported, whatever other requests succeed meanwhile.
        if counts and self._status < HTTPStatus.INTERNAL_SERVER_ERROR:
            self._status = response.status_code

    async def _screen(self, response: httpx2.Response) -> None:
        response.stream = ScreenedBody(response, self._refuse)

    def _refuse(self, reason: str) -> None:
        self._refused = reason

    def fault(self, error: BaseException | None) -> str | None:
        if self._refused:
            return t("was cut off: {refused}", refused=self._refused)
        if cause := _network_cause(error):
            text = str(cause) or type(cause).__name__
            hint = (
                for_admins(". Put the site's certificate authority in ca/, beside site.toml")
                if "CERTIFICATE" in text
                else ""
            )
            if _is_refusal(cause):
                text = t("the connection was refused")
            return t("is out of reach") + for_admins(" at {url}: {reason}", url=self._shown, reason=text) + hint
        if self._status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            status, self._status = self._status, 200
            return t("answered HTTP {status} at {shown}", status=status, shown=self._shown)
        if self._status >= HTTPStatus.BAD_REQUEST:
            key = "headers" if self._status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) else "url"
            answer = t("answered HTTP {status} at {shown}", status=self._status, shown=self._shown)
            return answer + for_admins(". Check its {key}", key=key)
        return None

    def may_try_again(self, error: BaseException) -> bool:
        return not _network_cause(error) and self._status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)

    def take_refusals(self) -> list[str]:
        return []

    def locate(self, path: str) -> str:
        return path


def _is_refusal(error: BaseException | None) -> bool:
    """httpx says only that all attempts failed."""
    while error is not None and not isinstance(error, ConnectionRefusedError):
        error = error.__cause__ or error.__context__
    return error is not None


def _network_cause(error: BaseException | None) -> httpx2.RequestError | None:
    while error is not None and not isinstance(error, httpx2.RequestError):
        error = error.__cause__
    return error
