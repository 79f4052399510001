"""The tasks that are running. Each belongs to the service, not to the request that began it, and outlasts a restart."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from weakref import WeakValueDictionary

from ferry.agent.loop import Agent, Task
from ferry.errors import ConflictError, DiskFullError, FerryError, unexpected
from ferry.gateway.faults import BusyError, ModelError, NoModelAllowedError, PromptTooLongError
from ferry.i18n import for_admins, sentences, t
from ferry.service.accounts import Accounts
from ferry.service.resuming import RESUMED, fruitless_restarts, is_unfinished, may_resume, only_waits
from ferry.store.audit import Audit
from ferry.store.conversations import Conversation, ConversationStore
from ferry.store.events import AssistantSaid, Decided, Noticed, TaskEnded, Update
from ferry.store.journal import Journal
from ferry.store.tasks import Allowance, Origin, TaskRow, TaskStore
from ferry.tools.tool import Caller

log = logging.getLogger(__name__)

# What a whole task is given to end when the service is about to stop. A running call gets its own time limit.
DRAIN_SECONDS = 20
# A drain that no stop follows must not close the service for good.
CLOSED_SECONDS = 120
# Well within a lease, which each sweep renews.
SWEEP_SECONDS = 600
# After the database has failed to take how something ended.
RETRY_SECONDS = 2
RESTARTED = t("The service stopped during this task. Send a message to go on.")
UNREAD = t("The task ended before the model read what you added. It reads that with your next message.")


@dataclass
class _Running:
    journal: Journal
    task: "asyncio.Task[None]"
    if_cancelled: TaskEnded | None = None  # None: it is left for the next start, if it can be.


class Tasks:
    def __init__(
        self,
        agent: Agent,
        store: ConversationStore,
        rows: TaskStore,
        audit: Audit,
        accounts: Accounts,
        on_end: Callable[[Journal, TaskEnded], None],
        *,
        lasting: bool,
    ) -> None:
        """A service that is not `lasting` runs for one command. It takes up no task, and leaves none of its own."""
        self._agent = agent
        self._store = store
        self._rows = rows
        self._audit = audit
        self._accounts = accounts
        self._on_end = on_end
        self._lasting = lasting
        self._running: dict[str, _Running] = {}
        # One journal for each conversation, for as long as anyone holds it.
        self._open: WeakValueDictionary[str, Journal] = WeakValueDictionary()
        self._unsaved: set[Journal] = set()
        self._suspended: set[str] = set()
        self._closed_until = 0.0
        self._next_sweep = 0.0
        self._sooner = asyncio.Event()
        self.ended = asyncio.Event()  # Set whenever a task ends or waits. The scheduler clears it.

    def __len__(self) -> int:
        return len(self._running)

    def is_running(self, conversation: str) -> bool:
        return conversation in self._running

    def journal(self, conversation: Conversation) -> Journal:
        """Opening a conversation writes nothing."""
        if running := self._running.get(conversation.id):
            return running.journal
        return self._open.get(conversation.id) or self._open.setdefault(conversation.id, self._read(conversation))

    async def load(self, conversation: Conversation) -> Journal:
        """As `journal`, with the reading done off the event loop. While the result is held, `journal` is quick."""
        if conversation.id not in self._open:
            journal = await asyncio.to_thread(self._read, conversation)
            if journal.last == self._store.last_event(conversation.id):
                self._open.setdefault(conversation.id, journal)
        return self.journal(conversation)

    async def take_over(self) -> None:
        """Go on with the tasks that the last process left, or end them."""
        running = self._store.with_status("running")
        self._suspended = {conversation.id for conversation in running}
        with suppress(DiskFullError):
            self._rows.release_all()
        await self._attend_to(running)

    async def watch(self) -> None:
        """Sweep now, every few minutes, and whenever something falls due."""
        while True:
            self._next_sweep = time.monotonic() + SWEEP_SECONDS
            try:
                await self.sweep()
            except FerryError as error:
                log.error("%s", error)
            while (left := self._next_sweep - time.monotonic()) > 0:
                self._sooner.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._sooner.wait()

    async def sweep(self) -> None:
        for journal in self._unsaved:
            journal.save()
        self._unsaved = {journal for journal in self._unsaved if journal.unsaved}
        if self._unsaved:
            self._sweep_within(RETRY_SECONDS)
        await self._attend_to([*self._store.with_status("running"), *self._store.with_status("waiting")])
        if self._running:
            with suppress(DiskFullError):
                self._rows.renew()

    def bring_to_rest(self, journal: Journal) -> None:
        """Before writing in it: end a task that nothing runs, or whose approval has expired."""
        if journal.id in self._running:
            return
        if is_unfinished(journal):
            self.end(journal, TaskEnded(status="waiting") if only_waits(journal) else _restarted())
        if any(approval.expires < time.time() for approval in journal.undecided()):
            self.end(journal, TaskEnded(status="failed", error=t("The approval expired. Ask again.")), expired=True)

    def forget(self, conversation: str) -> None:
        """Drop what is in memory of one that is being deleted."""
        self._open.pop(conversation, None)
        self._unsaved = {journal for journal in self._unsaved if journal.id != conversation}

    def admit(self) -> None:
        if time.monotonic() < self._closed_until:
            raise ConflictError(t("The service is about to restart. Try again in a moment."))

    def start(self, journal: Journal, caller: Caller, origin: Origin = "person") -> None:
        """Does nothing where the task is running: it sees each new decision and message before it ends."""
        if journal.id not in self._running:
            self._suspended.discard(journal.id)
            task = asyncio.create_task(self._run(journal, caller, origin))
            self._running[journal.id] = _Running(journal, task)
            # A callback, since a task that is cancelled before its first step runs none of its own code.
            task.add_done_callback(lambda _: self._finish(journal) if task.cancelled() else None)

    async def wait(self, conversation: str) -> None:
        if running := self._running.get(conversation):
            await asyncio.wait([running.task])

    async def follow(self, conversation: Conversation, after: int) -> AsyncIterator[Update]:
        journal = await self.load(conversation)
        if self.is_running(conversation.id):
            async for update in journal.follow(after):
                yield update
        else:
            for update in journal.since(after):
                yield update

    async def stop(self, conversation: Conversation, by: str) -> None:
        ending = TaskEnded(status="failed", error=t("Stopped by {by}.", by=by), stopped=True, by=by)
        if running := self._running.get(conversation.id):
            running.if_cancelled = ending
            running.task.cancel()
            await self.wait(conversation.id)
        elif (journal := await self.load(conversation)).undecided() or is_unfinished(journal):
            self.end(journal, ending)

    def decide(self, journal: Journal, decision: Decided) -> None:
        call = next(approval.call for approval in journal.undecided() if approval.id == decision.approval)
        journal.append(decision)
        detail = {"approval": decision.approval, "owner": journal.user, "reason": decision.reason}
        if decision.covers:
            detail["for_task"] = decision.covers.site or decision.covers.tool
        self._audit.record(
            decision.by or journal.user,
            "decision",
            decision.verdict,
            tool=call.tool,
            conversation=journal.id,
            detail=detail,
        )

    def end(self, journal: Journal, ending: TaskEnded, *, expired: bool = False) -> None:
        if ending.status == "failed":
            if draft := journal.draft():
                with suppress(DiskFullError):
                    journal.append(AssistantSaid(text=draft))
            for approval in journal.undecided():
                verdict: Literal["expired", "rejected"] = "expired" if expired else "rejected"
                self.decide(journal, Decided(approval=approval.id, verdict=verdict, by=ending.by, reason=ending.error))
            self._agent.gate.abandon(journal, ending.error)
            if journal.unread():
                with suppress(DiskFullError):
                    journal.append(Noticed(text=UNREAD))
        journal.append(ending)
        self._on_end(journal, ending)
        self.ended.set()
        self._suspended.discard(journal.id)
        self._watch_approvals(journal)
        if journal.unsaved:
            self._unsaved.add(journal)
            self._sweep_within(RETRY_SECONDS)

    async def drain(self) -> None:
        """Take no new task, give those that run a while to end, and then let only their running calls finish."""
        self._closed_until = float("inf")
        try:
            if self._running:
                await asyncio.wait([running.task for running in self._running.values()], timeout=DRAIN_SECONDS)
            await asyncio.gather(*map(self._cancel_between_calls, list(self._running.values())))
        finally:
            self._closed_until = time.monotonic() + CLOSED_SECONDS
            self._sweep_within(CLOSED_SECONDS)

    async def close(self) -> None:
        for running in list(self._running.values()):
            running.task.cancel()
        await asyncio.gather(*map(self.wait, list(self._running)))
        for journal in self._unsaved:
            journal.save()

    def _read(self, conversation: Conversation) -> Journal:
        return Journal(conversation, self._store, self._agent.settings.secrets)

    def _sweep_within(self, seconds: float) -> None:
        self._next_sweep = min(self._next_sweep, time.monotonic() + seconds)
        self._sooner.set()

    def _watch_approvals(self, journal: Journal) -> None:
        for approval in journal.undecided():
            self._sweep_within(max(approval.expires - time.time(), 0.01))

    async def _attend_to(self, conversations: list[Conversation]) -> None:
        for conversation in conversations:
            try:
                journal = await self.load(conversation)
                if journal.id in self._suspended and (row := self._resumable(journal)):
                    self._resume(journal, row)
                else:
                    self.bring_to_rest(journal)
                    self._watch_approvals(journal)
            except Exception:
                log.exception("Conversation %s cannot be opened", conversation.id)

    def _resumable(self, journal: Journal) -> TaskRow | None:
        row = self._rows.get(journal.id, journal.task()[0].seq)
        return row if row and may_resume(journal, row, self._agent.settings.agent.approval_seconds) else None

    def _resume(self, journal: Journal, row: TaskRow) -> None:
        if (closed := self._closed_until - time.monotonic()) > 0:
            self._sweep_within(closed)
        elif self._lasting:
            try:
                caller = self._accounts.caller(journal.user)
                self._rows.count_restart(
                    row.id, fruitless_restarts(journal, row) + 1, len(journal.of_task(AssistantSaid))
                )
                journal.append(Noticed(text=RESUMED, broken_off=journal.draft()))
            except FerryError:
                self.end(journal, _restarted())
            else:
                self.start(journal, caller)

    async def _cancel_between_calls(self, running: _Running) -> None:
        journal = running.journal
        while not running.task.done() and any(map(journal.started, journal.open_calls())):
            await asyncio.wait([running.task], timeout=0.05)
        running.task.cancel()
        await self.wait(journal.id)

    async def _run(self, journal: Journal, caller: Caller, origin: Origin) -> None:
        settings, limits = self._agent.settings, self._agent.settings.agent
        try:
            allowance = Allowance(steps=limits.max_steps, tokens=limits.max_tokens, seconds=limits.max_seconds)
            allowance = self._rows.claim(journal.id, journal.task()[0].seq, origin, allowance)
            ending = await Task(self._agent, journal, lambda: self._accounts.as_now(caller), allowance).run()
        except FerryError as error:
            ending = TaskEnded(status="failed", error=settings.secrets.mask(_for_its_user(error)))
        except Exception as error:
            log.exception("The task in conversation %s failed", journal.id)
            ending = TaskEnded(status="failed", error=unexpected(error))
        self._finish(journal, ending)

    def _finish(self, journal: Journal, ending: TaskEnded | None = None) -> None:
        running = self._running.pop(journal.id)
        try:
            if not (ending or running.if_cancelled) and self._lasting and self._resumable(journal):
                self._suspended.add(journal.id)
                journal.save_draft()
            else:
                self.end(journal, ending or running.if_cancelled or _restarted())
            with suppress(DiskFullError):
                self._rows.release(journal.id, journal.task()[0].seq)
        except FerryError as error:
            # The database is failing. A later sweep ends the task.
            log.error("%s", error)
            journal.show(TaskEnded(status="failed", error=str(error), seq=journal.last))
            self._sweep_within(RETRY_SECONDS)
        finally:
            journal.release()


def _for_its_user(error: FerryError) -> str:
    """What went wrong with a model's server is for whoever can mend it."""
    if isinstance(error, BusyError):
        advice = t("The model is busy. Try again in a moment.")
    elif isinstance(error, PromptTooLongError):
        advice = t("This is more than the model can read at once. Send less, or start a new conversation.")
    elif isinstance(error, ModelError) and not isinstance(error, NoModelAllowedError):
        advice = t("The model could not answer. Try again later, and tell an admin if it goes on.")
    else:
        return str(error)
    return sentences(advice, for_admins("{error}", error=error))


def _restarted() -> TaskEnded:
    return TaskEnded(status="failed", error=RESTARTED)
