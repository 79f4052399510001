"""The one client of the service's Unix socket. Every command imports it, so it uses only the standard library."""

import http.client
import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from ferry.errors import ConflictError, FerryError, ForbiddenError, LimitError, NotFoundError, UsageError
from ferry.i18n import language_of_locale, t
from ferry.release.host.installation import Installation
from ferry.settings.layout import Layout

_ERRORS: dict[str, type[FerryError]] = {
    "usage": UsageError,
    "unauthorized": ForbiddenError,
    "forbidden": ForbiddenError,
    "not_found": NotFoundError,
    "conflict": ConflictError,
    "limit": LimitError,
}


class CutOffError(FerryError):
    """The service went away during a request."""


class NotRunningError(FerryError):
    """No service listens on the socket."""


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A name for `path` that fits in a socket's address, which holds only 107 bytes."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _connect(layout: Layout, timeout: float | None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with short_address(layout.socket) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        raise NotRunningError(
            t("The service is not running. Start it with: {start_command}", start_command=start_command(layout))
        ) from None
    except PermissionError:
        connection.close()
        raise ForbiddenError(t("This account cannot reach {socket}. Use sudo.", socket=layout.socket)) from None
    connection.settimeout(timeout)
    return connection


def start_command(layout: Layout) -> str:
    installation = Installation.of(layout)
    return "sudo systemctl start ferry" if installation.has_unit else f"{installation.command} serve"


def is_listening(layout: Layout) -> bool:
    try:
        _connect(layout, None).close()
    except NotRunningError:
        return False
    return True


def _credentials(layout: Layout) -> dict[str, str]:
    key = os.environ.get("FERRY_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(t("FERRY_KEY is not a key. Set it to what `ferry key add NAME` printed."))
    if not key:
        # Only root and the service's own user can read it, which is what makes them admins.
        with suppress(PermissionError, FileNotFoundError):
            key = layout.admin_token.read_text(encoding="ascii").strip()
    return {"Authorization": f"Bearer {key}"} if key else {}


def _language() -> dict[str, str]:
    """English is what a server's locale is when nobody chose one, so it is not passed on as a choice."""
    return {"Accept-Language": "zh"} if language_of_locale() == "zh" else {}


@contextmanager
def open_request(
    layout: Layout,
    method: str,
    path: str,
    body: bytes | BinaryIO | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Iterator[http.client.HTTPResponse]:
    """Send a request, and give the successful response, to be read whole or line by line.

    Raises:
        NotRunningError: there is no service.
        FerryError: the service refused, as the subclass that it named, or went away.
    """
    connection = http.client.HTTPConnection("localhost", blocksize=1 << 16)
    connection.sock = _connect(layout, timeout)
    try:
        # A refusal can come before the whole body is sent, and says more than the broken pipe.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request(method, path, body, {**_credentials(layout), **_language(), **(headers or {})})
        with connection.getresponse() as response:
            if response.status >= 400:
                raise _refusal(response)
            yield response
    except (http.client.HTTPException, ConnectionResetError):
        raise CutOffError(t("The service stopped before it had answered. See `ferry status` and its log.")) from None
    except TimeoutError:
        raise FerryError(
            t("The service did not answer {path} in {timeout} s. See its log.", path=path, timeout=timeout)
        ) from None
    finally:
        connection.close()


def _refusal(response: http.client.HTTPResponse) -> FerryError:
    try:
        error = json.load(response)["error"]
        return _ERRORS.get(error["type"], FerryError)(error["message"])
    except (ValueError, KeyError, TypeError):
        return FerryError(
            t("The service answered {status} {reason}. See its log.", status=response.status, reason=response.reason)
        )


def request(
    layout: Layout,
    method: str,
    path: str,
    body: object = None,
    headers: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Any:
    """Send `body` as JSON, and return the answer's JSON, or None if it has no content."""
    content = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json", **(headers or {})}
    with open_request(layout, method, path, content, headers, timeout) as response:
        return json.loads(response.read() or "null")
