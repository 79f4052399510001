"""One user's workspace: every change to it keeps the version before, and stays within the quota."""

import asyncio
import io
import os
import secrets
import threading
from collections.abc import AsyncIterable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, ParamSpec, TypeVar

from pydantic import BaseModel

from ferry.errors import ConflictError, DiskFullError, FerryError, LimitError, NotFoundError
from ferry.folders import remove_folder
from ferry.i18n import for_admins, t
from ferry.settings.service import ServiceSettings
from ferry.store.disk import MB, NO_ROOM, Disk, disk_full
from ferry.store.workspaces.contents import digest_of
from ferry.store.workspaces.folder import Folder, on_disk, spelt, write_copy
from ferry.store.workspaces.growth import grown_by, take_back
from ferry.store.workspaces.history import FileVersion, History, Version
from ferry.store.workspaces.undoing import Holds, put_back
from ferry.store.workspaces.writers import Writer, Writers

P = ParamSpec("P")
T = TypeVar("T")

Scan = dict[str, os.stat_result]


class WorkspaceFile(BaseModel, frozen=True):
    path: str
    size: int
    modified: float


class Workspace:
    """Only `open`, `describe` and `version_of` are quick. The service passes the rest to `run`."""

    def __init__(
        self,
        folder: Folder,
        history: History,
        holds: Holds,
        scratch: Path,
        disk: Disk,
        limits: Callable[[], ServiceSettings],
    ) -> None:
        self._holds = holds
        self.folder = folder.path
        self.writers = Writers()
        self.removed = False
        self._folder, self._history, self._scratch, self._disk, self._limits = folder, history, scratch, disk, limits
        # A thread for each user: their work stays in order, and however much there is, no one else waits behind it.
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="workspace")
        self._quota_lock = threading.Lock()
        self._sizes: dict[str, int] = {}
        self._used = 0
        self._arriving: dict[Path, int] = {}  # By how much each upload will have grown the workspace.

    def run(self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._worker, partial(work, *arguments, **options))

    def open(self, path: str) -> BinaryIO:
        return self._folder.open(path)

    def describe(self, path: str) -> WorkspaceFile:
        with self.open(path) as file:
            info = os.fstat(file.fileno())
        return WorkspaceFile(path=path, size=info.st_size, modified=info.st_mtime)

    def version_of(self, path: str) -> str:
        """The version that the file had when it was last looked at, if a copy is kept."""
        version = self._history.current(_normal(path))
        return version.id if version and version.digest else ""

    def files(self) -> list[WorkspaceFile]:
        """The regular files, newest first."""
        found = sorted(self._scan().items(), key=lambda each: -each[1].st_mtime)
        return [WorkspaceFile(path=path, size=info.st_size, modified=info.st_mtime) for path, info in found]

    def deleted_files(self) -> list[WorkspaceFile]:
        """Those that can be had back. `modified` is when each was deleted."""
        self.look_at([""])
        gone = self._history.deleted()
        return [WorkspaceFile(path=each.path, size=each.size, modified=each.replaced or 0) for each in gone]

    def look_at(self, paths: Sequence[str]) -> None:
        """Keep a version of these files or folders, if the disk allows."""
        with suppress(DiskFullError):
            for path in paths:
                self._record(path and _normal(path))

    def history(self, path: str) -> list[FileVersion]:
        return [version.shown() for version in self._versions(path)]

    def open_version(self, path: str, version: str | None = None, at: float | None = None) -> BinaryIO:
        """The version of that id, or the one that the file had at that time."""
        found = self._find(path, version, at)
        return self.open(path) if found.digest is None else self._history.open(found)

    def restore(self, path: str, version: str) -> WorkspaceFile:
        """Give the file that content again, as a new version."""
        found = self._find(path, version, None)
        if found.replaced is not None:
            with self._history.open(found) as content:
                if digest_of(content) != found.digest:
                    raise FerryError(
                        t("That version of {path} is damaged on the server's disk. Take another.", path=path)
                    )
                content.seek(0)
                self._write(found.path, content, found.size, executable=found.executable)
        return self.describe(path)

    def save(self, path: str, content: bytes) -> None:
        self._write(_normal(path), io.BytesIO(content), len(content))

    def save_new(self, path: str, content: bytes) -> str:
        """Replaces nothing. Returns the name that the file got."""
        self.save(free := self._folder.free_name(_normal(path)), content)
        return free

    async def upload(self, path: str, chunks: AsyncIterable[bytes], size: int = 0) -> WorkspaceFile:
        """Store a file whole or not at all. `size` is what the sender announced, so that a refusal is quick."""
        path = _normal(path)

        def check(scratch: Path, length: int) -> None:
            if length > self._limits().max_upload_mb * MB:
                limit = f"{self._limits().max_upload_mb} MB" + for_admins(" ([service] max_upload_mb)")
                raise LimitError(
                    t("{path} is over the limit of {limit}. Split it, or use a site folder.", path=path, limit=limit)
                )
            self._reserve(scratch, path, length)

        await self.run(self._scan)
        with self._receiving() as scratch:
            check(scratch, size)
            with scratch.open("xb") as file:
                async for chunk in chunks:
                    check(scratch, max(size, file.tell() + len(chunk)))
                    file.write(chunk)
            await self.run(self._place, scratch, path)
        return self.describe(path)

    def delete(self, path: str, *, for_good: bool = False) -> int:
        """Delete a file or a folder. Returns how many files went of which no version is left to restore.

        On a full disk none is left, since that is the way to make room.
        """
        path, full = _normal(path), self._disk.full
        if not (for_good or full):
            self.look_at([path])
        files = self._folder.scan(path)
        trash = self._scratch / secrets.token_hex(8)
        try:
            self._folder.take_out(path, trash)
        except NotFoundError:
            if not (for_good and self._history.under(path)):
                raise
        remove_folder(trash)
        if for_good or full:
            self._history.forget(path, only_current=not for_good)
            return len(files)
        changes = self._history.record({}, path)
        self._history.trim()
        kept = {version.id for version in self._history.under(path)}
        return len(files.keys() - {each.path for each in changes if each.before and each.before.id in kept})

    def forget_deleted(self, path: str) -> None:
        """Drop the versions of exactly this deleted file. Nothing in the workspace is touched."""
        path = _normal(path)
        if path in self._folder.scan(path):
            raise ConflictError(t("{path} is in the workspace again, so its versions were kept.", path=path))
        self._versions(path)
        self._history.forget_file(path)

    def begin(self, writer: Writer) -> None:
        """Before a call that may write: from here on, changes are that call's."""
        self._record()
        writer.size_before = self._used
        self.writers.running.append(writer)

    def begin_undoable(self, writer: Writer) -> str | None:
        """Copy every file, even on a site that keeps no versions. Where that fails, returns why and does not begin."""
        try:
            hold = self._holds.add()
        except OSError:
            return str(disk_full())
        try:
            self._record()
            if self._used > self._quota:
                return str(self.full())
            if uncopied := self._history.uncopied():
                return t(
                    "No copy of {uncopied} can be kept. Free some of the server's disk, or delete that file.",
                    uncopied=uncopied[0],
                )
            writer.hold, writer.size_before = hold, self._used
            self.writers.running.append(writer)
            return None
        except DiskFullError as error:
            return str(error)
        finally:
            if writer.hold is None:
                hold.unlink()

    def keep_undoable(self, writer: Writer) -> dict[str, str | None] | None:
        """After such a call has run to its end, and before `end`. Returns what `put_back` does, or None if it fails.

        Where this fails or never comes, the hold stays, and so do the versions.
        """
        assert writer.hold
        moved: dict[str, str | None] = {}
        try:
            self._record()
            if self._history.overflows():
                moved = put_back(writer.changes(), self._folder, self._history, self._scratch)
                self._record()
                for path in moved:
                    writer.own.pop(path, None)
                    writer.shared.pop(path, None)
        except (FerryError, OSError):
            return None
        with suppress(FerryError, OSError):
            writer.hold.unlink()
            self._history.trim()
        return moved

    def end(self, writer: Writer) -> None:
        if writer in self.writers.running:
            try:
                with suppress(DiskFullError):
                    self._record()
            finally:
                self.writers.running.remove(writer)

    def overgrown(self, writer: Writer) -> list[str]:
        """Past the quota a call may read, move and delete. These are the files of one that only added."""
        return grown_by(writer) if writer.size_before > self._quota else []

    def undo_growth(self, writer: Writer) -> list[str]:
        with suppress(DiskFullError):
            versioned = bool(self._limits().max_versions_mb)
            return take_back(writer, self._folder, self._history, self._scratch, versioned=versioned)
        return []

    def lost_by(self, writer: Writer) -> list[str]:
        return self._history.lost(writer.changes())

    def prune(self, replaced_before: float) -> None:
        self._history.trim(replaced_before)

    def erase(self) -> None:
        """Delete the folder and every version."""
        self.removed = True
        self._history.forget()
        remove_folder(self.folder)
        remove_folder(self._holds.folder)

    def full(self) -> LimitError:
        limit = f"{self._limits().max_workspace_mb} MB" + for_admins(" ([service] max_workspace_mb)")
        return LimitError(t("The workspace would pass its limit of {limit}. Delete some files first.", limit=limit))

    @property
    def _quota(self) -> int:
        return self._limits().max_workspace_mb * MB

    def _scan(self) -> Scan:
        files = self._folder.scan()
        sizes = {path: info.st_size for path, info in files.items()}
        with self._quota_lock:
            self._sizes, self._used = sizes, sum(sizes.values())
        return files

    def _record(self, under: str = "") -> None:
        """Whatever this finds was done by a sandbox, or from outside Ferry."""
        changes = self._history.record(self._folder.scan(under) if under else self._scan(), under)
        self.writers.attribute(changes)
        if any(change.before for change in changes):
            self._history.trim()

    def _versions(self, path: str) -> list[Version]:
        self.look_at([_normal(path)])
        if versions := self._history.of(_normal(path)):
            return versions
        raise NotFoundError(t("The workspace has no file {path!r}, and no version of one is kept.", path=path))

    def _find(self, path: str, version: str | None, at: float | None) -> Version:
        for each in self._versions(path):
            if each.id == version or (version is None and at is not None and each.made <= at):
                return each
        raise NotFoundError(t("That version of {path} is not kept. Its history lists those that are.", path=path))

    def _reserve(self, scratch: Path, path: str, length: int) -> None:
        with self._quota_lock:
            growth = length - self._sizes.get(path, 0)
            others = sum(size for each, size in self._arriving.items() if each != scratch)
            if growth > 0 and self._used + others + growth > self._quota:
                # At once, so that of several that arrive together, the rest can finish.
                self._arriving.pop(scratch, None)
                raise self.full()
            self._arriving[scratch] = max(growth, 0)

    @contextmanager
    def _receiving(self) -> Iterator[Path]:
        """A file outside the workspace, where no tool sees a part of it and a restart clears it away."""
        scratch = self._scratch / secrets.token_hex(8)
        try:
            yield scratch
        except OSError as error:
            if error.errno in NO_ROOM:
                raise disk_full() from None
            raise
        finally:
            with self._quota_lock:
                self._arriving.pop(scratch, None)
            scratch.unlink(missing_ok=True)

    def _write(self, path: str, content: BinaryIO, size: int, *, executable: bool = False) -> None:
        self._scan()
        with self._receiving() as scratch:
            self._reserve(scratch, path, size)
            write_copy(content, scratch, executable=executable)
            self._place(scratch, path)

    def _place(self, scratch: Path, path: str) -> None:
        if self.removed:
            raise ConflictError(t("This workspace's user has been removed."))
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        size = scratch.stat().st_size
        self._record(path)
        replaced = self._history.current(path)
        if replaced and self._limits().max_versions_mb and not self._outlives(replaced, scratch):
            raise ConflictError(
                t(
                    "{path} was not replaced, since there is no room to keep the version before. Use another name, or "
                    "delete that file first.",
                    path=path,
                )
            )
        self._folder.move_in(scratch, path)
        with self._quota_lock:
            self._arriving.pop(scratch, None)
            self._used += size - self._sizes.get(path, 0)
            self._sizes[path] = size
        with suppress(DiskFullError):
            self._history.record(self._folder.scan(path), path)
            self._history.trim()

    def _outlives(self, version: Version, successor: Path) -> bool:
        if version.digest and self._history.would_fit([version]):
            return True
        with successor.open("rb") as file:
            return digest_of(file) == version.digest


def _normal(path: str) -> str:
    return spelt(on_disk(path))
