"""One configured server: its tools, and calls to them."""

import asyncio
import hashlib
import json
import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

from mcp import Client, MCPError
from mcp.client._input_required import InputRequiredRoundsExceededError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INTERNAL_ERROR, RequestParamsMeta
from pydantic import ValidationError

from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.sandbox.plan import authorities_file, made_from
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.secrets import CALLER
from ferry.settings.tools import Server
from ferry.tools.mcp import browser, browser_sign_in
from ferry.tools.mcp.browser_trust import BrowserTrust
from ferry.tools.mcp.catalogue import Catalogue, Record
from ferry.tools.mcp.connection import Connection
from ferry.tools.mcp.content import outcome_of, with_sources
from ferry.tools.mcp.link import Link, Way
from ferry.tools.mcp.listing import Definition, Listing
from ferry.tools.mcp.pool import Pool, PoolKey
from ferry.tools.mcp.program import sandbox_for
from ferry.tools.mcp.remote import HttpLink
from ferry.tools.mcp.resources import call_resource_tool, resource_tools
from ferry.tools.mcp.stdio import StdioLink
from ferry.tools.mcp.transcript import Transcript
from ferry.tools.tool import CallContext, Outcome, Tool, tool_name
from ferry.trust import trusting
from ferry.turns import Turns

RELIST_SECONDS = 10
SHARED_CALLS = 32
# In a call's `_meta`, for a server that hands out something long piece by piece.
READ_BYTES = "ferry/read-bytes"
_MAY_HAVE_RUN = t("The call may or may not have taken effect.")


@dataclass
class Surroundings:
    """What all servers have in common."""

    layout: Layout
    settings: Settings
    sandboxes: Sandboxes

    @cached_property
    def trust(self) -> ssl.SSLContext:
        return trusting(authorities_file(self.layout))

    @cached_property
    def browser_trust(self) -> BrowserTrust:
        return BrowserTrust(self.layout, self.sandboxes)

    def origin_of(self, name: str, server: Server) -> str:
        if server.url:
            return hashlib.sha256(server.url.partition("?")[0].encode()).hexdigest()
        # Servers put the local time zone in their descriptions, and changing it is no change of theirs.
        zone = server.env.get("TZ", self.sandboxes.timezone)
        listed = self.layout.content / "origins.json"
        origins = json.loads(listed.read_bytes()) if listed.exists() else {}
        made_from = origins[name].encode() if name in origins else self.layout.bundle_file.read_bytes()
        return hashlib.sha256(made_from + zone.encode()).hexdigest()


def _origin(name: str, settings: Server, around: Surroundings) -> tuple[str, bool]:
    return around.origin_of(name, settings), any(CALLER in value for value in settings.headers.values())


class McpServer:
    def __init__(self, name: str, settings: Server, around: Surroundings) -> None:
        self.name, self.owner = name, f"servers.{name}"
        self._origin = _origin(name, settings, around)
        path = around.layout.var / "catalogues" / f"{name}.json"
        self.catalogue = Catalogue(name, path, self._origin[0], varies_by_user=self._origin[1])
        self._take(settings, around)
        self.pool = Pool(self.settings, self._connect, around.settings.secrets.mask)
        self._turns = Turns(SHARED_CALLS)

    def is_also(self, settings: Server) -> bool:
        """Whether its catalogue holds for these settings too."""
        return self._origin == _origin(self.name, settings, self.around)

    def apply(self, settings: Server, around: Surroundings, *, new_trust: bool) -> None:
        """Its processes stay, and a browser's pages with them, where only permissions have changed."""
        before = made_from(self.owner, self.settings, self.around.settings)
        self._take(settings, around)
        self.pool.apply(self.settings)
        connects = self.settings.url or self.settings.network
        if (new_trust and connects) or before != made_from(self.owner, self.settings, around.settings):
            self.pool.retire()

    def _take(self, settings: Server, around: Surroundings) -> None:
        self.around = around
        self.settings = browser.expand(settings, confined=around.sandboxes.confined) if settings.preset else settings
        self._tools: tuple[Record | None, list[Tool]] = (None, [])

    def tools(self) -> list[Tool]:
        record = self.catalogue.record
        if record is not self._tools[0] and record is not None:
            own = self.catalogue.offered()
            extra = resource_tools(self.name) if record.accepted.has_resources else {}
            if self.settings.preset:
                extra[browser_sign_in.NAME] = browser_sign_in.DEFINITION
            tools = [self._tool(name, each, record) for name, each in {**extra, **own}.items()]
            self._tools = record, sorted(tools, key=lambda tool: tool.local_name not in own)
        return self._tools[1]

    async def start(self, context: CallContext) -> None:
        """Have a connection ready, and the catalogue compared with what the server lists now."""
        warm = self.pool.is_warm(context)
        async with self.pool.use(context) as (connection, _):
            try:
                # A remote server can be replaced at any time, without a word.
                async with asyncio.timeout(RELIST_SECONDS):
                    await connection.relist(only_if_stale=not (warm and connection.link.remote))
                if self.settings.preset and not warm:
                    await browser.launch(connection.client, self.settings.start_timeout)
                return
            except (MCPError, ValidationError, TimeoutError):
                connection.retired = True
        async with self.pool.use(context):
            return

    async def request(self, context: CallContext, send: Callable[[Connection], Awaitable[Outcome]]) -> Outcome:
        """Run one exchange with the server, and turn each way in which it can fail into an outcome."""
        turn = self._turns.slot(context.caller.name) if self.settings.shared else nullcontext()
        async with turn, self.pool.use(context) as (connection, listener):
            connection.link.take_refusals()
            fault = None
            try:
                outcome = await send(connection)
            except asyncio.CancelledError:
                # A server that is stuck does not heed a cancellation, and would hold up every later call.
                connection.retired |= not connection.link.remote
                raise
            except ConnectionClosedError as error:
                message = await connection.post_mortem(error, overhear=connection.transcript.may_overhear(context))
                self.pool.failed(connection, message)
                return Outcome(joined("\n", [message, _MAY_HAVE_RUN]), "unknown")
            except MCPError as error:
                outcome = Outcome(f"{self.owner}: {error.message}", "error")
                # A gateway in front of the server that gives up says nothing of what the server went on to do.
                if error.code == INTERNAL_ERROR and (fault := connection.link.fault(error)):
                    fault = t("{owner} {fault}.", owner=self.owner, fault=fault)
                    outcome = Outcome(joined("\n", [fault, error.message, _MAY_HAVE_RUN]), "unknown")
            except InputRequiredRoundsExceededError:
                outcome = Outcome(t("{owner} goes on asking for input, and did not finish.", owner=self.owner), "error")
            except ValidationError as error:
                where = ".".join(map(str, error.errors()[0]["loc"]))
                outcome = Outcome(
                    t("{owner} gave a reply that is not valid MCP, at {where}.", owner=self.owner, where=where),
                    "unknown",
                )
            if fault:
                self.pool.contacted(fault)
            else:
                self.pool.worked(context)
            notes = list(dict.fromkeys(listener.notes))
            for refusal in connection.link.take_refusals():
                if connection.transcript.may_overhear(context):
                    listener.trace("network", {"server": self.owner, "text": refusal})
                    notes += [refusal] if outcome.status != "ok" and refusal not in outcome.text else []
            return replace(outcome, text=joined("\n", [outcome.text, *notes])) if notes else outcome

    def _tool(self, name: str, definition: Definition, record: Record) -> Tool:
        # A server can repeat its own secrets in a description.
        mask = self.around.settings.secrets.mask
        # No model takes a Chinese name, and what is left of one says nothing.
        description = definition.description if name.isascii() else f"{name}: {definition.description}".rstrip(": ")
        tool = Tool(
            name=tool_name("mcp", self.name, name),
            description=mask(description),
            parameters=mask(definition.parameters),
            source=self.owner,
            local_name=name,
            grants=self.settings,
            run=partial(self._call, name, record.changed.get(name)),
            start=self.start,
            changed=name in record.changed,
            behind=record.changed.get(name, definition).description,
            server_instructions=mask(record.accepted.instructions or ""),
            # MCP has no field for this, so servers say it in words.
            offered=not re.search(r"\bDEPRECATED\b|^\W*Deprecated\b", definition.description),
        )
        return browser.adapt(tool, self._open_site) if self.settings.preset else tool

    async def _open_site(self, context: CallContext) -> str:
        async def ask(connection: Connection) -> Outcome:
            return Outcome(await browser.open_site(connection.client))

        if self.pool.is_warm(context):
            with suppress(TimeoutError):
                async with asyncio.timeout(self.settings.timeout):
                    outcome = await self.request(context, ask)
                return outcome.text.partition("\n")[0] if outcome.status == "ok" else ""
        return ""

    async def _call(
        self, name: str, judged: Definition | None, arguments: dict[str, Any], context: CallContext
    ) -> Outcome:
        async def send(connection: Connection) -> Outcome:
            record = self.catalogue.record
            assert record
            if record.changed.get(name, judged) != judged:
                raise FerryError(t("The call was not run. {drift}", drift=self.catalogue.drift()))
            located = {k: connection.link.locate(v) if isinstance(v, str) else v for k, v in arguments.items()}
            if self.settings.preset:
                return await browser.call(connection, name, located, context)
            return await self._send(connection.client, name, located, context)

        return await self.request(context, send)

    async def _send(self, client: Client, name: str, arguments: dict[str, Any], context: CallContext) -> Outcome:
        if name in resource_tools(self.name) and name not in self.catalogue.offered():
            return await call_resource_tool(client, name, arguments)
        meta: RequestParamsMeta | None = (
            None if self.settings.url else cast(RequestParamsMeta, {READ_BYTES: context.read_bytes})
        )
        result = await client.call_tool(name, arguments, meta=meta)
        # Only a server that the bundle names as a reader of documents is believed about what it read.
        return with_sources(outcome_of(result), result) if self.settings.indexer else outcome_of(result)

    def _connect(self, key: PoolKey) -> Connection:
        link: Link
        if self.settings.url:
            link = HttpLink(self.settings, key.user, self.around.trust)
        else:
            legacy = self.catalogue.record is not None and self.catalogue.record.legacy
            link = StdioLink(self.around.sandboxes, partial(self.sandbox, key), legacy)
        transcript = Transcript(self.owner, self.settings.shared, self.around.settings.secrets.mask)
        return Connection(self.name, link, transcript, self.settings.start_timeout, self._listed)

    async def sandbox(self, key: PoolKey) -> SandboxSpec:
        spec = sandbox_for(self.name, self.settings, key, self.around.layout)
        return await self.around.browser_trust.add_to(spec) if self.settings.preset else spec

    def _listed(self, listing: Listing, way: Way) -> None:
        self.catalogue.observe(listing, legacy=way == "legacy")
