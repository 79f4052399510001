"""One open conversation: its events so far, the way to add one, and those who follow along."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

from ferry.errors import DiskFullError, FerryError, NotFoundError
from ferry.i18n import t
from ferry.settings.secrets import Secrets
from ferry.store.conversations import Conversation, ConversationStore
from ferry.store.events import (
    ApprovalAsked,
    AssistantSaid,
    Call,
    CallEnded,
    CallStarted,
    Decided,
    Delta,
    Event,
    SkillActivated,
    StandingApproval,
    TaskEnded,
    Update,
    UserAdded,
    UserSaid,
)
from ferry.store.traces import TraceEntry

E = TypeVar("E", bound=Event)

# Between two events. A chatty server must not fill the memory, or the disk.
MOST_TRACE_ENTRIES = 500
# How much of a reply a killed service loses.
DRAFT_SECONDS = 0.25


class Journal:
    def __init__(self, conversation: Conversation, store: ConversationStore, secrets: Secrets) -> None:
        self.id = conversation.id
        self.user = conversation.user
        self.history, self.last = store.events(conversation.id)
        self.events: list[Event] = []  # The history without the tasks that a later request replaced.
        # Of the latest task, which each step asks about many times.
        self._task: list[Event] = []
        self._by_kind: defaultdict[type, list[Any]] = defaultdict(list)
        for event in self.history:
            self._index(event)
        self._store = store
        self._secrets = secrets
        self.unsaved: list[Event] = []  # They have happened, and the disk was full.
        self._traced: list[TraceEntry] = []
        self._passing: list[Update] = []
        self._followers: list[asyncio.Queue[Update | None]] = []
        self._saving_draft: asyncio.TimerHandle | None = None
        self._has_saved_draft = False
        if conversation.status == "running" and (draft := store.draft(self.id, self._before_draft())):
            self._passing, self._has_saved_draft = [Delta(text=draft)], True

    def append(self, event: E) -> E:
        """Raises: DiskFullError, unless the event tells how something ended. That is so either way, and waits."""
        event = event.model_copy(update={"seq": self.last + 1, "at": time.time()})  # type: ignore[assignment]
        try:
            self._store_unsaved()
            # A lost intent is the one loss that could run a call twice.
            self._store.append(self.id, event, self._traced, durable=isinstance(event, CallStarted))
        except DiskFullError:
            if not _is_an_ending(event):
                raise
            self.unsaved.append(event)
        self.history.append(event)
        self._index(event)
        self.last = event.seq
        self._traced.clear()
        # A message does not end the reply that is being written.
        if not isinstance(event, UserAdded):
            self._passing.clear()
            self.save_draft()
        if isinstance(event, UserSaid | Decided | TaskEnded):
            self._store.note_change(self.user)
        self._tell(event)
        return event

    def save(self) -> None:
        """Store what waits, if there is room now."""
        with suppress(DiskFullError):
            self._store_unsaved()

    def _store_unsaved(self) -> None:
        while self.unsaved:
            self._store.append(self.id, self.unsaved[0], (), durable=False)
            del self.unsaved[0]

    def trace(self, kind: str, detail: Mapping[str, Any]) -> None:
        """Stored with the next event."""
        if len(self._traced) < MOST_TRACE_ENTRIES:
            self._traced.append(TraceEntry(at=time.time(), kind=kind, detail=self._secrets.mask(dict(detail))))

    def show(self, update: Update) -> None:
        """Tell the followers, and make no event of it."""
        self._passing.append(update)
        self._tell(update)
        if isinstance(update, Delta) and update.text and not self._saving_draft:
            self._saving_draft = asyncio.get_running_loop().call_later(DRAFT_SECONDS, self.save_draft)

    def save_draft(self) -> None:
        """Store the reply so far for the next process, or drop the one that is stored."""
        if self._saving_draft:
            self._saving_draft.cancel()
            self._saving_draft = None
        if (draft := self.draft()) or self._has_saved_draft:
            # The next event reports a database that fails.
            with suppress(FerryError):
                self._store.save_draft(self.id, self._before_draft(), draft)
                self._has_saved_draft = bool(draft)

    def _before_draft(self) -> int:
        return next((event.seq for event in reversed(self.history) if not isinstance(event, UserAdded)), 0)

    def draft(self) -> str:
        """The text of the reply that is being written."""
        return "".join(update.text for update in self._passing if isinstance(update, Delta))

    def since(self, after: int) -> list[Update]:
        """Everything past event number `after`, with the reply so far."""
        return [*(event for event in self.history if event.seq > after), *self._passing]

    async def follow(self, after: int) -> AsyncIterator[Update]:
        """All `since` then, and what happens until `release`."""
        queue: asyncio.Queue[Update | None] = asyncio.Queue()
        for missed in self.since(after):
            queue.put_nowait(missed)
        self._followers.append(queue)
        try:
            while (update := await queue.get()) is not None:
                yield update
        finally:
            self._followers.remove(queue)

    def release(self) -> None:
        self._tell(None)

    def _tell(self, update: Update | None) -> None:
        for queue in self._followers:
            queue.put_nowait(update)

    def task(self) -> list[Event]:
        """The events of the latest task."""
        return list(self._task)

    def task_at(self, seq: int) -> list[Event]:
        """The events of the task that this event number began, replaced or not."""
        starts = [place for place, event in enumerate(self.history) if isinstance(event, UserSaid)]
        for start, end in pairwise([*starts, len(self.history)]):
            if self.history[start].seq == seq:
                return self.history[start:end]
        raise NotFoundError(t("This conversation has no request with the number {number}.", number=seq))

    def of_task(self, kind: type[E]) -> list[E]:
        return list(self._by_kind[kind])

    def _index(self, event: Event) -> None:
        if isinstance(event, UserSaid):
            self._task.clear()
            self._by_kind.clear()
            if event.replaces:
                self.events = [earlier for earlier in self.events if earlier.seq < event.replaces]
        self.events.append(event)
        self._task.append(event)
        self._by_kind[type(event)].append(event)

    def is_single_call(self) -> bool:
        """`ferry call` stands in for the model, and its task is over with that call."""
        return any(reply.calls and not reply.model for reply in self._by_kind[AssistantSaid][:1])

    def holds_outside_content(self, call: Call) -> bool:
        """Whether it did when the call was written. What came later cannot have steered that."""
        written = next(reply.seq for reply in self.of_task(AssistantSaid) if call in reply.calls)
        return any(
            (isinstance(event, UserSaid | UserAdded) and event.files)
            or (isinstance(event, UserSaid | CallEnded | SkillActivated | AssistantSaid) and event.outside)
            for event in self.events
            if event.seq < written
        )

    def unread(self) -> list[UserAdded]:
        """What the user has added to the task since its model's last prompt was made."""
        read_to = max((reply.read_to for reply in self.of_task(AssistantSaid)), default=0)
        return [added for added in self.of_task(UserAdded) if added.seq > read_to]

    def open_calls(self) -> list[Call]:
        ended = {result.call for result in self.of_task(CallEnded)}
        return [call for reply in self.of_task(AssistantSaid) for call in reply.calls if call.id not in ended]

    def started(self, call: Call) -> bool:
        return any(intent.call == call.id for intent in self.of_task(CallStarted))

    def decision(self, call: Call) -> tuple[ApprovalAsked, Decided] | None:
        """The latest: a call is asked about again when its tool has changed."""
        asked = {approval.id: approval for approval in self.of_task(ApprovalAsked) if approval.call == call}
        decisions = reversed(self.of_task(Decided))
        return next(((asked[each.approval], each) for each in decisions if each.approval in asked), None)

    def standing_approvals(self) -> dict[StandingApproval, str]:
        """Those of the latest task, each with where it came from."""
        given = {each: f"schedule {said.schedule}" for said in self.of_task(UserSaid) for each in said.standing}
        return given | {each.covers: f"approval {each.approval}" for each in self.of_task(Decided) if each.covers}

    def undecided(self) -> list[ApprovalAsked]:
        decided = {decision.approval for decision in self.of_task(Decided)}
        return [approval for approval in self.of_task(ApprovalAsked) if approval.id not in decided]

    def outcomes_of(self, call: Call, events: list[Event]) -> list[CallEnded]:
        """How each call in `events` with the same tool and arguments ended."""
        same = {
            other.id
            for event in events
            if isinstance(event, AssistantSaid)
            for other in event.calls
            if (other.tool, other.arguments) == (call.tool, call.arguments)
        }
        return [event for event in events if isinstance(event, CallEnded) and event.call in same]


def _is_an_ending(event: Event) -> bool:
    return isinstance(event, CallEnded | TaskEnded) or (isinstance(event, Decided) and event.verdict != "approved")
