"""The connections to one server: made on first use, ended when idle, restarted with back-off."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import first_line, t
from ferry.settings.tools import Server
from ferry.tools.changes import READ_ONLY
from ferry.tools.mcp.connection import Connection
from ferry.tools.mcp.transcript import Listener
from ferry.tools.tool import CallContext

log = logging.getLogger(__name__)

LONGEST_PAUSE = 60
PAUSE_WORTH_WAITING = 2
# A call is started and then run, and its process must not be taken in between.
JUST_USED_SECONDS = 0.5


def pause_after(failures: int) -> float:
    """One crash may be chance, and costs nothing. From the second in a row, the pause doubles."""
    return 0 if failures < 2 else min(2.0 ** min(failures - 3, 10), LONGEST_PAUSE)


@dataclass(frozen=True)
class PoolKey:
    """All that makes one process differ from another of the same server."""

    user: str = ""
    groups: frozenset[str] = frozenset()
    every_group: bool = False
    workspace: Path | None = None
    skills: tuple[tuple[str, Path], ...] = ()
    read_only: bool = False

    @classmethod
    def of(cls, context: CallContext, server: Server) -> "PoolKey":
        if server.shared:
            return cls()
        skills = tuple(sorted(context.skills.items())) if server.skills else ()
        caller = context.caller
        return cls(caller.name, caller.groups, caller.every_group, context.workspace, skills, READ_ONLY.get())


@dataclass(frozen=True)
class Failure:
    count: int
    at: float
    message: str


class Pool:
    def __init__(self, server: Server, connect: Callable[[PoolKey], Connection], mask: Callable[[str], str]) -> None:
        # When the server last answered or failed, and how it failed then.
        self.last_contact: float | None = None
        self.last_error: str | None = None
        self._server, self._connect, self._mask = server, connect, mask
        self._current: dict[PoolKey, Connection] = {}
        self._all: dict[Connection, PoolKey] = {}
        self._failures: dict[str, Failure] = {}

    @property
    def running(self) -> int:
        return sum(connection.started and not connection.ended for connection in self._all)

    def apply(self, server: Server) -> None:
        self._server = server

    def retire(self) -> None:
        """End each connection once its calls have. The next call makes a new one, whatever failed before."""
        self._failures.clear()
        self.last_error = None
        for connection in self._all:
            connection.retired = True
            if not connection.transcript.listeners:
                connection.stop()

    def is_warm(self, context: CallContext) -> bool:
        connection = self._current.get(PoolKey.of(context, self._server))
        return connection is not None and connection.started and connection.usable

    @asynccontextmanager
    async def use(self, context: CallContext) -> AsyncIterator[tuple[Connection, Listener]]:
        """Raises: FerryError if the server cannot start, or is in its pause after failing."""
        key = PoolKey.of(context, self._server)
        connection = await self._connection(key)
        try:
            with connection.transcript.listen(context) as listener:
                try:
                    await connection.ready()
                except FerryError as error:
                    self.failed(connection, str(error))
                    raise
                yield connection, listener
        finally:
            connection.last_used = used = time.monotonic()
            if connection.retired and not connection.transcript.listeners:
                connection.stop()
            asyncio.get_running_loop().call_later(self._server.idle_timeout, _stop_if_idle, connection, used)

    def failed(self, connection: Connection, message: str) -> None:
        """Count a failure once, however many calls it took with it."""
        key = self._all.pop(connection, None)
        if key is not None:
            before = self._failures.get(key.user)
            self._failures[key.user] = Failure(before.count + 1 if before else 1, time.monotonic(), message)
            self.contacted(message)
            log.warning("%s", self.last_error)

    def contacted(self, error: str | None) -> None:
        self.last_contact, self.last_error = time.time(), self._mask(error) if error else None

    def worked(self, context: CallContext) -> None:
        # Everyone's calls go to the one server at a URL, so nobody need wait once it is back.
        if self._server.url and self.last_error:
            self._failures.clear()
        self.end_pause(context)
        self.contacted(None)

    def end_pause(self, context: CallContext) -> None:
        self._failures.pop(PoolKey.of(context, self._server).user, None)

    def idle(self, user: str | None = None) -> list[Connection]:
        """Those that hold a sandbox and could give it up: one user's, or all."""
        before = time.monotonic() - JUST_USED_SECONDS
        return [
            each
            for each, key in self._all.items()
            if user in (None, key.user)
            if each.usable and not each.link.remote and not each.transcript.listeners and each.last_used < before
        ]

    async def close(self, user: str | None = None) -> None:
        """End one user's connections, or all."""
        self._failures = {name: each for name, each in self._failures.items() if name != user}
        await asyncio.gather(*(each.close() for each, key in self._all.items() if user in (None, key.user)))

    async def _connection(self, key: PoolKey) -> Connection:
        if (connection := self._current.get(key)) and connection.usable:
            return connection
        if failure := self._failures.get(key.user):
            left = failure.at + pause_after(failure.count) - time.monotonic()
            if left > PAUSE_WORTH_WAITING:
                # A shared server's output, in the later lines, may be another user's.
                summary = failure.message if key.user else first_line(failure.message)
                raise FerryError(
                    t(
                        "{summary}\nIt has failed {count} times in a row. Try again in {left:.0f} s.",
                        summary=summary,
                        count=failure.count,
                        left=left,
                    )
                )
            await asyncio.sleep(left)
            if (connection := self._current.get(key)) and connection.usable:
                return connection
        self._all = {each: its for each, its in self._all.items() if not each.ended or each.transcript.listeners}
        self._current = {its: each for its, each in self._current.items() if each.usable}
        self._current[key] = connection = self._connect(key)
        self._all[connection] = key
        return connection


def _stop_if_idle(connection: Connection, since: float) -> None:
    if connection.last_used == since and not connection.transcript.listeners:
        connection.stop()
