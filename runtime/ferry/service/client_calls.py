"""Single calls from a client whose conversation Ferry cannot see, such as one on /mcp.

Each is a task in a conversation that later calls use again. One that waits for a person gives that conversation a title
of its own, by which the same call finds it once more, after a restart too.
"""

import asyncio
import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from ferry.errors import FerryError, LimitError, NotFoundError, UsageError
from ferry.i18n import t
from ferry.service.conversations import Conversations
from ferry.service.resuming import is_unfinished
from ferry.service.tasks import Tasks
from ferry.store.conversations import ConversationStore
from ferry.store.events import ApprovalAsked, AssistantSaid, Call, CallEnded, TaskEnded, UserSaid, new_call_id
from ferry.store.journal import Journal
from ferry.tools.tool import Caller
from ferry.tools.toolbox import Toolbox
from ferry.turns import Turns

TITLE = "MCP calls"
CALLS_AT_ONCE = 8
MOST_WAITING = 20
# Each call reads its conversation, so one is closed at either of these.
MOST_CALLS, MOST_CHARACTERS = 100, 1_000_000
# For so long after an approved call has ended, the same call fetches its result.
FETCH_SECONDS = 3600
_HELD = "MCP call: "
_UNSEEN = t("These calls come from another program. Ferry cannot see what it has read, so `guard` asks.")


@dataclass(frozen=True)
class Answer:
    conversation: str
    state: CallEnded | ApprovalAsked
    fetched: bool = False  # It is about an earlier call, which had to wait.


class ClientCalls:
    def __init__(self, conversations: Conversations, tasks: Tasks, store: ConversationStore, toolbox: Toolbox) -> None:
        self._conversations, self._tasks, self._store, self._toolbox = conversations, tasks, store, toolbox
        self._turns = Turns(128 * CALLS_AT_ONCE, share=CALLS_AT_ONCE)
        self._asking: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def call(self, caller: Caller, tool: str, arguments: dict[str, Any]) -> Answer:
        """Pass a call through the gate, or tell what became of the same one that had to wait."""
        call = Call(id=new_call_id(), tool=tool[:100], arguments=arguments)
        title = _title_of(call)
        async with self._turns.slot(caller.name):
            if earlier := await self._fetch(caller, title, call):
                return earlier
            if not self._asks(caller, tool):
                return await self._start(caller, call)
            # The same call sent twice at once must not be put to the user twice.
            async with self._asking.setdefault((caller.name, title), asyncio.Lock()):
                if earlier := await self._fetch(caller, title, call):
                    return earlier
                self._require_room(caller)
                return await self._start(caller, call)

    async def _start(self, caller: Caller, call: Call) -> Answer:
        journal = await self._free_journal(caller)
        journal.append(UserSaid(text=f"{_HELD}{call.tool}"))
        journal.append(AssistantSaid(calls=(call,)))
        self._tasks.start(journal, caller, "call")
        state = await self._settled(journal, call)
        if isinstance(state, ApprovalAsked):
            self._store.rename(journal.id, _title_of(call))
        return Answer(journal.id, state)

    async def _fetch(self, caller: Caller, title: str, again: Call) -> Answer | None:
        for conversation in self._store.titled(caller.name, title):
            journal = await self._tasks.load(conversation)
            calls = _calls_in(journal)
            if not calls or _title_of(calls[-1]) != _title_of(again):
                continue
            self._tasks.bring_to_rest(journal)
            state = await self._settled(journal, calls[-1])
            if isinstance(state, CallEnded):
                self._store.rename(journal.id, TITLE)
                if time.time() - state.at > FETCH_SECONDS:
                    continue
            return Answer(journal.id, state, fetched=True)
        return None

    async def _settled(self, journal: Journal, call: Call) -> CallEnded | ApprovalAsked:
        if not _result_of(journal, call):
            await self._tasks.wait(journal.id)
        if state := _result_of(journal, call) or next((e for e in journal.undecided() if e.call.id == call.id), None):
            return state
        raise FerryError(
            t("How the call ended could not be stored. See conversation {id} before you repeat it.", id=journal.id)
        )

    def _asks(self, caller: Caller, name: str) -> bool:
        tool = self._toolbox.visible(caller).get(name)
        return tool is not None and self._toolbox.ruling(tool, caller).permission in ("ask", "guard")

    def _require_room(self, caller: Caller) -> None:
        waiting = self._store.with_status("waiting")
        if sum(each.user == caller.name and each.title.startswith(_HELD) for each in waiting) >= MOST_WAITING:
            raise LimitError(
                t(
                    "{most_waiting} calls wait for approval already. Approve or reject those first.",
                    most_waiting=MOST_WAITING,
                )
            )

    async def _free_journal(self, caller: Caller) -> Journal:
        """Free only until the caller's next `await`."""
        for conversation in self._store.titled(caller.name, TITLE):
            with suppress(NotFoundError):
                journal = await self._conversations.load(caller, conversation.id)
                if self._conversations.get(caller, journal.id).title != TITLE or not self._is_free(journal):
                    continue
                if not _is_full(journal):
                    self._tasks.admit()
                    return journal
                self._store.rename(journal.id, f"{TITLE} to {time.strftime('%Y-%m-%d %H:%M')}")
        self._tasks.admit()
        journal = self._tasks.journal(self._conversations.create(caller, TITLE))
        journal.append(UserSaid(text=TITLE))
        # This marks the conversation as holding outside content, for good.
        journal.append(AssistantSaid(text=_UNSEEN, outside=True))
        journal.append(TaskEnded(status="done"))
        return journal

    def _is_free(self, journal: Journal) -> bool:
        busy = self._tasks.is_running(journal.id) or is_unfinished(journal) or journal.undecided()
        return not busy and _is_marked(journal) and journal.is_single_call()


def _title_of(call: Call) -> str:
    try:
        written = json.dumps(call.arguments, sort_keys=True, allow_nan=False)
    except ValueError:
        raise UsageError(t("The arguments hold NaN or Infinity, which JSON has not. Send numbers.")) from None
    return f"{_HELD}{call.tool} ({hashlib.sha256(written.encode()).hexdigest()[:12]})"


def _calls_in(journal: Journal) -> list[Call]:
    """Those of the client. The user may have gone on in the conversation, with a model."""
    replies = (event for event in journal.history if isinstance(event, AssistantSaid) and not event.model)
    return [call for reply in replies for call in reply.calls]


def _result_of(journal: Journal, call: Call) -> CallEnded | None:
    return next((e for e in reversed(journal.history) if isinstance(e, CallEnded) and e.call == call.id), None)


def _is_marked(journal: Journal) -> bool:
    return any(isinstance(event, AssistantSaid) and event.outside for event in journal.history[:2])


def _is_full(journal: Journal) -> bool:
    calls = _calls_in(journal)
    results = sum(len(event.text) for event in journal.history if isinstance(event, CallEnded))
    return len(calls) >= MOST_CALLS or results + sum(len(str(call.arguments)) for call in calls) >= MOST_CHARACTERS
