"""Who did what, when, and how it ended. Entries are only ever added, and pruned from the oldest on."""

import json
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import case, delete, func, or_, select

from ferry.errors import DiskFullError
from ferry.settings.secrets import Secrets
from ferry.store import audit_chain
from ferry.store.audit_chain import Seal, Verdict
from ferry.store.credentials import without_credentials
from ferry.store.database import Database
from ferry.store.schema import audit
from ferry.store.storable import storable
from ferry.store.usage import FERRY

log = logging.getLogger("ferry.audit")

# Entries that wait for room on the disk. Past this many, the oldest are only in the system's journal.
MOST_UNSAVED = 10_000
_PRUNED_AT_ONCE = 200


class AuditEntry(BaseModel, frozen=True):
    id: int
    time: datetime
    user: str
    action: str
    tool: str | None
    outcome: str
    conversation: str | None
    detail: dict[str, Any]
    about: str | None = Field(None, description="Whose account, key, conversation or schedule it was, if another's.")


class Audit:
    def __init__(self, database: Database, secrets: Secrets) -> None:
        self._database = database
        self._secrets = secrets
        self.counts: Counter[tuple[str, str]] = Counter()  # Since the start, by action and outcome.
        self._unsaved: deque[dict[str, Any]] = deque(maxlen=MOST_UNSAVED)
        self._logged_seal = Seal()
        self._pruning = threading.Lock()
        with suppress(DiskFullError):
            with database.begin_even_if_full() as connection:
                if late := audit_chain.link_the_rest(connection):
                    detail = {"first": late[0], "last": late[-1]}
                    audit_chain.append(connection, [_own_entry(audit_chain.LINKED_LATE, detail)])
                start = audit_chain.start_of(connection)
            if start:
                # What a stop in the middle of a pruning left.
                self._delete_through(start.through)

    def record(
        self,
        user: str,
        action: str,
        outcome: str,
        *,
        tool: str | None = None,
        conversation: str | None = None,
        detail: Mapping[str, Any] | None = None,
    ) -> None:
        entry = self._secrets.mask(
            {"user": user, "action": action, "tool": tool, "outcome": outcome, "conversation": conversation}
        )
        self.counts[action, outcome] += 1
        detail = self._secrets.mask(_fit_to_keep(tool, dict(detail or {})))
        # The detail of a call or a decision holds what a user wrote, so it stays out of the journal.
        logged = entry if tool else {**entry, "detail": detail}
        log.info("%s", json.dumps({key: value for key, value in logged.items() if value}, ensure_ascii=False))
        self._unsaved.append({**entry, "at": time.time(), "detail": json.dumps(detail)})
        self.save()

    def save(self) -> None:
        """Store what waits. A full disk must not stop the deleting or signing in that an entry tells of."""
        if self._unsaved:
            with suppress(DiskFullError):
                with self._database.begin(durable=False) as connection:
                    audit_chain.append(connection, self._unsaved)
                self._unsaved.clear()

    def log_seal(self) -> None:
        """The system's journal is a record that whoever can write the database may not be able to change."""
        with self._database.read() as connection:
            seal = audit_chain.head_of(connection)
        if seal != self._logged_seal:
            self._logged_seal = seal
            log.info("The audit log's seal is %s", seal)

    def verify(self, kept: Seal | None = None, keep_days: int = 0) -> Verdict:
        """Reads the whole log."""
        with self._pruning, self._database.read() as connection:
            connection.exec_driver_sql("BEGIN")
            return audit_chain.verify(connection, kept, keep_days)

    def prune(self, before: float) -> None:
        """Delete the entries up to the first that is not older than `before`. For a thread."""
        with self._pruning:
            with self._database.read() as connection:
                start = audit_chain.start_after(connection, before)
            if start:
                # First, so that a stop in the middle leaves no unexplained gap.
                with self._database.begin_even_if_full() as connection:
                    audit_chain.append(connection, [_own_entry(audit_chain.PRUNED, start.model_dump())])
                self._delete_through(start.through)

    def _delete_through(self, last: int) -> None:
        batch = select(audit.c.id).where(audit.c.id <= last).limit(_PRUNED_AT_ONCE)
        while True:
            with self._database.begin_even_if_full(durable=False) as connection:
                if not connection.execute(delete(audit).where(audit.c.id.in_(batch))).rowcount:
                    return

    def entries(
        self,
        *,
        user: str | None = None,
        person: str | None = None,
        tool: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[AuditEntry]:
        """Newest first. A `user` acted, and a `person` acted or was acted on. `before` is an entry's id, for paging."""
        named = func.coalesce(*(func.json_extract(audit.c.detail, f"$.{key}") for key in ("user", "owner")))
        # Format 1 stored arguments that SQLite does not read as JSON.
        whose = case((func.json_valid(audit.c.detail), named))
        query = select(audit, func.nullif(whose, audit.c.user).label("about")).order_by(audit.c.id.desc()).limit(limit)
        if user is not None:
            query = query.where(audit.c.user.collate("NOCASE") == user)
        if person is not None:
            query = query.where(or_(*(each.collate("NOCASE") == person for each in (audit.c.user, whose))))
        if tool is not None:
            query = query.where(audit.c.tool.bool_op("GLOB")(tool))
        if since is not None:
            query = query.where(audit.c.at >= since.timestamp())
        if until is not None:
            query = query.where(audit.c.at < until.timestamp())
        if before is not None:
            query = query.where(audit.c.id < before)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return [
            AuditEntry.model_validate(
                {
                    **row._mapping,
                    "time": datetime.fromtimestamp(row.at, UTC),
                    # Again, for the entries of a release that stored them as they came.
                    "detail": _fit_to_keep(row.tool, json.loads(row.detail)),
                }
            )
            for row in rows
        ]


def _own_entry(action: str, detail: dict[str, Any]) -> dict[str, Any]:
    entry = {"user": FERRY, "action": action, "tool": None, "outcome": "ok", "conversation": None}
    return entry | {"at": time.time(), "detail": json.dumps(detail)}


def _fit_to_keep(tool: str | None, detail: dict[str, Any]) -> dict[str, Any]:
    if tool is None or "arguments" not in detail:
        return detail
    return detail | {"arguments": without_credentials(tool, storable(detail["arguments"]))}
