"""What shows that no entry of the audit log was changed or removed: each one's digest covers the one before it."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from ferry.i18n import t
from ferry.i18n.fields import MessageText
from ferry.store.clock import DAY
from ferry.store.schema import audit, audit_head

# The action of the entry that says up to where the log was pruned. The chain starts there.
PRUNED = "audit.prune"
# The action of the entry that says which entries were linked only after they had been written.
LINKED_LATE = "audit.link"
_COVERED = ("id", "user", "action", "tool", "outcome", "conversation", "detail")
_MOST_FAULTS = 20
_BATCH = 2000
_HEAD = select(audit_head, select(func.max(audit.c.id)).scalar_subquery())
_ADD, _MOVE_HEAD = insert(audit), update(audit_head)


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=repr).encode()).hexdigest()


class Seal(NamedTuple):
    """An entry and its digest. Kept outside Ferry, it vouches for the log up to that entry."""

    entry: int = 0
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.entry}:{self.digest}"

    def content_after(self, entry: Mapping[Any, Any]) -> str:
        return _digest(self.digest, *(entry[name] for name in _COVERED))

    def after(self, entry: Mapping[Any, Any]) -> "Seal":
        # The time goes in last, so that a pruned entry's can be proved without its content.
        return Seal(entry["id"], _digest(self.content_after(entry), entry["at"]))


class Start(BaseModel, frozen=True):
    """The last entry that was pruned."""

    through: int
    at: float = Field(ge=0, lt=2**35)
    content: str

    @property
    def seal(self) -> Seal:
        return Seal(self.through, _digest(self.content, self.at))


class Verdict(BaseModel):
    intact: bool
    entries: int
    seal: str = Field(description="Of the latest entry, to keep elsewhere and give to a later check.")
    faults: list[MessageText]
    notes: list[MessageText] = Field(description="What was pruned, and what joined the chain late.")


def head_of(connection: Connection) -> Seal:
    return Seal(*connection.execute(select(audit_head)).one())


def append(connection: Connection, entries: Iterable[Mapping[str, Any]]) -> None:
    last, digest, highest = connection.execute(_HEAD).one()
    # A number is never used twice, so that entries cut from the end leave a gap.
    head, rows = Seal(max(last, highest or 0), digest), []
    for entry in entries:
        numbered = {**entry, "id": head.entry + 1}
        head = head.after(numbered)
        rows.append(numbered | {"digest": head.digest})
    connection.execute(_ADD, rows)
    connection.execute(_MOVE_HEAD, head._asdict())


def link_the_rest(connection: Connection) -> range:
    """Chain what an older release has added, and return the numbers of those entries."""
    before = head = head_of(connection)
    linking = update(audit).where(audit.c.id == bindparam("entry"))
    # No such release wrote these two.
    older = select(audit).where(audit.c.action.not_in((PRUNED, LINKED_LATE))).order_by(audit.c.id).limit(_BATCH)
    while rows := connection.execute(older.where(audit.c.id > head.entry)).all():
        links = []
        for row in rows:
            head = head.after(row._mapping)
            links.append(head._asdict())
        connection.execute(linking, links)
        connection.execute(_MOVE_HEAD, head._asdict())
    return range(before.entry + 1, head.entry + 1)


def start_of(connection: Connection) -> Start | None:
    query = select(audit.c.detail).where(audit.c.action == PRUNED, audit.c.digest.is_not(None))
    try:
        return Start.model_validate_json(connection.scalar(query.order_by(audit.c.id.desc()).limit(1)) or "")
    except ValidationError:
        return None


def start_after(connection: Connection, cutoff: float) -> Start | None:
    """Where the chain starts once its entries are pruned up to the first that is not older. None if none are."""
    start = start_of(connection)
    seal = start.seal if start else Seal()
    young = select(func.coalesce(func.min(audit.c.id), head_of(connection).entry + 1)).where(audit.c.at >= cutoff)
    older = select(audit).where(audit.c.id > seal.entry, audit.c.id < young.scalar_subquery())
    if not (rows := connection.execute(older.order_by(audit.c.id.desc()).limit(2)).all()):
        return None
    before = Seal(rows[1].id, rows[1].digest) if rows[1:] else seal
    return Start(through=rows[0].id, at=rows[0].at, content=before.content_after(rows[0]._mapping))


def verify(connection: Connection, kept: Seal | None, keep_days: int) -> Verdict:
    """`kept` is a seal from an earlier check, which shows a log whose digests were all made anew."""
    start, head = start_of(connection), head_of(connection)
    first = before = start.seal if start else Seal()
    faults, notes = list[str](), list(_on_pruning(start, keep_days))
    if start and time.time() - start.at < DAY:
        faults.append(t("Entries that are less than a day old were deleted, which no retention does."))
    count, vouched = 0, kept == first
    for row in connection.execute(select(audit).order_by(audit.c.id)):
        foreign = row.digest is None or row.id <= first.entry
        fault = t("Entry {entry} was not written by Ferry.", entry=row.id) if foreign else _fault(before, row)
        if fault and len(faults) < _MOST_FAULTS:
            faults.append(fault)
        if row.id > first.entry:
            before = Seal(row.id, before.digest if foreign else str(row.digest))
        if row.action == LINKED_LATE and not fault:
            notes.append(_on_linking(row))
        count, vouched = count + 1, vouched or before == kept
    if before.entry < head.entry:
        faults.append(_missing(before.entry + 1, head.entry))
    elif before != head and not faults:
        faults.append(t("The log does not end where Ferry left it, at entry {entry}.", entry=head.entry))
    if kept and not vouched:
        faults.append(_not_vouched(kept, first))
    return Verdict(intact=not faults, entries=count, seal=str(head), faults=faults, notes=notes)


def _fault(before: Seal, row: Row[Any]) -> str:
    if before.after(row._mapping).digest == row.digest:
        return ""
    if row.id > before.entry + 1:
        return _missing(before.entry + 1, row.id - 1)
    return t("Entry {entry} was changed.", entry=row.id)


def _missing(first: int, last: int) -> str:
    if first == last:
        return t("Entry {entry} was removed.", entry=first)
    return t("Entries {first} to {last} were removed.", first=first, last=last)


def _not_vouched(kept: Seal, first: Seal) -> str:
    if kept.entry < first.entry:
        return t("The seal's entry, {entry}, has gone for its age. Give a later seal.", entry=kept.entry)
    return t(
        "The log up to entry {entry} is not the one that the seal was taken of. It was rewritten or restored "
        "from a backup, or the seal is another site's.",
        entry=kept.entry,
    )


def _on_pruning(start: Start | None, keep_days: int) -> Iterator[str]:
    if start:
        yield t("Entries up to {entry}, of {time}, were pruned.", entry=start.through, time=_local(start.at))
        if not keep_days or time.time() - start.at < keep_days * DAY:
            yield t("Today's keep_audit_days would have kept them. Make sure that it was once lower.")


def _on_linking(row: Row[Any]) -> str:
    linked = json.loads(row.detail)
    return t(
        "Entries {first} to {last} had no digests until Ferry started at {time}. That is as it should be only if an "
        "older release ran before then.",
        first=linked["first"],
        last=linked["last"],
        time=_local(row.at),
    )


def _local(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %z", time.localtime(seconds))
