"""All the MCP servers of an installation, as one source of tools."""

import asyncio
import logging
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ferry.errors import FerryError, NotFoundError, UsageError
from ferry.i18n import t
from ferry.sandbox.sandboxes import Sandboxes
from ferry.settings.checks import CheckResult
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.tools import Server
from ferry.tools.mcp import checks
from ferry.tools.mcp.connection import Connection
from ferry.tools.mcp.content import gather
from ferry.tools.mcp.listing import Prompt
from ferry.tools.mcp.served_skills import fetch_skills
from ferry.tools.mcp.server import McpServer, Surroundings
from ferry.tools.tool import CallContext, Caller, Outcome, Tool

log = logging.getLogger(__name__)

# The service does not wait longer for a first catalogue. A slow server's tools appear when it has one.
START_SECONDS = 30
LONGEST_RETRY_SECONDS = 300
SIDE_BY_SIDE = 4

OfferSkills = Callable[[str, Path, Sequence[str]], None]


def _unconfined(server: Server) -> Server:
    """Only a sandbox keeps a server to what can be undone, so without one it asks."""
    return server.model_copy(update={"allow": (), "guard": ()}) if server.undoable else server


class McpServers:
    def __init__(
        self, layout: Layout, settings: Settings, sandboxes: Sandboxes, offer_skills: OfferSkills | None = None
    ) -> None:
        self._layout, self._sandboxes, self._offer_skills = layout, sandboxes, offer_skills
        self._all: dict[str, McpServer] = {}
        self._retired: list[McpServer] = []  # Their calls may still be running.
        self._turns = asyncio.Semaphore(SIDE_BY_SIDE)
        self._background: dict[McpServer, asyncio.Task[None]] = {}
        self._configure(settings, new_trust=False)
        sandboxes.when_full(self._end_longest_idle)

    async def start(self) -> None:
        """Read the catalogues, and take those that are missing: after an upgrade, or an install without checks."""
        if tried := self._start(self._enabled.values()):
            await asyncio.wait(tried, timeout=START_SECONDS)

    def apply(self, settings: Settings, *, new_trust: bool) -> None:
        before = list(self._enabled.values())
        self._configure(settings, new_trust=new_trust)
        leaving = [server for server in before if server not in self._enabled.values()]
        for server in leaving:
            server.pool.retire()
        self._retired = [server for server in self._retired if server.pool.running] + leaving
        # One that has never answered is tried at once: what was changed may be the cure.
        fresh = [each for each in self._enabled.values() if each not in before or each.catalogue.record is None]
        for server in self._background.keys() & {*leaving, *fresh}:
            self._background.pop(server).cancel()
        self._start(fresh)

    def _configure(self, settings: Settings, *, new_trust: bool) -> None:
        around, earlier = Surroundings(self._layout, settings, self._sandboxes), self._all
        self._settings, self._all = settings, {}
        for name, table in settings.servers.items():
            table = table if self._sandboxes.confined else _unconfined(table)
            if (server := earlier.get(name)) and server.is_also(table):
                server.apply(table, around, new_trust=new_trust)
            else:
                server = McpServer(name, table, around)
            self._all[name] = server
        self._enabled = {name: server for name, server in self._all.items() if server.settings.enabled}

    def _start(self, servers: Iterable[McpServer]) -> list[asyncio.Future[None]]:
        """For each that has no catalogue, the end of the first try to take one."""
        tried: list[asyncio.Future[None]] = []
        for server in servers:
            self._pass_on_skills(server)
            if server.catalogue.record is None:
                tried.append(asyncio.get_running_loop().create_future())
                self._background[server] = asyncio.create_task(self._keep_trying(server, tried[-1]))
        return tried

    def tools(self) -> Sequence[Tool]:
        return [tool for server in self._enabled.values() for tool in server.tools()]

    def prompts(self, caller: Caller) -> list[Prompt]:
        return [
            prompt
            for server in self._enabled.values()
            if server.catalogue.record and caller.belongs(server.settings.groups)
            for prompt in server.catalogue.record.accepted.prompts
        ]

    async def get_prompt(self, server: str, name: str, arguments: Mapping[str, str], context: CallContext) -> str:
        """The text of a prompt. It is outside content unless its server is trusted."""
        prompt = next((p for p in self.prompts(context.caller) if (p.server, p.name) == (server, name)), None)
        if prompt is None:
            raise NotFoundError(t("There is no prompt {name!r} on a server {server!r}.", name=name, server=server))
        if absent := [each.name for each in prompt.arguments if each.required and not arguments.get(each.name)]:
            raise UsageError(t("The prompt {name} needs a value for {absent}.", name=name, absent=", ".join(absent)))

        async def fetch(connection: Connection) -> Outcome:
            result = await connection.client.get_prompt(name, dict(arguments))
            return Outcome(gather(message.content for message in result.messages)[0])

        return await self._exchange(self._enabled[server], context, fetch)

    async def accept(self, name: str) -> list[str]:
        """Take a server's changed tools into its catalogue, and return their names."""
        if (server := self._enabled.get(name)) is None:
            raise NotFoundError(
                t(
                    "There is no server {name!r}. There are: {enabled}.",
                    name=name,
                    enabled=", ".join(self._enabled) or t("none"),
                )
            )
        # What was reported is what gets accepted. Only when nothing was is the server asked again.
        if not server.catalogue.drift():
            async with self._nobody(server) as context:
                await self._survey(server, context)
        return server.catalogue.accept()

    def contacts(self, context: CallContext, since: float) -> dict[str, Callable[[], Coroutine[None, None, None]]]:
        """A way to try each server at a URL that has not been heard from `since` then."""

        async def relist(connection: Connection) -> Outcome:
            await connection.relist()
            return Outcome("")

        async def reach(server: McpServer) -> None:
            server.pool.end_pause(context)
            with suppress(FerryError):
                await self._exchange(server, context, relist)

        remote = (each for each in self._enabled.values() if each.settings.url)
        return {each.owner: partial(reach, each) for each in remote if (each.pool.last_contact or 0) < since}

    def status(self) -> list[dict[str, Any]]:
        return [self._status(server) for server in self._all.values()]

    async def checks(self, context: CallContext, *, local_only: bool = False) -> list[CheckResult]:
        """With `local_only`, nothing that needs the site is contacted."""
        results = await asyncio.gather(*(self._check(server, context, local_only) for server in self._all.values()))
        return [result for each in results for result in each]

    async def forget(self, user: str) -> None:
        await asyncio.gather(*(server.pool.close(user) for server in (*self._all.values(), *self._retired)))

    async def close(self) -> None:
        for task in self._background.values():
            task.cancel()
        await asyncio.gather(*self._background.values(), return_exceptions=True)
        await asyncio.gather(*(server.pool.close() for server in (*self._all.values(), *self._retired)))

    def _status(self, server: McpServer) -> dict[str, Any]:
        record = server.catalogue.record
        if not server.settings.enabled:
            state = "off"
        elif server.pool.last_error:
            state = "failed"
        elif server.pool.running:
            state = "running"
        else:
            state = "starting" if record is None else "idle"
        return {
            "name": server.name,
            "state": state,
            "processes": server.pool.running,
            "tools": len(server.tools()) if server.settings.enabled else 0,
            "changed": sorted(record.changed) if record else [],
            "last_error": self._settings.unset.get(server.owner, server.pool.last_error),
            "last_contact": server.pool.last_contact,
            "groups": list(server.settings.groups),
        }

    async def _check(self, server: McpServer, context: CallContext, local_only: bool) -> list[CheckResult]:
        name = f"server {server.name}"
        async with self._turns:
            if reason := self._settings.unset.get(server.owner):
                return [await checks.try_imports(server, context, reason)]
            if not server.settings.enabled:
                return [CheckResult(name=name, status="skipped", detail=t("It has enabled = false."))]
            if local_only and checks.needs_site(server):
                return [await checks.try_imports(server, context, t("Not rehearsed: it needs the site."))]
            server.pool.end_pause(context)
            try:
                results = [checks.verdict_on_listing(server, await self._survey(server, context))]
            except FerryError as error:
                return [CheckResult(name=name, status="failed", detail=str(error), local=not checks.needs_site(server))]
            return [*results, await checks.render_page(server, context)] if server.settings.preset else results

    async def _survey(self, server: McpServer, context: CallContext) -> list[str]:
        """List a server's tools and fetch its skills. Return why any skill was refused."""
        problems: list[str] = []

        async def survey(connection: Connection) -> Outcome:
            await connection.relist()
            problems.extend(await fetch_skills(connection.client, self._skills_folder(server)))
            return Outcome("")

        await self._exchange(server, context, survey)
        self._pass_on_skills(server)
        return problems

    async def _exchange(self, server: McpServer, context: CallContext, send: Callable[[Connection], Any]) -> str:
        """An exchange that passes no gate, and so needs its own time limit and its own masking."""
        limit = server.settings.start_timeout + server.settings.timeout
        try:
            async with asyncio.timeout(limit):
                outcome = await server.request(context, send)
        except TimeoutError:
            outcome = Outcome(t("{owner} did not answer in {limit:g} s.", owner=server.owner, limit=limit), "error")
            server.pool.contacted(outcome.text)
        except FerryError as error:
            outcome = Outcome(str(error), "error")
        text = self._settings.secrets.mask(outcome.text)
        if outcome.status != "ok":
            raise FerryError(text)
        return text

    async def _keep_trying(self, server: McpServer, tried: asyncio.Future[None]) -> None:
        for attempt in count():
            try:
                async with self._turns, self._nobody(server) as context:
                    for problem in await self._survey(server, context):
                        log.warning("%s: %s", server.owner, problem)
            except FerryError as error:
                server.pool.contacted(str(error))
            finally:
                if not tried.done():
                    tried.set_result(None)
            if server.catalogue.record is None:
                await asyncio.sleep(min(5 << min(attempt, 8), LONGEST_RETRY_SECONDS))
            if server.catalogue.record is not None:
                return

    @asynccontextmanager
    async def _nobody(self, server: McpServer) -> AsyncIterator[CallContext]:
        """A throwaway user with an empty workspace."""
        caller = Caller(f"_catalogue-{secrets.token_hex(4)}", admin=True, every_group=True)
        with tempfile.TemporaryDirectory(dir=self._layout.cache, prefix="catalogue-") as workspace:
            try:
                yield CallContext(caller, Path(workspace))
            finally:
                await server.pool.close(caller.name)
                self._sandboxes.forget(caller.name)

    def _skills_folder(self, server: McpServer) -> Path:
        return self._layout.var / "catalogues/skills" / server.name

    def _pass_on_skills(self, server: McpServer) -> None:
        if self._offer_skills:
            self._offer_skills(server.name, self._skills_folder(server), server.settings.groups)

    def _end_longest_idle(self, user: str | None) -> bool:
        idle = [connection for server in self._enabled.values() for connection in server.pool.idle(user)]
        if idle:
            min(idle, key=lambda connection: connection.last_used).stop()
        return bool(idle)
