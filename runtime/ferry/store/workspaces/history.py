"""The versions of one user's files.

A tool overwrites a file in place and tells no one. So each content is copied as soon as it is seen, and a change is
found afterwards, from the file's status.
"""

import os
import secrets
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, BinaryIO, NamedTuple, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, true, update

from ferry.errors import FerryError, NotFoundError
from ferry.i18n import t
from ferry.settings.service import ServiceSettings
from ferry.store.database import Database
from ferry.store.disk import MB
from ferry.store.schema import file_versions
from ferry.store.workspaces.contents import Contents
from ferry.store.workspaces.folder import Folder

T = TypeVar("T")

ROWS_AT_ONCE = 500
# What a version is counted as at least, so that the limit on size also bounds their number.
BLOCK = 4096
# Times of files are coarse, so one that was changed this recently could change again and look the same.
UNSETTLED_NS = 1_000_000_000

_column = file_versions.c
_CURRENT, _OLD = _column.replaced.is_(None), _column.replaced.is_not(None)


class FileVersion(BaseModel, frozen=True):
    version: str
    size: int
    time: datetime = Field(description="When the file got this content.")
    current: bool = Field(description="The file has this content now.")


class Version(NamedTuple):
    """A row of `file_versions`."""

    number: int | None
    id: str
    user: str
    path: str
    size: int
    digest: str | None
    stamp: str
    made: float
    replaced: float | None
    executable: bool

    def shown(self) -> FileVersion:
        made = datetime.fromtimestamp(self.made, UTC)
        return FileVersion(version=self.id, size=self.size, time=made, current=self.replaced is None)


@dataclass(frozen=True)
class Change:
    path: str
    before: Version | None
    after: Version | None


class History:
    def __init__(
        self,
        user: str,
        folder: Folder,
        contents: Contents,
        database: Database,
        limits: Callable[[], ServiceSettings],
        is_held: Callable[[], bool],
    ) -> None:
        self._is_held = is_held
        self._user, self._folder, self._contents = user, folder, contents
        self._database, self._limits = database, limits
        self._own = _column.user == user

    def current(self, path: str) -> Version | None:
        return next(iter(self._select(_column.path == path, _CURRENT)), None)

    def of(self, path: str) -> list[Version]:
        """Newest first."""
        return self._select(_column.path == path)

    def under(self, path: str) -> list[Version]:
        """Of that file, or of all in that folder. Newest first."""
        return self._select(_under(path))

    def deleted(self) -> list[Version]:
        """The last version of each file that is gone, most recently deleted first."""
        present = {version.path for version in self._select(_CURRENT)}
        last = {version.path: version for version in reversed(self._select(_OLD)) if version.path not in present}
        return sorted(last.values(), key=lambda version: -(version.replaced or 0))

    def open(self, version: Version) -> BinaryIO:
        try:
            return self._contents.open(version.digest or "")
        except OSError:
            raise NotFoundError(t("That version of {path} is not kept.", path=version.path)) from None

    def lost(self, changes: Iterable[Change]) -> list[str]:
        """The paths whose content before these changes is now neither in a version nor in another file."""
        earlier = [change.before for change in changes if change.before]
        versions = self._select() if earlier else []
        kept = {version.digest for version in versions if version.digest}
        present = {_identity(version) for version in versions if version.replaced is None}
        return [each.path for each in earlier if each.digest not in kept and _identity(each) not in present]

    def would_fit(self, versions: Iterable[Version]) -> list[Version]:
        """Those of these current versions that `trim` would have room for, if they were all replaced now."""
        room, leaving, kept = self._limits().max_versions_mb * MB, list(versions), []
        # Most fit, and then the user's other files need not be read.
        fit = sum(max(version.size, BLOCK) for version in leaving) <= room
        counted = set() if fit else {version.digest for version in set(self._select(_CURRENT)).difference(leaving)}
        for version in leaving:
            if (cost := _cost(version, counted)) <= room:
                room -= cost
                kept.append(version)
        return kept

    def uncopied(self) -> list[str]:
        return [version.path for version in self._select(_CURRENT, _column.digest.is_(None))]

    def overflows(self) -> bool:
        """Whether the old versions pass their limit."""
        return bool(self._surplus(0))

    def record(self, files: Mapping[str, os.stat_result], under: str = "") -> list[Change]:
        """Bring the versions up to date with `files`, which is a scan of `under`."""
        copying = bool(self._limits().max_versions_mb) or self._is_held()
        known = {version.path: version for version in self._select(_CURRENT, _under(under))}
        changes = [Change(path, version, None) for path, version in known.items() if path not in files]
        stale = [path for path, info in files.items() if not _is_kept(known.get(path), info)]
        # A tool can write past the quota, and copying all of that would double the harm. Small files come first.
        room = self._limits().max_workspace_mb * MB - sum(info.st_size for info in files.values())
        room += sum(files[path].st_size for path in stale)
        for paths in _batches(sorted(stale, key=lambda path: files[path].st_size)):
            with self._contents.adding() as add:
                seen = []
                for path in paths:
                    room -= files[path].st_size
                    keep = add if room >= 0 and copying else None
                    seen.append(self._look_at(path, files[path], known.get(path), keep))
                self._store(seen)
            changes += [each for each in seen if each.after and not (each.before and each.before.id == each.after.id)]
        for gone in _batches([change for change in changes if change.after is None]):
            self._store(gone)
        return changes

    def reinstate(self, version: Version) -> None:
        """Make it the current version again, under its own id, now that its file has been put back."""
        self._delete(self._select(_column.path == version.path, _CURRENT, _column.number != version.number))
        with self._database.begin(durable=False) as connection:
            connection.execute(update(file_versions).where(_column.number == version.number).values(replaced=None))

    def forget(self, under: str = "", *, only_current: bool = False) -> None:
        self._delete(self._select(_under(under), _CURRENT if only_current else true()))

    def forget_file(self, path: str) -> None:
        """Not those of the files in a folder of that name."""
        self._delete(self.of(path))

    def trim(self, replaced_before: float = 0) -> None:
        """Drop the old versions that are past their age, and the oldest of those that do not fit the limit."""
        if not self._is_held():
            self._delete(self._surplus(replaced_before))

    def _surplus(self, replaced_before: float) -> list[Version]:
        room = self._limits().max_versions_mb * MB
        facts = select(func.total(func.max(_column.size, BLOCK)), func.min(_column.replaced)).where(self._own, _OLD)
        with self._database.read() as connection:
            size, oldest = connection.execute(facts).one()
        if oldest is None or (size <= room and oldest >= replaced_before):
            return []
        counted, dropped = {version.digest for version in self._select(_CURRENT)}, []
        for version in sorted(self._select(_OLD), key=lambda version: -(version.replaced or 0)):
            cost = _cost(version, counted)
            if cost > room or (version.replaced or 0) < replaced_before:
                dropped.append(version)
            else:
                room -= cost
                counted.add(version.digest)
        return dropped

    def _look_at(
        self, path: str, info: os.stat_result, before: Version | None, keep: Callable[[BinaryIO], str | None] | None
    ) -> Change:
        now, digest, executable = time.time(), None, bool(info.st_mode & stat.S_IXUSR)
        settled = time.time_ns() - info.st_ctime_ns > UNSETTLED_NS
        if keep:
            # It may have gone meanwhile, or belong to another account.
            with suppress(FerryError), self._folder.open(path) as file:
                digest = keep(file)
        stamp = _stamp(info) if settled or not digest else f"{_stamp(info)}?"
        untouched = before is not None and before.stamp.rstrip("?") == _stamp(info)
        if before and (digest == before.digest if digest and before.digest else untouched):
            return Change(
                path, before, before._replace(stamp=stamp, digest=digest or before.digest, executable=executable)
            )
        # A file that was there before versions were keeps its own time, by which its old messages find it.
        made = now if before or self.of(path) else max(min(info.st_mtime, now), 0)
        after = Version(
            None, secrets.token_hex(5), self._user, path, info.st_size, digest, stamp, made, None, executable
        )
        return Change(path, before, after)

    def _store(self, changes: Sequence[Change]) -> None:
        added: list[dict[str, Any]] = []
        altered: list[dict[str, Any]] = []
        unkept: list[int | None] = []
        for change in changes:
            before, after = change.before, change.after
            if after and after.number is None:
                added.append(after._asdict())
            if before is None or before == after:
                continue
            if after and after.id == before.id:
                altered.append(_alteration(after))
            elif before.digest:
                altered.append(_alteration(before._replace(stamp="", replaced=time.time())))
            else:
                unkept.append(before.number)
        if added or altered or unkept:
            with self._database.begin(durable=False) as connection:
                if altered:
                    connection.execute(update(file_versions).where(_column.number == bindparam("which")), altered)
                if unkept:
                    connection.execute(delete(file_versions).where(_column.number.in_(unkept)))
                if added:
                    connection.execute(insert(file_versions), added)

    def _delete(self, versions: Sequence[Version]) -> None:
        for batch in _batches(versions):
            with self._database.begin_even_if_full(durable=False) as connection:
                connection.execute(delete(file_versions).where(_column.number.in_([each.number for each in batch])))
            self._contents.discard({each.digest for each in batch if each.digest})

    def _select(self, *conditions: ColumnElement[bool]) -> list[Version]:
        query = select(file_versions).where(self._own, *conditions)
        with self._database.read() as connection:
            rows = [Version(*row) for row in connection.execute(query)]
        return sorted(rows, key=lambda version: -(version.number or 0))


def _under(path: str) -> ColumnElement[bool]:
    if not path:
        return true()
    # "0" follows "/", so this is one range of the index.
    near = (_column.path >= path) & (_column.path < f"{path}0")
    return near & ((_column.path == path) | (_column.path > f"{path}/"))


def _stamp(info: os.stat_result) -> str:
    return f"{info.st_ino}:{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}"


def _identity(version: Version) -> str:
    """The part of its stamp that a rename leaves alone."""
    return version.stamp.rpartition(":")[0]


def _cost(version: Version, counted: set[str | None]) -> int:
    return max(0 if version.digest and version.digest in counted else version.size, BLOCK)


def _alteration(version: Version) -> dict[str, Any]:
    changing = {name: getattr(version, name) for name in ("stamp", "digest", "replaced", "executable")}
    return {"which": version.number, **changing}


def _is_kept(version: Version | None, info: os.stat_result) -> bool:
    return version is not None and version.digest is not None and version.stamp == _stamp(info)


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + ROWS_AT_ONCE] for start in range(0, len(items), ROWS_AT_ONCE))
