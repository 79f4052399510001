"""Stored conversations, with their events and traces."""

import hashlib
import json
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel, ValidationError
from sqlalchemy import Column, ColumnElement, Connection, bindparam, delete, exists, func, insert, or_, select, update

from ferry.i18n import Translatable
from ferry.store import wordings
from ferry.store.database import BATCH_BYTES, Database
from ferry.store.events import EVENT, ApprovalAsked, Event, TaskEnded
from ferry.store.schema import approvals, conversations, drafts, events, traces
from ferry.store.storable import storable
from ferry.store.traces import TraceEntry, add_traces, read_traces

Status = Literal["new", "running", "waiting", "done", "failed"]

# After a rollback the store may hold kinds of event that only the later release knows.
_KNOWN_TYPES = [kind.model_fields["type"].default for kind in get_args(get_args(Event)[0])]
_OWN_WORDS = {"notice": "text", "end": "error", "approval": "reason", "offer": "reason", "skill": "reason"}
_TOUCH = update(conversations).where(conversations.c.id == bindparam("conversation"))


class Conversation(BaseModel, frozen=True):
    id: str
    user: str
    title: str
    status: Status
    created: float
    updated: float


class ConversationStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._opened = secrets.token_hex(4)
        self._changes: Counter[str] = Counter()

    def revision(self, user: str) -> str:
        """Differs once one of the user's conversations was added, renamed or deleted, or began or ended a task."""
        return f"{self._opened}.{self._changes[user]}"

    def note_change(self, user: str) -> None:
        self._changes[user] += 1

    def create(self, user: str, title: str = "", key: str = "") -> Conversation:
        """The same `key` gives the user the same conversation."""
        name = hashlib.sha256(f"{user}\0{key}".encode()).hexdigest()[:16] if key else ""
        if name and (made := self.get(name)):
            return made
        self.note_change(user)
        with self._database.begin(durable=False) as connection:
            return add_conversation(connection, user, title, name)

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
                events.c.type.in_(["user", "addition", "assistant"]),
                func.json_extract(events.c.data, "$.text").contains(search, autoescape=True),
            )
            conditions.append(or_(conversations.c.title.contains(search, autoescape=True), said))
        return self._select(*conditions, limit=limit)

    def rename(self, conversation: str, title: str) -> None:
        with self._database.begin(durable=False) as connection:
            connection.execute(_TOUCH, {"conversation": conversation, "title": title})

    def untouched_since(self, moment: float) -> list[Conversation]:
        """Some of those that are over."""
        over = conversations.c.status.not_in(["running", "waiting"])
        return self._select(over, conversations.c.updated < moment, limit=200)

    def saved_results(self, conversation: str) -> list[str]:
        """The files in which its calls' results were set aside."""
        facts = (func.json_extract(events.c.data, f"$.{name}") for name in ("call", "files"))
        query = select(*facts).where(events.c.conversation == conversation, events.c.type == "result")
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return [path for call, files in rows for path in json.loads(files) if path.startswith(results_prefix(call))]

    def delete_part(self, conversation: str) -> bool:
        """Delete one batch of it, and say whether there is more. The latest events go first, which leaves it whole."""
        if self._delete_batch(traces.c.detail, traces.c.id, traces.c.conversation == conversation):
            return True
        if self._delete_batch(events.c.data, events.c.seq, events.c.conversation == conversation, latest_first=True):
            return True
        with self._database.begin_even_if_full() as connection:
            connection.execute(delete(conversations).where(conversations.c.id == conversation))
        return False

    def prune_traces(self, before: float) -> bool:
        """Delete one batch, and say whether there was one."""
        return self._delete_batch(traces.c.detail, traces.c.at, traces.c.at < before)

    def shrink(self) -> bool:
        return self._database.shrink()

    def events(self, conversation: str) -> tuple[list[Event], int]:
        """The events that this release understands, and the number of the last one of any kind."""
        query = select(events).where(events.c.conversation == conversation).order_by(events.c.seq)
        found, last = [], 0
        with self._database.read() as connection:
            for row in connection.execute(query):
                last = row.seq
                if row.type in _KNOWN_TYPES:
                    found.append(_parse(row.data))
        return found, last

    def last_event(self, conversation: str) -> int:
        query = select(func.max(events.c.seq)).where(events.c.conversation == conversation)
        with self._database.read() as connection:
            return connection.execute(query).scalar() or 0

    def append(self, conversation: str, event: Event, traced: Sequence[TraceEntry], *, durable: bool) -> None:
        key = {"conversation": conversation}
        status = event.status if isinstance(event, TaskEnded) else "running"
        with self._database.begin(durable=durable) as connection:
            data = _serialized(event)
            connection.execute(insert(events), {**key, "seq": event.seq, "type": event.type, "data": data})
            connection.execute(_TOUCH, {**key, "status": status, "updated": event.at})
            if isinstance(event, ApprovalAsked):
                connection.execute(insert(approvals), {**key, "id": event.id})
            add_traces(connection, conversation, traced)

    def draft(self, conversation: str, after: int) -> str:
        query = select(drafts.c.text).where(drafts.c.conversation == conversation, drafts.c.after == after)
        with self._database.read() as connection:
            return connection.execute(query).scalar() or ""

    def save_draft(self, conversation: str, after: int, text: str) -> None:
        with self._database.begin(durable=False) as connection:
            connection.execute(delete(drafts).where(drafts.c.conversation == conversation))
            if text:
                connection.execute(insert(drafts), {"conversation": conversation, "after": after, "text": text})

    def traces(self, conversation: str) -> list[TraceEntry]:
        with self._database.read() as connection:
            return read_traces(connection, conversation)

    def _delete_batch(
        self, content: Column[str], key: Column[Any], which: ColumnElement[bool], *, latest_first: bool = False
    ) -> bool:
        query = select(key, func.length(content)).where(which).order_by(key.desc() if latest_first else key)
        edge, size = None, 0
        with self._database.read() as connection, connection.execute(query.limit(500)) as rows:
            for edge, length in rows:  # noqa: B007 - the last one is wanted
                if (size := size + length) > BATCH_BYTES:
                    break
        if edge is None:
            return False
        with self._database.begin_even_if_full(durable=False) as connection:
            connection.execute(delete(content.table).where(which, key >= edge if latest_first else key <= edge))
        return True

    def _select(self, *conditions: Any, limit: int | None = None) -> list[Conversation]:
        query = select(conversations).where(*conditions).order_by(conversations.c.updated.desc()).limit(limit)
        with self._database.read() as connection:
            return [Conversation.model_validate(row._mapping) for row in connection.execute(query)]


def add_conversation(connection: Connection, user: str, title: str, name: str = "") -> Conversation:
    now = time.time()
    made = Conversation(id=name or secrets.token_hex(8), user=user, title=title, status="new", created=now, updated=now)
    connection.execute(insert(conversations), made.model_dump())
    return made


def results_prefix(call: str) -> str:
    return f"results/{call}-"


def _serialized(event: Event) -> str:
    if coded := wordings.wordings_of(dict(event)):
        return json.dumps(event.model_dump(mode="json") | coded, ensure_ascii=False)
    return event.model_dump_json()


def _parse(data: str) -> Event:
    if f'"{wordings.KEY}":' in data:
        return EVENT.validate_python(wordings.with_wordings(json.loads(data)))
    try:
        event = EVENT.validate_json(data)
    except ValidationError:
        # Format 1 took arguments at any depth.
        event = EVENT.validate_python(storable(json.loads(data)))
    # Before format 4 a message was stored without its code. Where it has no values, its English is that code.
    if (field := _OWN_WORDS.get(event.type)) and (text := getattr(event, field)) and not {"{", "}"} & set(text):
        return event.model_copy(update={field: Translatable(text, {})})
    return event
