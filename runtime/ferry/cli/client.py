"""The service as the commands see it."""

import json
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from http.client import HTTPResponse
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode

from ferry.errors import LimitError, UsageError
from ferry.i18n import t
from ferry.release.host.socket import open_request, request
from ferry.settings.layout import Layout


def step(name: str) -> str:
    """A name or an id as one step of a route's path."""
    if not name or "/" in name:
        raise UsageError(t("{name!r} is not a name or an id.", name=name))
    return quote(os.fsencode(name), safe="")


def file_route(kind: str, path: str) -> str:
    """A name that is not UTF-8 is spelt as the service lists it."""
    return f"/api/{kind}/{quote(os.fsencode(path).decode(errors='backslashreplace'))}"


class Client:
    def __init__(self, user: str | None = None) -> None:
        self.layout = Layout.of_host()
        self._headers = {} if user is None else {"X-Ferry-User": step(user)}

    def get(self, path: str, **query: object) -> Any:
        return request(self.layout, "GET", _with_query(path, query), headers=self._headers)

    def post(self, path: str, body: object = None) -> Any:
        return request(self.layout, "POST", path, body, self._headers)

    def put(self, path: str, body: object) -> Any:
        return request(self.layout, "PUT", path, body, self._headers)

    def patch(self, path: str, body: object) -> Any:
        return request(self.layout, "PATCH", path, body, self._headers)

    def delete(self, path: str) -> None:
        request(self.layout, "DELETE", path, headers=self._headers)

    def lines(self, path: str, body: object = None, **query: object) -> Iterator[str]:
        """The answer's lines as they come. With a `body` the request is a POST."""
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        with self._open(method, _with_query(path, query), content, {"Content-Type": "application/json"}) as response:
            for line in response:
                yield line.decode().rstrip("\n")

    def upload(self, files: Sequence[Path]) -> list[str]:
        """Put each file in the workspace under its own name, and return the names."""
        named: dict[str, Path] = {}
        for path in files:
            name = os.fsencode(path.name).decode(errors="replace")
            if not named.setdefault(name, path).samefile(path):
                raise UsageError(
                    t(
                        "{named} and {path} would have the same name in the workspace. Rename one.",
                        named=named[name],
                        path=path,
                    )
                )
        for name, path in named.items():
            with path.open("rb") as file:
                info = os.fstat(file.fileno())
                # A pipe has no size, and is sent in chunks.
                size = {"Content-Length": str(info.st_size)} if stat.S_ISREG(info.st_mode) else {}
                self._refuse_if_too_big(path, info.st_size)
                with self._open("PUT", f"/api/files/{step(name)}", file, size):
                    pass
        return list(named)

    def remove_file(self, path: str, *, for_good: bool) -> int:
        """Returns how many files cannot be had back."""
        with self._open("DELETE", _with_query(file_route("files", path), {"for_good": for_good}), None, {}) as response:
            return int(response.headers["X-Ferry-Not-Kept"])

    def download(self, name: str, target: Path, version: str | None = None) -> None:
        with self._open("GET", _with_query(file_route("files", name), {"version": version}), None, {}) as response:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(response, file)

    def _refuse_if_too_big(self, path: Path, size: int) -> None:
        """The service would refuse it too, but only after all of it had been sent."""
        me = self.get("/api/session")
        if me and size > me["upload_bytes"]:
            limit = f"{me['upload_bytes'] >> 20} MB ([service] max_upload_mb)"
            raise LimitError(
                t("{path} is over the limit of {limit}. Split it, or use a site folder.", path=path, limit=limit)
            )

    def _open(
        self, method: str, path: str, body: bytes | BinaryIO | None, headers: dict[str, str]
    ) -> AbstractContextManager[HTTPResponse]:
        return open_request(self.layout, method, path, body, self._headers | headers)


def _with_query(path: str, query: dict[str, object]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path
