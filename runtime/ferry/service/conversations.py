"""Who may do what with a conversation. An admin may read, stop and decide anyone's, but speak only in their own."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from ferry.agent.loop import Agent
from ferry.errors import ConflictError, FerryError, ForbiddenError, LimitError, NotFoundError, UsageError
from ferry.gateway.choice import ModelChoice
from ferry.i18n import Language, language_of_text, sentences, t
from ferry.service import reports
from ferry.service.accounts import Accounts
from ferry.service.decisions import decision_on, too_late
from ferry.service.memory import Memory
from ferry.service.resending import differences, holds_history, named_after, replaced_by, sent_before
from ferry.service.tasks import Tasks
from ferry.service.titles import one_line, title_for
from ferry.settings.gateway import DEFAULT_MODEL
from ferry.store.audit import Audit
from ferry.store.conversations import Conversation, ConversationStore
from ferry.store.events import (
    AssistantSaid,
    Call,
    Decided,
    File,
    Noticed,
    TaskEnded,
    Update,
    UserAdded,
    UserSaid,
    new_call_id,
)
from ferry.store.journal import Journal
from ferry.store.schedules import Schedule
from ferry.store.tasks import Origin
from ferry.tools.gate import no_such_tool
from ferry.tools.tool import Caller

LONGEST_MESSAGE = 500_000
LONGEST_TITLE = 200
MOST_FILES = 50
MOST_ADDITIONS = 100

Exchange = tuple[str, str]  # What the user said, and the answer.


class Conversations:
    def __init__(
        self, agent: Agent, tasks: Tasks, store: ConversationStore, accounts: Accounts, memory: Memory, audit: Audit
    ) -> None:
        self._audit = audit
        self._agent = agent
        self._tasks = tasks
        self._store = store
        self._accounts = accounts
        self._memory = memory
        self._deleting: set[str] = set()

    def create(self, caller: Caller, title: str = "", key: str = "") -> Conversation:
        return self._store.create(caller.name, _title(title), key)

    async def with_history(self, caller: Caller, history: Sequence[Exchange]) -> Conversation:
        """For clients that send the whole history each time: the conversation that it came from, or one made of it.

        Going on in the first keeps its results, its mark of outside content and the engine's cache.
        """
        title = title_for(history[0][0]) if history else ""
        for conversation in self._store.titled(caller.name, title) if history else ():
            busy = self._tasks.is_running(conversation.id) or conversation.id in self._deleting
            if not busy and holds_history(await self._tasks.load(conversation), history):
                return conversation
        conversation = self.create(caller, title)
        journal = self._tasks.journal(conversation)
        for asked, answer in history:
            journal.append(UserSaid(text=asked))
            journal.append(AssistantSaid(text=answer, outside=True))
            journal.append(TaskEnded(status="done"))
            await asyncio.sleep(0)  # A history can have thousands of turns.
        return conversation

    def search(
        self, caller: Caller, text: str = "", before: float | None = None, limit: int = 200
    ) -> list[Conversation]:
        """The caller's own, newest first. `before` is the `updated` of the last one on the page before."""
        return self._store.of_user(caller.name, text, before, limit)

    def get(self, caller: Caller, conversation: str) -> Conversation:
        found = self._store.get(conversation)
        if found is None or found.id in self._deleting or not (found.user == caller.name or caller.admin):
            raise NotFoundError(
                t("There is no conversation {conversation!r} of yours.", conversation=conversation[:40])
            )
        return found

    async def load(self, caller: Caller, conversation: str) -> Journal:
        """Read it off the event loop. While the result is held, nothing else here reads it again."""
        return await self._tasks.load(self.get(caller, conversation))

    async def load_approval(self, caller: Caller, approval: str) -> Journal:
        return await self._tasks.load(self._holder_of(caller, approval))

    def rename(self, caller: Caller, conversation: str, title: str) -> Conversation:
        found = self.get(caller, conversation)
        self._store.rename(found.id, _title(title))
        self._store.note_change(found.user)
        self._record(caller, "conversation.rename", found)
        return self.get(caller, conversation)

    async def delete(self, caller: Caller, conversation: str) -> None:
        found = self.get(caller, conversation)
        await self._delete(found, caller.name)
        self._record(caller, "conversation.delete", found)
        await self.give_room_back()

    async def delete_of_user(self, user: str) -> None:
        for conversation in self._store.with_status("running"):
            if conversation.user == user:
                await self._tasks.stop(conversation, user)
        while found := self._store.of_user(user):
            for conversation in found:
                await self._delete(conversation, user)

    async def prune(self, untouched_since: float) -> None:
        while found := await asyncio.to_thread(self._store.untouched_since, untouched_since):
            for conversation in found:
                # Someone may have gone on with it meanwhile.
                if self._store.get(conversation.id) == conversation:
                    await self._delete(conversation, conversation.user)

    async def give_room_back(self) -> None:
        while await asyncio.to_thread(self._store.shrink):
            pass

    async def keep_attachments(self, caller: Caller, paths: Sequence[str]) -> None:
        """Before `ask`, so that the message points to what the files hold now."""
        if paths:
            workspace = self._agent.workspaces.of(caller.name)
            await workspace.run(workspace.look_at, [workspace.describe(path).path for path in paths[:MOST_FILES]])

    def ask(
        self,
        caller: Caller,
        conversation: str,
        text: str,
        files: Sequence[str] = (),
        *,
        instructions: str = "",
        without_skills: Sequence[str] = (),
        origin: Origin = "person",
        model: str | None = None,
        language: Language | None = None,
        key: str = "",
        replaces: int = 0,
    ) -> int:
        """Start a task, or add to the one that runs. Returns the event number to follow from.

        `files` are in the workspace already. Without `model`, the conversation keeps the one that was chosen last.
        A message whose `key` has come before is not taken again. `replaces` is the number of an earlier request.
        """
        if not text.strip() and not files:
            raise UsageError(t("The message is empty. Write something, or attach a file."))
        if len(text) + len(instructions) > LONGEST_MESSAGE:
            raise LimitError(
                t(
                    "A message has at most {longest_message:,} characters. Attach long text as a file.",
                    longest_message=LONGEST_MESSAGE,
                )
            )
        found = self.get(caller, conversation)
        if found.user != caller.name:
            whose = t("This conversation is {user}'s.", user=found.user)
            raise ForbiddenError(sentences(whose, t("Add `--user {user}` to go on as them.", user=found.user)))
        journal = self._tasks.journal(found)
        if sent := sent_before(journal, key):
            return sent.seq - 1
        if self._tasks.is_running(found.id):
            added = UserAdded(text=text, files=self._attached(caller, files), key=key)
            return self._add_to_task(journal, added, allowed=origin == "person" and not replaces)
        self._tasks.admit()
        replaced = replaced_by(journal, replaces) if replaces else []
        model = model or next((e.model for e in reversed(journal.events) if e.type == "user"), "") or DEFAULT_MODEL
        self._agent.gateway.require_known(ModelChoice(model, caller.belongs))
        asked = UserSaid(
            text=text,
            files=self._attached(caller, files),
            date=self._today(),
            instructions=instructions,
            without_skills=tuple(without_skills),
            model="" if model == DEFAULT_MODEL else model,
            memory=self._memory.for_prompt(caller.name),
            language=language or language_of_text(text),
            key=key,
            replaces=replaces,
            outside=any(isinstance(event, UserSaid) and event.outside for event in replaced[:1]),
        )
        self._tasks.bring_to_rest(journal)
        if waiting := journal.undecided():
            passed_over = t("The user went on without approving.")
            self._tasks.end(journal, TaskEnded(status="failed", error=passed_over, stopped=True, by=caller.name))
        if not found.title or (replaced and named_after(found, replaced[0])):
            self._store.rename(found.id, title_for(text or files[0]))
        after = journal.append(asked).seq - 1
        if waiting:
            journal.append(Noticed(text=t("The call that waited for approval was not made, since you went on.")))
        for notice in differences(replaced, asked):
            journal.append(Noticed(text=notice))
        self._tasks.start(journal, caller, "call" if caller.every_group else origin)
        return after

    def run_schedule(self, schedule: Schedule, conversation: Conversation, notice: str) -> None:
        """Start the task of a run, in the conversation that was made for it."""
        caller, journal = self._accounts.caller(schedule.user), self._tasks.journal(conversation)
        asked = UserSaid(
            text=schedule.text,
            date=self._today(),
            model=schedule.model,
            memory=self._memory.for_prompt(caller.name),
            language=language_of_text(schedule.text),
            schedule=schedule.id,
            standing=schedule.standing,
            outside=schedule.outside,
        )
        journal.append(asked)
        if notice:
            journal.append(Noticed(text=notice))
        try:
            self._agent.gateway.require_known(ModelChoice(schedule.model or DEFAULT_MODEL, caller.belongs))
        except FerryError as error:
            self._tasks.end(journal, TaskEnded(status="failed", error=str(error)))
        else:
            self._tasks.start(journal, caller, "schedule")

    async def call(
        self,
        caller: Caller,
        tool: str,
        arguments: dict[str, Any],
        files: Sequence[str] = (),
        *,
        approved: bool = False,
        language: Language = "en",
    ) -> reports.SingleCall:
        """One call through the gate, in a new conversation. Only the checks pass `approved`."""
        if tool not in (tools := self._agent.chooser.toolbox.visible(caller)):
            advice = t("`ferry tools` lists them, and `ferry doctor` says if a server failed to start.")
            raise UsageError(sentences(no_such_tool(tool[:100], tools), advice))
        await self.keep_attachments(caller, files)
        self._tasks.admit()
        attached = self._attached(caller, files)
        journal = self._tasks.journal(self.create(caller, tool))
        journal.append(UserSaid(text=f"ferry call {tool}", files=attached, date=self._today(), language=language))
        journal.append(AssistantSaid(calls=(Call(id=new_call_id(), tool=tool, arguments=arguments),)))
        await self._run_to_end(journal, caller)
        if approved and journal.undecided():
            self._tasks.decide(journal, Decided(approval=journal.undecided()[0].id, verdict="approved", by=caller.name))
            await self._run_to_end(journal, caller)
        report = reports.report(journal)
        approval = report.approvals[0].id if report.approvals else None
        return reports.SingleCall(**dict(report.calls[0]), conversation=journal.id, approval=approval)

    async def approvals(self, caller: Caller, *, everyones: bool = False) -> list[reports.Approval]:
        return [
            approval
            for conversation in [*self._store.with_status("waiting"), *self._store.with_status("running")]
            if conversation.user == caller.name or (everyones and caller.admin)
            if conversation.id not in self._deleting
            for approval in reports.approvals(await self._tasks.load(conversation))
            if approval.expires >= time.time()
        ]

    async def decision(self, caller: Caller, approval: str) -> Decided | None:
        return decision_on(await self.load_approval(caller, approval), approval)

    def decide(
        self, caller: Caller, approval: str, approve: bool, reason: str = "", *, for_task: bool = False
    ) -> tuple[str, int]:
        """Returns the conversation and the event number to follow from. Nothing here awaits, so one decision wins."""
        found = self._holder_of(caller, approval)
        self._tasks.admit()
        journal = self._tasks.journal(found)
        self._tasks.bring_to_rest(journal)
        if earlier := decision_on(journal, approval):
            raise ConflictError(too_late(earlier))
        owner, after = self._accounts.caller(found.user), journal.last
        asked = next(each for each in journal.undecided() if each.id == approval)
        covers = asked.can_cover if approve and for_task else None
        verdict: Literal["approved", "rejected"] = "approved" if approve else "rejected"
        self._tasks.decide(
            journal, Decided(approval=approval, verdict=verdict, by=caller.name, reason=reason, covers=covers)
        )
        for other in journal.undecided() if covers else ():
            if other.can_cover == covers:
                self._tasks.decide(journal, Decided(approval=other.id, verdict="approved", by=caller.name))
        if approve and for_task and not covers and not journal.is_single_call():
            journal.append(Noticed(text=t("This approval covers only this call. A later one like it asks again.")))
        self._tasks.start(journal, owner)
        return found.id, after

    def follow(self, caller: Caller, conversation: str, after: int = 0) -> AsyncIterator[Update]:
        """The events past `after`, then what happens until the task ends or waits. Refuses before it is iterated."""
        return self._tasks.follow(self.get(caller, conversation), after)

    async def stop(self, caller: Caller, conversation: str) -> None:
        found = self.get(caller, conversation)
        await self._tasks.stop(found, caller.name)
        if found.status in ("running", "waiting"):
            self._record(caller, "conversation.stop", found)

    def report(self, caller: Caller, conversation: str) -> reports.Report:
        return reports.report(self._tasks.journal(self.get(caller, conversation)))

    async def outcome(self, caller: Caller, conversation: str) -> reports.Report:
        """The report, once the task has ended or waits."""
        journal = await self.load(caller, conversation)
        await self._tasks.wait(journal.id)
        return self.report(caller, conversation)

    async def trace(self, caller: Caller, conversation: str, task: int | None = None) -> reports.Trace:
        """Of the whole conversation, or of the task that the event numbered `task` began."""
        journal = await self.load(caller, conversation)
        events = list(journal.history) if task is None else journal.task_at(task)
        later = [event.at for event in journal.history if event.seq > events[-1].seq] if events else []
        start, end = (0 if task is None else events[0].at), min(later, default=math.inf)

        def gather() -> reports.Trace:
            masked = [self._agent.settings.secrets.mask(event.model_dump()) for event in events]
            entries = [entry for entry in self._store.traces(conversation) if start <= entry.at < end]
            return reports.Trace.model_validate({"conversation": conversation, "events": masked, "entries": entries})

        return await asyncio.to_thread(gather)

    def _record(self, caller: Caller, action: str, conversation: Conversation) -> None:
        """What people do with their own conversations is their affair."""
        if conversation.user != caller.name:
            self._audit.record(
                caller.name, action, "ok", conversation=conversation.id, detail={"owner": conversation.user}
            )

    def _add_to_task(self, journal: Journal, added: UserAdded, *, allowed: bool) -> int:
        if not allowed or journal.is_single_call():
            raise ConflictError(t("This conversation is still working on a message. Wait for it, or stop it."))
        if len(journal.of_task(UserAdded)) >= MOST_ADDITIONS:
            raise LimitError(
                t(
                    "A task takes at most {most_additions} further messages. Wait for it, or stop it.",
                    most_additions=MOST_ADDITIONS,
                )
            )
        return journal.append(added).seq - 1

    def _holder_of(self, caller: Caller, approval: str) -> Conversation:
        found = self._store.of_approval(approval)
        if found is None or found.id in self._deleting or not (found.user == caller.name or caller.admin):
            raise NotFoundError(t("There is no approval {approval!r} of yours.", approval=approval[:40]))
        return found

    async def _delete(self, conversation: Conversation, by: str) -> None:
        """With the files in which its results were set aside."""
        self._deleting.add(conversation.id)
        try:
            if conversation.status in ("running", "waiting"):
                await self._tasks.stop(conversation, by)
            self._tasks.forget(conversation.id)
            workspace = self._agent.workspaces.of(conversation.user)
            for path in await workspace.run(self._store.saved_results, conversation.id):
                with suppress(NotFoundError):
                    await workspace.run(workspace.delete, path, for_good=True)
            while await workspace.run(self._store.delete_part, conversation.id):
                pass
        finally:
            self._deleting.discard(conversation.id)
            self._store.note_change(conversation.user)

    async def _run_to_end(self, journal: Journal, caller: Caller) -> None:
        self._tasks.start(journal, caller, "call")
        await self._tasks.wait(journal.id)

    def _attached(self, caller: Caller, paths: Sequence[str]) -> tuple[File, ...]:
        if len(paths) > MOST_FILES:
            raise LimitError(
                t("A message has at most {most_files} files. Send the rest with another.", most_files=MOST_FILES)
            )
        workspace = self._agent.workspaces.of(caller.name)
        return tuple(
            File(name=path, size=workspace.describe(path).size, version=workspace.version_of(path))
            for path in dict.fromkeys(paths)
        )

    def _today(self) -> str:
        zone = self._agent.settings.agent.timezone
        return f"{datetime.now(ZoneInfo(zone) if zone else None):%A %Y-%m-%d}"


def _title(text: str) -> str:
    return one_line(text[: LONGEST_TITLE * 4])[:LONGEST_TITLE]
