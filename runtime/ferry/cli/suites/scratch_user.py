"""The user that one task runs as. Removing a user deletes their conversations, workspace and servers' data."""

import os
import re
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ferry.cli.client import Client, file_route, step
from ferry.cli.output import note
from ferry.errors import FerryError, NotFoundError
from ferry.i18n import t
from ferry.release.host.socket import open_request

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NAME = re.compile(r"ferry-eval\.(?P<pid>\d+)\.[0-9a-f]{12}")


class ScratchUser(Client):
    def put_file(self, path: str, source: Path) -> None:
        with source.open("rb") as file:
            headers = self._headers | {"Content-Length": str(source.stat().st_size)}
            with open_request(self.layout, "PUT", file_route("files", path), file, headers):
                pass

    def read(self, path: str, most: int) -> bytes | None:
        if path not in (file["path"] for file in self.get("/api/files")):
            return None
        with open_request(self.layout, "GET", file_route("files", path), None, self._headers) as response:
            return response.read(most)


@contextmanager
def scratch_user(admin: Client) -> Iterator[ScratchUser]:
    """No admin, in no group, and with no password or key."""
    name = f"ferry-eval.{os.getpid()}.{secrets.token_hex(6)}"
    try:
        with _uninterrupted():
            admin.post("/api/users", {"name": name})
        yield ScratchUser(name)
    finally:
        with _uninterrupted():
            try:
                _remove(admin, name)
            except FerryError as error:
                raise FerryError(
                    t("{error} The user {name} is left, and the next suite's run removes it.", error=error, name=name)
                ) from None


def remove_leftovers(admin: Client) -> None:
    """The users of runs that were killed, or that lost the service."""
    for user in admin.get("/api/users"):
        found = _NAME.fullmatch(user["name"])
        if found and not user["has_password"] and not Path("/proc", found["pid"]).exists():
            _remove(admin, user["name"])
            note(f"Removed {user['name']}, which an earlier run had left.")


def _remove(admin: Client, name: str) -> None:
    with suppress(NotFoundError):
        admin.delete(f"/api/users/{step(name)}")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
