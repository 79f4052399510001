"""A row for each task: where it came from, its budget, and which process runs it. Its state is in the events."""

import secrets
import time
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.dialects.sqlite import insert

from ferry.errors import ConflictError
from ferry.i18n import t
from ferry.store.database import Database
from ferry.store.schema import tasks

# "api" is a request on /v1, and "call" a single call. Both end with the connection that waits for them.
Origin = Literal["person", "schedule", "api", "call"]

LEASE_SECONDS = 1800


class Allowance(BaseModel, frozen=True):
    steps: int | None  # None: as the model's profile has it.
    tokens: int
    seconds: float


@dataclass(frozen=True)
class TaskRow:
    id: str
    origin: Origin
    allowance: Allowance
    resumable: bool
    restarts: int  # Since it last made a step.
    resumed_at: int  # How many replies it had when it was last taken up.


class TaskStore:
    """One process's access. A task is that process's own for as long as it renews its lease."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._owner = secrets.token_hex(8)

    def get(self, conversation: str, event: int) -> TaskRow | None:
        """`event` is the number of the task's request."""
        with self._database.read() as connection:
            row = connection.execute(select(tasks).where(*_key(conversation, event))).first()
        if row is None:
            return None
        allowance = Allowance.model_validate_json(row.allowance)
        return TaskRow(row.id, row.origin, allowance, row.resumable, row.restarts, row.resumed_at)

    def claim(self, conversation: str, event: int, origin: Origin, allowance: Allowance) -> Allowance:
        """Returns its budget. A task that has a row keeps its own.

        Raises: ConflictError while another process holds it.
        """
        now = time.time()
        lease = {"owner": self._owner, "lease_until": now + LEASE_SECONDS}
        new = {"id": secrets.token_hex(8), "conversation": conversation, "event": event, "origin": origin}
        new |= {
            "allowance": allowance.model_dump_json(),
            "resumable": origin in ("person", "schedule"),
            "restarts": 0,
            "resumed_at": 0,
        }
        free = or_(tasks.c.owner.is_(None), tasks.c.owner == self._owner, tasks.c.lease_until < now)
        upsert = (
            insert(tasks).values(new | lease).on_conflict_do_update(["conversation", "event"], set_=lease, where=free)
        )
        with self._database.begin(durable=False) as connection:
            row = connection.execute(upsert.returning(tasks.c.allowance)).first()
        if row is None:
            raise ConflictError(t("Another Ferry process is running this task."))
        return Allowance.model_validate_json(row.allowance)

    def count_restart(self, task: str, restarts: int, replies: int) -> None:
        with self._database.begin() as connection:
            connection.execute(update(tasks).where(tasks.c.id == task).values(restarts=restarts, resumed_at=replies))

    def renew(self) -> None:
        lease = update(tasks).where(tasks.c.owner == self._owner).values(lease_until=time.time() + LEASE_SECONDS)
        with self._database.begin(durable=False) as connection:
            connection.execute(lease)

    def release(self, conversation: str, event: int) -> None:
        own = update(tasks).where(*_key(conversation, event), tasks.c.owner == self._owner)
        with self._database.begin(durable=False) as connection:
            connection.execute(own.values(owner=None))

    def release_all(self) -> None:
        """For a process that knows itself to be the only one, as it is with SQLite."""
        with self._database.begin_even_if_full(durable=False) as connection:
            connection.execute(update(tasks).where(tasks.c.owner.is_not(None)).values(owner=None))

    def forbid_resuming(self) -> None:
        """For a copy of the database: the original may have gone on, and run the next calls already."""
        with self._database.begin() as connection:
            connection.execute(update(tasks).values(resumable=False, owner=None))


def _key(conversation: str, event: int) -> tuple[ColumnElement[bool], ...]:
    return tasks.c.conversation == conversation, tasks.c.event == event
