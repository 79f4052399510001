"""Each user's own folder. Sandboxes write there too, so no symlink in it is ever followed."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from pydantic import BaseModel

from ferry.errors import FerryError, LimitError, NotFoundError, UsageError
from ferry.settings.service import Service

MB = 1024 * 1024
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_ARRIVING = ".ferry-arriving-"


class WorkspaceFile(BaseModel, frozen=True):
    path: str
    size: int
    modified: float


class Workspace:
    def __init__(self, folder: Path, limits: Service) -> None:
        self.folder = folder
        self._limits = limits

    def files(self) -> list[WorkspaceFile]:
        """The regular files, newest first."""
        found = []
        for parent, _, names, descriptor in os.fwalk(self.folder):
            for name in names:
                with suppress(FileNotFoundError):
                    info = os.stat(name, dir_fd=descriptor, follow_symlinks=False)
                    if stat.S_ISREG(info.st_mode) and not name.startswith(_ARRIVING):
                        path = os.fsencode(Path(parent, name).relative_to(self.folder)).decode(errors="replace")
                        found.append(WorkspaceFile(path=path, size=info.st_size, modified=info.st_mtime))
        return sorted(found, key=lambda file: -file.modified)

    def room(self, files: list[WorkspaceFile]) -> int:
        return self._limits.max_workspace_mb * MB - sum(file.size for file in files)

    def full(self) -> LimitError:
        limit = f"{self._limits.max_workspace_mb} MB ([service] max_workspace_mb)"
        return LimitError(f"The workspace would pass its limit of {limit}. Delete some files first.")

    def open(self, path: str) -> BinaryIO:
        with self._parent(path) as (parent, name):
            # Without O_NONBLOCK a named pipe would hold the service for ever.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.close(descriptor)
                raise FileNotFoundError(errno.ENOENT, name)
            return os.fdopen(descriptor, "rb")

    def describe(self, path: str) -> WorkspaceFile:
        with self.open(path) as file:
            info = os.fstat(file.fileno())
        return WorkspaceFile(path=path, size=info.st_size, modified=info.st_mtime)

    def delete(self, path: str) -> None:
        with self._parent(path) as (parent, name):
            os.unlink(name, dir_fd=parent)

    def save(self, path: str, content: bytes) -> None:
        if len(content) > self.room(self.files()):
            raise self.full()
        with self._writing(path) as file:
            file.write(content)

    async def upload(self, path: str, chunks: AsyncIterable[bytes], size: int = 0) -> WorkspaceFile:
        """Store a file whole or not at all. `size` is what the sender announced, so that a refusal is quick."""
        room = self.room([file for file in self.files() if file.path != path])

        def check(length: int) -> None:
            if length > self._limits.max_upload_mb * MB:
                limit = f"{self._limits.max_upload_mb} MB ([service] max_upload_mb)"
                raise LimitError(f"{path} is over the limit of {limit}. Split it, or use a site folder.")
            if length > room:
                raise self.full()

        check(size)
        with self._writing(path) as file:
            async for chunk in chunks:
                check(file.tell() + len(chunk))
                file.write(chunk)
        return self.describe(path)

    @contextmanager
    def _writing(self, path: str) -> Iterator[BinaryIO]:
        with self._parent(path, create=True) as (parent, name):
            scratch = _ARRIVING + secrets.token_hex(8)
            try:
                with os.fdopen(
                    os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=parent), "wb"
                ) as file:
                    yield file
                os.replace(scratch, name, src_dir_fd=parent, dst_dir_fd=parent)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(scratch, dir_fd=parent)

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *folders, name = steps = path.split("/")
        if any(each < " " or "\ud800" <= each <= "\udfff" for each in path) or {"", ".", ".."}.intersection(steps):
            raise UsageError(f"{path!r} is not a path inside the workspace. Give one such as 'reports/may.xlsx'.")
        descriptor = os.open(self.folder, _FOLDER)
        try:
            for folder in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=descriptor)
                inner = os.open(folder, _FOLDER, dir_fd=descriptor)
                os.close(descriptor)
                descriptor = inner
            yield descriptor, name
        except OSError as error:
            if error.errno not in (
                errno.ENOENT,
                errno.ENOTDIR,
                errno.EISDIR,
                errno.ELOOP,
                errno.ENXIO,
                errno.ENAMETOOLONG,
            ):
                raise FerryError(f"{path} in the workspace: {error.strerror}.") from None
            if create:
                raise UsageError(f"{path} cannot be stored: {error.strerror}. Choose another name.") from None
            raise NotFoundError(f"The workspace has no file {path!r}.") from None
        finally:
            os.close(descriptor)


class Workspaces:
    def __init__(self, folder: Path, limits: Service) -> None:
        self._folder = folder
        self._limits = limits
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def of(self, user: str) -> Workspace:
        folder = self._folder_of(user)
        folder.mkdir(exist_ok=True)
        return Workspace(folder, self._limits)

    def remove(self, user: str) -> None:
        shutil.rmtree(self._folder_of(user), ignore_errors=True)

    def _folder_of(self, user: str) -> Path:
        name = "".join(each if each.isalnum() else quote(each, safe="@") for each in user)
        return self._folder / (f"%2E{name[1:]}" if name.startswith(".") else name)
