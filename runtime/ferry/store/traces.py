"""What is recorded beside a conversation's events, to explain them.

Each prompt repeats most of the one before. So only the latest is stored whole, and each earlier one as the part in
which it differs from the next. Pruning takes the oldest first, and thus never one that another depends on.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, insert, select, update

from ferry.store.schema import traces
from ferry.store.storable import storable
from ferry.store.wordings import with_wordings, wordings_of

PROMPT = "prompt"
# How many characters at the start and at the end of `sent` are left out, since the next prompt has them.
_SHARED = "shared_with_next"


class TraceEntry(BaseModel, frozen=True):
    at: float
    kind: str
    detail: dict[str, Any]


def add_traces(connection: Connection, conversation: str, entries: Sequence[TraceEntry]) -> None:
    for entry in entries:
        if entry.kind == PROMPT and "sent" in entry.detail:
            _shorten_latest_prompt(connection, conversation, entry.detail["sent"])
        detail = json.dumps(entry.detail | wordings_of(entry.detail))
        row = {"conversation": conversation, "at": entry.at, "kind": entry.kind, "detail": detail}
        connection.execute(insert(traces), row)


def read_traces(connection: Connection, conversation: str) -> list[TraceEntry]:
    query = select(traces).where(traces.c.conversation == conversation).order_by(traces.c.id.desc())
    entries, following = [], ""
    for row in connection.execute(query):
        detail = storable(with_wordings(json.loads(row.detail)))
        if row.kind == PROMPT and "sent" in detail:
            start, end = detail.pop(_SHARED, (0, 0))
            detail["sent"] = following = following[:start] + detail["sent"] + following[len(following) - end :]
        entries.append(TraceEntry(at=row.at, kind=row.kind, detail=detail))
    return entries[::-1]


def _shorten_latest_prompt(connection: Connection, conversation: str, new: str) -> None:
    query = select(traces.c.id, traces.c.detail).where(traces.c.conversation == conversation, traces.c.kind == PROMPT)
    latest = connection.execute(query.order_by(traces.c.id.desc()).limit(1)).first()
    if latest is None or "sent" not in (detail := json.loads(latest.detail)):
        return
    old: str = detail["sent"]
    shortest = min(len(old), len(new))
    start = _longest(shortest, lambda count: old[:count] == new[:count])
    end = _longest(shortest - start, lambda count: old[len(old) - count :] == new[len(new) - count :])
    detail |= {"sent": old[start : len(old) - end], _SHARED: (start, end)}
    connection.execute(update(traces).where(traces.c.id == latest.id).values(detail=json.dumps(detail)))


def _longest(most: int, matches: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda count: not matches(count))
