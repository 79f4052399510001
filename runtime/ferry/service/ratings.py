"""Marking an answer good or bad."""

import time
from collections.abc import Callable

from ferry.errors import ForbiddenError
from ferry.i18n import t
from ferry.service.conversations import Conversations
from ferry.store.events import AssistantSaid, UserSaid
from ferry.store.journal import Journal
from ferry.store.ratings import Rating, RatingStore
from ferry.tools.tool import Caller

QUOTED = 500  # Characters.


class Ratings:
    def __init__(self, conversations: Conversations, store: RatingStore, changed: Callable[[str], None]) -> None:
        """`changed` is told whose other tabs should look again."""
        self._changed = changed
        self._conversations = conversations
        self.store = store

    async def give(self, caller: Caller, conversation: str, task: int, good: bool, comment: str) -> Rating:
        journal = await self._own(caller, conversation)
        asked, *events = journal.task_at(task)
        assert isinstance(asked, UserSaid)
        replies = [event for event in events if isinstance(event, AssistantSaid)]
        answer = "\n\n".join(reply.text for reply in replies if reply.text and not reply.calls)
        rating = Rating(
            conversation=journal.id,
            user=journal.user,
            task=task,
            good=good,
            comment=comment,
            question=(asked.text or ", ".join(file.name for file in asked.files))[:QUOTED],
            answer=answer[:QUOTED],
            model=next((reply.model for reply in reversed(replies) if reply.model), ""),
            at=time.time(),
        )
        self.store.save(rating)
        self._changed(caller.name)
        return rating

    async def withdraw(self, caller: Caller, conversation: str, task: int) -> None:
        self.store.remove((await self._own(caller, conversation)).id, task)
        self._changed(caller.name)

    def of(self, caller: Caller, conversation: str) -> list[Rating]:
        return self.store.of_conversation(self._conversations.get(caller, conversation).id)

    async def _own(self, caller: Caller, conversation: str) -> Journal:
        journal = await self._conversations.load(caller, conversation)
        if journal.user != caller.name:
            raise ForbiddenError(t("Only {user} may rate the answers in this conversation.", user=journal.user))
        return journal
