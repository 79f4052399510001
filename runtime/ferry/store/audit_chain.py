"""What shows that no entry of the audit log was changed or removed: each one's digest covers the one before it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from ferry.i18n import t
from ferry.i18n.fields import MessageText
from ferry.store.schema import audit, audit_head

# The action of the entry that says up to where the log was pruned. The chain starts there.
PRUNED = "audit.prune"
# The action of the entry that says which entries were linked only after they had been written.
LINKED_LATE = "audit.link"
_COVERED = ("id", "at", "user", "action", "tool", "outcome", "conversation", "detail")
_MOST_FAULTS = 20
_BATCH = 2000
_HEAD = select(audit_head, select(func.max(audit.c.id)).scalar_subquery())
_ADD, _MOVE_HEAD = insert(audit), update(audit_head)


class Seal(NamedTuple):
    """An entry and its digest. Kept outside Ferry, it vouches for the log up to that entry."""

    entry: int = 0
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.entry}:{self.digest}"

    def after(self, entry: Mapping[Any, Any]) -> "Seal":
        text = json.dumps([self.digest, *(entry[name] for name in _COVERED)], default=repr)
        return Seal(entry["id"], hashlib.sha256(text.encode()).hexdigest())


class Verdict(BaseModel):
    intact: bool
    entries: int
    pruned_through: int = Field(description="The last entry that went for its age, or 0.")
    linked_late: int = Field(
        description="Entries from a release without digests. They are covered from the upgrade on."
    )
    seal: str = Field(description="Of the latest entry, to keep elsewhere and give to a later check.")
    faults: list[MessageText]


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


def link_the_rest(connection: Connection) -> int:
    """Chain what an older release has added, and return how many entries that was."""
    head, count = head_of(connection), 0
    linking = update(audit).where(audit.c.id == bindparam("entry"))
    while rows := connection.execute(
        select(audit).where(audit.c.id > head.entry).order_by(audit.c.id).limit(_BATCH)
    ).all():
        links = []
        for row in rows:
            head = head.after(row._mapping)
            links.append(head._asdict())
        connection.execute(linking, links)
        connection.execute(_MOVE_HEAD, head._asdict())
        count += len(rows)
    return count


def start_of(connection: Connection) -> Seal:
    query = select(audit.c.detail).where(audit.c.action == PRUNED).order_by(audit.c.id.desc()).limit(1)
    detail = _detail(connection.scalar(query))
    entry, digest = detail.get("through"), detail.get("digest")
    return Seal(entry, digest) if isinstance(entry, int) and isinstance(digest, str) else Seal()


def verify(connection: Connection, kept: Seal | None) -> Verdict:
    """`kept` is a seal from an earlier check, which shows a log whose digests were all made anew."""
    start = before = start_of(connection)
    head, count, late = head_of(connection), 0, 0
    faults: list[str] = []
    vouched = kept == start
    for row in connection.execute(select(audit).where(audit.c.id > start.entry).order_by(audit.c.id)):
        if len(faults) < _MOST_FAULTS and (fault := _fault(before, row)):
            faults.append(fault)
        before, count = Seal(row.id, str(row.digest)) if row.digest else Seal(row.id, before.digest), count + 1
        vouched |= before == kept
        if row.action == LINKED_LATE and isinstance(entries := _detail(row.detail).get("entries"), int):
            late += entries
    if before.entry < head.entry:
        faults.append(_missing(before.entry + 1, head.entry))
    elif before != head and not faults:
        faults.append(t("The log does not end where Ferry left it, at entry {entry}.", entry=head.entry))
    if kept and not vouched:
        faults.append(
            t("The seal's entry, {entry}, has gone for its age. Give a later seal.", entry=kept.entry)
            if kept.entry < start.entry
            else t(
                "The log up to entry {entry} is not the one that the seal was taken of. It was rewritten or restored "
                "from a backup, or the seal is another site's.",
                entry=kept.entry,
            )
        )
    return Verdict(
        intact=not faults, entries=count, pruned_through=start.entry, linked_late=late, seal=str(head), faults=faults
    )


def _fault(before: Seal, row: Row[Any]) -> str:
    if row.digest is None:
        return t("Entry {entry} was not written by Ferry.", entry=row.id)
    if before.after(row._mapping).digest == row.digest:
        return ""
    if row.id > before.entry + 1:
        return _missing(before.entry + 1, row.id - 1)
    return t("Entry {entry} was changed.", entry=row.id)


def _missing(first: int, last: int) -> str:
    if first == last:
        return t("Entry {entry} was removed.", entry=first)
    return t("Entries {first} to {last} were removed.", first=first, last=last)


def _detail(text: str | None) -> dict[str, Any]:
    try:
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        return {}
