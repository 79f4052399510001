"""Putting the service together, and taking it apart in order."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from ferry.agent.choosing import Chooser
from ferry.agent.loop import Agent
from ferry.agent.warming import keep_warm
from ferry.errors import FerryError
from ferry.gateway.gateway import Gateway
from ferry.i18n import t
from ferry.matching import Matcher
from ferry.sandbox.plan import embeddings_socket
from ferry.sandbox.sandboxes import Sandboxes
from ferry.service.accounts import BUILT_IN_ADMIN, Accounts
from ferry.service.conversations import Conversations
from ferry.service.directory.directory import Directory
from ferry.service.directory.sign_ins import SignIns
from ferry.service.embedding_socket import serving_embeddings
from ferry.service.indexes import Indexes
from ferry.service.memory import Memory, memory_tools
from ferry.service.notify.notifier import Notifier
from ferry.service.previews import Previews
from ferry.service.ratings import Ratings
from ferry.service.reloading import Reloader
from ferry.service.schedules.scheduler import Scheduler
from ferry.service.schedules.schedules import Schedules
from ferry.service.schedules.timetable import Timetable
from ferry.service.schedules.tools import schedule_tools
from ferry.service.tasks import Tasks
from ferry.service.upkeep import THROWAWAY, keep_up
from ferry.service.usage import Ledger
from ferry.settings.layout import Layout
from ferry.settings.load import Settings, load_settings
from ferry.store.audit import Audit
from ferry.store.clock import Clock
from ferry.store.conversations import ConversationStore
from ferry.store.database import Database
from ferry.store.memories import Memories
from ferry.store.outbox import Outbox
from ferry.store.ratings import RatingStore
from ferry.store.schedules import ScheduleStore
from ferry.store.site_passwords import SitePasswords
from ferry.store.tasks import TaskStore
from ferry.store.usage import UsageStore
from ferry.store.workspaces import Workspaces, has_had_database
from ferry.tools.funcs.source import Funcs
from ferry.tools.gate import Gate
from ferry.tools.mcp.servers import McpServers
from ferry.tools.skills.source import Skills
from ferry.tools.tool import Caller, Tool
from ferry.tools.toolbox import Toolbox

log = logging.getLogger(__name__)


class Service:
    def __init__(self, layout: Layout, settings: Settings, *, lasting: bool = True) -> None:
        self.layout = layout
        self.settings = settings
        self.started = time.monotonic()

        if not layout.database.exists() and has_had_database(layout.versions):
            raise FerryError(
                t(
                    "The database {database} is missing, though this site has had one. Put it back, or bring a backup "
                    "back with `ferry restore`. To start a new site instead, move all in {var} aside.",
                    database=layout.database,
                    var=layout.var,
                )
            )
        self.database = Database(layout.database)
        self.clock = Clock(self.database)
        self.audit = Audit(self.database, settings.secrets)
        self.accounts = Accounts(self.database, self.audit, settings)
        self.directory = Directory(layout, settings, self.accounts)
        self.sign_ins = SignIns(self.directory, self.accounts, self.audit)
        self.workspaces = Workspaces(layout.workspaces, layout.versions, self.database, settings.service)
        self.sandboxes = Sandboxes(layout, settings)
        timetable = Timetable(self.sandboxes.timezone)
        self.usage = Ledger(settings, UsageStore(self.database), self.accounts, timetable.zone)
        self.gateway = Gateway(layout, settings, self.usage)

        self.indexes = Indexes(layout, settings, self.sandboxes)
        self.previews = Previews(layout, settings, self.sandboxes)
        self.funcs = Funcs(layout, settings, self.sandboxes)
        self.skills = Skills(layout, settings, self.sandboxes)
        self.servers = McpServers(layout, settings, self.sandboxes, offer_skills=self.skills.offer)
        self.toolbox = Toolbox(settings, [self.funcs, self.skills, self.servers])
        self.matcher = Matcher(self.gateway.embed if self.gateway.can_embed else None, layout.cache / "vectors")

        self.memory = Memory(Memories(self.database), self.audit, enabled=settings.agent.memory)
        self.site_passwords = SitePasswords(self.database, layout.password_key)
        scheduled = ScheduleStore(self.database)
        self.schedules = Schedules(settings, scheduled, timetable, self.toolbox, self.gateway, self.audit)

        chooser = Chooser(settings, self.toolbox, self.skills, self.matcher, self.workspaces, self._personal_tools())
        gate = Gate(settings, self.toolbox, self.workspaces, self.audit, self.site_passwords)
        self.agent = Agent(settings, self.gateway, gate, chooser, self.workspaces)
        self.store = ConversationStore(self.database)
        self.tasks = Tasks(
            self.agent,
            self.store,
            TaskStore(self.database),
            self.audit,
            self.accounts,
            partial(self.usage.count_uses, self.toolbox),
            lasting=lasting,
        )
        self.conversations = Conversations(self.agent, self.tasks, self.store, self.accounts, self.memory, self.audit)
        self.ratings = Ratings(self.conversations, RatingStore(self.database), self.store.note_change)
        self.notifier = Notifier(layout, settings, Outbox(self.database), self.workspaces)
        self.scheduler = Scheduler(
            scheduled, timetable, self.conversations, self.tasks, self.store, self.notifier, self.audit, self.accounts
        )

        self.reloader = Reloader(self)

    def apply(self, settings: Settings, *, new_trust: bool) -> None:
        """Hand every part the settings of a reload. `new_trust` says that the certificate authorities have changed."""
        self.settings = self.agent.settings = self.agent.chooser.settings = settings
        self.memory.enabled = settings.agent.memory
        self.agent.chooser.personal_tools = self._personal_tools()
        self.workspaces.apply(settings.service)
        people = (self.accounts, self.directory, self.usage, self.notifier)
        for part in (*people, self.sandboxes, self.indexes, self.previews, self.skills, self.toolbox, self.agent.gate):
            part.apply(settings)
        for connecting in (self.gateway, self.funcs, self.servers):
            connecting.apply(settings, new_trust=new_trust)

    def _personal_tools(self) -> list[Tool]:
        return [*memory_tools(self.memory), *schedule_tools(self.schedules, self.settings.notify)]

    @property
    def ready(self) -> bool:
        return self.gateway.ready and not self.faults()

    def faults(self) -> list[str]:
        """What keeps the service from storing its work."""
        return [fault for fault in (self.database.disk.fault(), self.database.damage) if fault]

    async def drain(self) -> None:
        await self.tasks.drain()

    async def forget(self, user: str) -> None:
        """Delete all that a user leaves behind, but for the audit log and the totals, so a namesake starts afresh."""
        await self.conversations.delete_of_user(user)
        for source in self.toolbox.sources:
            await source.forget(user)
        await asyncio.to_thread(self.sandboxes.forget, user)
        await self.workspaces.remove(user)
        self.usage.forget(user)

    @asynccontextmanager
    async def throwaway_user(self) -> AsyncIterator[Caller]:
        caller = Caller(THROWAWAY + secrets.token_hex(4), every_group=True)
        try:
            yield caller
        finally:
            await self.forget(caller.name)


@asynccontextmanager
async def open_service(layout: Layout, *, lasting: bool = True) -> AsyncIterator[Service]:
    """Not `lasting`, it runs for one command."""
    service = Service(layout, load_settings(layout), lasting=lasting)
    for warning in (*service.settings.warnings, *service.settings.unset.values()):
        log.warning("%s", warning)
    async with AsyncExitStack() as stack:
        stack.callback(service.database.close)
        stack.callback(service.audit.save)
        stack.callback(service.usage.store.save)
        stack.push_async_callback(service.sandboxes.close)
        stack.push_async_callback(service.gateway.close)
        await service.gateway.start()
        await stack.enter_async_context(serving_embeddings(service.gateway, embeddings_socket(layout)))
        for source in service.toolbox.sources:
            stack.push_async_callback(source.close)
            await source.start()
        stack.push_async_callback(service.tasks.close)
        await service.tasks.take_over()
        admin = service.accounts.caller(BUILT_IN_ADMIN)
        lasting_chores = [service.indexes.keep_up(), service.notifier.keep_up()] if lasting else []
        if lasting:
            lasting_chores.append(service.directory.keep_up())
        if lasting and service.schedules.enabled:
            lasting_chores.append(service.scheduler.keep_up())
        for chore in (service.tasks.watch(), keep_up(service), keep_warm(service.agent, admin), *lasting_chores):
            stack.push_async_callback(_cancel, asyncio.create_task(chore))
        yield service


async def _cancel(task: "asyncio.Task[None]") -> None:
    task.cancel()
    await asyncio.wait([task])
