"""Who did what, when, and how it ended. Entries are only ever added."""

import json
import logging
import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import insert, select

from ferry.settings.secrets import Secrets
from ferry.store.database import Database
from ferry.store.schema import audit

log = logging.getLogger("ferry.audit")


class AuditEntry(BaseModel, frozen=True):
    id: int
    time: datetime
    user: str
    action: str
    tool: str | None
    outcome: str
    conversation: str | None
    detail: dict[str, Any]


class Audit:
    def __init__(self, database: Database, secrets: Secrets) -> None:
        self._database = database
        self._secrets = secrets
        self.counts: Counter[tuple[str, str]] = Counter()  # Since the start, by action and outcome.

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
        detail = self._secrets.mask(dict(detail or {}))
        # The detail of a call or a decision holds what a user wrote, so it stays out of the journal.
        logged = entry if tool else {**entry, "detail": detail}
        log.info("%s", json.dumps({key: value for key, value in logged.items() if value}, ensure_ascii=False))
        stored = json.dumps(detail)
        with self._database.begin(durable=False) as connection:
            connection.execute(insert(audit), {**entry, "at": time.time(), "detail": stored})

    def entries(
        self,
        *,
        user: str | None = None,
        tool: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[AuditEntry]:
        """Newest first. `tool` is a glob, and `before` an entry's id, for paging."""
        query = select(audit).order_by(audit.c.id.desc()).limit(limit)
        if user is not None:
            query = query.where(audit.c.user == user)
        if tool is not None:
            query = query.where(audit.c.tool.bool_op("GLOB")(tool))
        if since is not None:
            query = query.where(audit.c.at >= since.timestamp())
        if until is not None:
            query = query.where(audit.c.at < until.timestamp())
        if before is not None:
            query = query.where(audit.c.id < before)
        with self._database.read() as connection:
            return [
                AuditEntry.model_validate(
                    {**row._mapping, "time": datetime.fromtimestamp(row.at, UTC), "detail": json.loads(row.detail)}
                )
                for row in connection.execute(query)
            ]
