"""What every request passes before its route: the proxy's word, the sub-path, the body's limits, the safety headers."""

import json
from collections.abc import Callable
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from ferry.i18n import t
from ferry.json_limits import JsonLimitError, require_within_limits, without_half_pairs
from ferry.settings.service import ServiceSettings
from ferry.store.workspaces import MB
from ferry.web.pacing import Pacing

MOST_VALUES = 100_000
_PROXIED = "ferry.proxied"
_FOR_OTHER_CLIENTS = ("/v1/", "/mcp")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_RAW_HEADERS = Headers(_HEADERS).raw


def over_socket(scope: Scope) -> bool:
    server = scope.get("server")
    return server is not None and server[1] is None


def from_trusted_proxy(scope: Scope) -> bool:
    return bool(scope.get(_PROXIED))


class Edge:
    def __init__(self, app: ASGIApp, settings: Callable[[], ServiceSettings]) -> None:
        self._routes, self._in_force = app, settings
        self._apply(settings())

    def _apply(self, settings: ServiceSettings) -> None:
        self._app = ProxyHeadersMiddleware(self._routes, [str(each) for each in settings.trusted_proxies])  # type: ignore[arg-type]
        self._settings = settings
        self._pacing = Pacing(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (settings := self._in_force()) is not self._settings:
            self._apply(settings)
        # Decided now, while the address is still the peer's and not what X-Forwarded-For says.
        if client := scope.get("client"):
            scope[_PROXIED] = any(ip_address(client[0]) in network for network in self._settings.trusted_proxies)

        root = "" if over_socket(scope) else self._settings.root_path.rstrip("/")
        if root and scope["path"] == root:
            await RedirectResponse(f"{root}/")(scope, receive, send)
            return
        # Some proxies strip the sub-path and some pass it on.
        if not scope["path"].startswith(f"{root}/"):
            scope["path"] = root + scope["path"]
        scope["root_path"] = root

        if scope["path"].removeprefix(root).startswith(("/api/", *_FOR_OTHER_CLIENTS)):
            await self._pacing.before_request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = dict(headers := message.get("headers", ()))
                message["headers"] = [*headers, *(each for each in _RAW_HEADERS if each[0] not in given)]
            await send(message)

        await self._app(scope, self._limited(scope, receive), send_with_headers)  # type: ignore[arg-type]

    def _limited(self, scope: Scope, receive: Receive) -> Receive:
        path = scope["path"].removeprefix(scope["root_path"])
        upload = scope["method"] == "PUT" and path.startswith(("/api/files/", "/api/skills/"))
        what, key = (t("The file"), "max_upload_mb") if upload else (t("The request"), "max_request_mb")
        limit: int = getattr(self._settings, key)
        announced = int(Headers(scope=scope).get("content-length", 0))
        received = 0

        def check(size: int) -> None:
            if size > limit * MB:
                # Nobody is known yet, so the setting is named to all.
                raise HTTPException(
                    413,
                    t(
                        "{what} is over {limit} MB, the limit that [service] {key} sets.",
                        what=what,
                        limit=limit,
                        key=key,
                    ),
                )

        async def receive_within_limit() -> Message:
            nonlocal received
            check(announced)
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        async def receive_whole() -> Message:
            body = bytearray()
            while (message := await receive_within_limit())["type"] == "http.request":
                body += message.get("body", b"")
                if not message.get("more_body"):
                    admitted = await self._admitted(scope, bytes(body), path.startswith(_FOR_OTHER_CLIENTS))
                    return {**message, "body": admitted}
            return message

        return receive_within_limit if upload else receive_whole

    async def _admitted(self, scope: Scope, body: bytes, other_client: bool) -> bytes:
        if "json" not in Headers(scope=scope).get("content-type", "json").lower():
            return body
        await self._pacing.before_parsing(scope, len(body))
        text = body.decode(json.detect_encoding(body), errors="replace")
        try:
            require_within_limits(text, MOST_VALUES)
        except JsonLimitError as error:
            raise HTTPException(
                400 if other_client else 422, t("The request {error}. Send less in it.", error=error)
            ) from None
        # Chat clients cut their histories in the middle of an emoji, and other servers take that.
        return without_half_pairs(text).encode() if other_client else body
