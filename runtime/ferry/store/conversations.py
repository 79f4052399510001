"""Stored conversations, with their events and traces."""

import json
import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel
from sqlalchemy import bindparam, delete, exists, func, insert, or_, select, update

from ferry.store.database import Database
from ferry.store.events import EVENT, ApprovalAsked, Event, TaskEnded
from ferry.store.schema import approvals, conversations, events, traces

Status = Literal["new", "running", "waiting", "done", "failed"]

# After a rollback the store may hold kinds of event that only the later release knows.
_KNOWN_TYPES = [kind.model_fields["type"].default for kind in get_args(get_args(Event)[0])]
_TOUCH = update(conversations).where(conversations.c.id == bindparam("conversation"))


class Conversation(BaseModel, frozen=True):
    id: str
    user: str
    title: str
    status: Status
    created: float
    updated: float


class TraceEntry(BaseModel, frozen=True):
    at: float
    kind: str
    detail: dict[str, Any]


class ConversationStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, user: str, title: str = "") -> Conversation:
        now = time.time()
        made = Conversation(id=secrets.token_hex(8), user=user, title=title, status="new", created=now, updated=now)
        with self._database.begin(durable=False) as connection:
            connection.execute(insert(conversations), made.model_dump())
        return made

    def get(self, conversation: str) -> Conversation | None:
        return next(iter(self._select(conversations.c.id == conversation)), None)

    def of_approval(self, approval: str) -> Conversation | None:
        holder = select(approvals.c.conversation).where(approvals.c.id == approval).scalar_subquery()
        return next(iter(self._select(conversations.c.id == holder)), None)

    def with_status(self, status: Status) -> list[Conversation]:
        return self._select(conversations.c.status == status)

    def titled(self, user: str, title: str) -> list[Conversation]:
        return self._select(conversations.c.user == user, conversations.c.title == title, limit=10)

    def of_user(self, user: str, search: str = "", before: float | None = None, limit: int = 200) -> list[Conversation]:
        conditions = [conversations.c.user == user]
        if before is not None:
            conditions.append(conversations.c.updated < before)
        if search:
            said = exists().where(
                events.c.conversation == conversations.c.id,
                events.c.type.in_(["user", "assistant"]),
                func.json_extract(events.c.data, "$.text").contains(search, autoescape=True),
            )
            conditions.append(or_(conversations.c.title.contains(search, autoescape=True), said))
        return self._select(*conditions, limit=limit)

    def rename(self, conversation: str, title: str) -> None:
        with self._database.begin(durable=False) as connection:
            connection.execute(_TOUCH, {"conversation": conversation, "title": title})

    def delete(self, conversation: str) -> None:
        with self._database.begin() as connection:
            connection.execute(delete(conversations).where(conversations.c.id == conversation))

    def delete_of_user(self, user: str) -> None:
        with self._database.begin() as connection:
            connection.execute(delete(conversations).where(conversations.c.user == user))

    def prune(self, conversations_before: float, traces_before: float) -> None:
        over = conversations.c.status.not_in(["running", "waiting"])
        with self._database.begin() as connection:
            connection.execute(delete(conversations).where(over, conversations.c.updated < conversations_before))
            connection.execute(delete(traces).where(traces.c.at < traces_before))

    def events(self, conversation: str) -> tuple[list[Event], int]:
        """The events that this release understands, and the number of the last one of any kind."""
        query = select(events).where(events.c.conversation == conversation).order_by(events.c.seq)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return [EVENT.validate_json(row.data) for row in rows if row.type in _KNOWN_TYPES], rows[-1].seq if rows else 0

    def append(self, conversation: str, event: Event, traced: Sequence[TraceEntry], *, durable: bool) -> None:
        key = {"conversation": conversation}
        status = event.status if isinstance(event, TaskEnded) else "running"
        with self._database.begin(durable=durable) as connection:
            data = event.model_dump_json()
            connection.execute(insert(events), {**key, "seq": event.seq, "type": event.type, "data": data})
            connection.execute(_TOUCH, {**key, "status": status, "updated": event.at})
            if isinstance(event, ApprovalAsked):
                connection.execute(insert(approvals), {**key, "id": event.id})
            if traced:
                rows = [{**key, "at": each.at, "kind": each.kind, "detail": json.dumps(each.detail)} for each in traced]
                connection.execute(insert(traces), rows)

    def traces(self, conversation: str) -> list[TraceEntry]:
        query = select(traces).where(traces.c.conversation == conversation).order_by(traces.c.id)
        with self._database.read() as connection:
            rows = connection.execute(query)
            return [TraceEntry(at=row.at, kind=row.kind, detail=json.loads(row.detail)) for row in rows]

    def _select(self, *conditions: Any, limit: int | None = None) -> list[Conversation]:
        query = select(conversations).where(*conditions).order_by(conversations.c.updated.desc()).limit(limit)
        with self._database.read() as connection:
            return [Conversation.model_validate(row._mapping) for row in connection.execute(query)]
