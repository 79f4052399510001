"""One live session with one server. A task of its own opens and closes it, as the SDK requires."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from mcp import Client, MCPError, types
from mcp.client.session import ClientRequestContext, IncomingMessage
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.process import last_lines
from ferry.tools.mcp.link import Link, Way
from ferry.tools.mcp.listing import Listing, take_listing
from ferry.tools.mcp.transcript import Streams, Tap, Transcript

log = logging.getLogger(__name__)

# A server that announces changes without end is asked no more often than this.
CHANGE_SECONDS = 1
_LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)


class Connection:
    client: Client  # Once `ready` has returned.

    def __init__(
        self,
        name: str,
        link: Link,
        transcript: Transcript,
        start_timeout: float,
        listed: Callable[[Listing, Way], None],
    ) -> None:
        self.link, self.transcript = link, transcript
        self.last_used = time.monotonic()
        self.retired = False  # It takes no new call, and ends with the last that it has.
        self._name, self._start_timeout, self._listed = name, start_timeout, listed
        self._way = link.ways[0]
        self._task: asyncio.Task[None] | None = None
        self._settled, self._over, self._stale = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._listing = asyncio.Lock()
        self._last: Listing | None = None
        self._stopping = False
        self.started = False
        self._fault: str | None = None

    @property
    def usable(self) -> bool:
        return not (self.retired or self._stopping or (self.started and self._over.is_set()) or self.ended)

    @property
    def ended(self) -> bool:
        return self._task is not None and self._task.done()

    async def ready(self) -> None:
        """Raises: FerryError with the server's exit status and the end of its stderr."""
        self._task = self._task or asyncio.create_task(self._live())
        await self._settled.wait()
        if not self.started:
            raise FerryError(await self.post_mortem(None, overhear=True))

    async def relist(self, *, only_if_stale: bool = False) -> None:
        """Ask for the tools again, and for the rest too if the server has announced a change."""
        async with self._listing:
            stale = self._stale.is_set()
            if stale or not only_if_stale:
                self._stale.clear()
                self._last = await take_listing(self.client, self._name, None if stale else self._last)
                self._listed(self._last, self._way)

    def stop(self) -> None:
        self._stopping = True
        self._over.set()
        if self._task and not self.started:
            self._task.cancel()

    async def close(self) -> None:
        self.stop()
        if self._task:
            await asyncio.wait([self._task])

    async def post_mortem(self, error: BaseException | None, *, overhear: bool) -> str:
        """End the connection, and say what went wrong with it."""
        if self.started:
            self.stop()
        if self._task:
            await asyncio.wait([self._task])
        fault = self._fault or self.link.fault(error) or t("closed the connection")
        output = last_lines(self.transcript.output) if overhear else ""
        owner = "" if fault.startswith(f"servers.{self._name}: ") else f"servers.{self._name} "
        summary = owner + (fault if fault.endswith(".") else t("{clause}.", clause=fault))
        lines = [summary, *self.link.take_refusals()]
        return joined("\n", [*lines, t("The end of its output:"), output] if output else lines)

    async def _live(self) -> None:
        try:
            async with asyncio.timeout(self._start_timeout) as limit:
                for way in self.link.ways:
                    self._way = way
                    if not await self._try_way(limit):
                        break
        except TimeoutError:
            self._fault = t(
                "did not start in {start_timeout:g} s. If it needs longer, raise its start_timeout",
                start_timeout=self._start_timeout,
            )
        finally:
            self._settled.set()

    async def _try_way(self, limit: asyncio.Timeout) -> bool:
        """Live through one session. Return whether the next way is worth a try."""
        self._over.clear()
        self.transcript.output = ""
        try:
            async with self._new_client() as self.client:
                await self.relist()
                limit.reschedule(None)
                self.started, self._fault = True, None
                self._settled.set()
                await self._serve()
        except Exception as group:
            error = _first(group)
            if isinstance(error, FerryError):
                named = str(error).startswith(f"servers.{self._name}: ")
                self._fault = str(error) if named else t("could not start: {error}", error=error)
                return False
            said = t("failed: {error}", error=str(error) or type(error).__name__)
            self._fault = self._fault or self.link.fault(error) or said
            return not self.started and self.link.may_try_again(error)
        return False

    def _new_client(self) -> Client:
        return Client(
            self._transport(),
            mode="auto" if self._way == "auto" else "legacy",
            client_info=types.Implementation(name="ferry", version="1"),
            elicitation_callback=self._decline,
            message_handler=self._notice,
            extensions=[SkillsClientExtension()],
            # The model reads text. A result that departs from its own output schema is still worth having.
            validate_tool_results=False,
            cache=None,
        )

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Streams]:
        async with self.link.open(self._way, self.transcript) as streams:
            tap = Tap(streams, self.transcript, self._over.set)
            yield tap, tap

    async def _serve(self) -> None:
        helpers = [asyncio.create_task(self._subscribe()), asyncio.create_task(self._follow_changes())]
        try:
            await self._over.wait()
        finally:
            for helper in helpers:
                helper.cancel()

    async def _follow_changes(self) -> None:
        while await self._stale.wait():
            try:
                await self.relist(only_if_stale=True)
            except Exception as error:  # Whatever the server sent, the last good list stays.
                log.warning("servers.%s announced a change and could not list it: %s", self._name, error)
            await asyncio.sleep(CHANGE_SECONDS)

    async def _subscribe(self) -> None:
        """Since 2026-07-28 a server tells of changes only to those who ask."""
        tools, prompts = self.client.server_capabilities.tools, self.client.server_capabilities.prompts
        wanted: dict[str, Any] = {
            "tools_list_changed": bool(tools and tools.list_changed),
            "prompts_list_changed": bool(prompts and prompts.list_changed),
        }
        if self.client.protocol_version in MODERN_PROTOCOL_VERSIONS and any(wanted.values()):
            with suppress(MCPError, RuntimeError):
                async with self.client.listen(**wanted) as changes:
                    async for _ in changes:
                        self._stale.set()

    async def _notice(self, message: IncomingMessage) -> None:
        if isinstance(message, _LIST_CHANGES):
            self._stale.set()

    async def _decline(self, context: ClientRequestContext, params: types.ElicitRequestParams) -> types.ElicitResult:
        for listener in self.transcript.listeners:
            question = f' ("{params.message[:500]}")' if self.transcript.may_overhear(listener.context) else ""
            listener.notes.append(
                f"The server asked for input{question}, which was declined: a server cannot question a person here. "
                "Give what it needs in the arguments."
            )
        return types.ElicitResult(action="decline")


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
