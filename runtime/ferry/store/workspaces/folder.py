"""A user's folder on disk. Sandboxes write there too, so no link in it is ever followed."""

import errno
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ferry.errors import FerryError, NotFoundError, UsageError
from ferry.folders import DEEPEST, FOLDER, walk
from ferry.i18n import t
from ferry.store.disk import NO_ROOM, disk_full

_UNSPEAKABLE = re.compile(r"[\x01-\x1f\udc80-\udcff]|\\(?=x[0-9a-f]{2})")
_SPELT = re.compile(rb"\\x(0[1-9a-f]|1[0-9a-f]|5c|[89a-f][0-9a-f])")
# Where format 1 received an upload. One that is still there was cut off.
_LEFTOVER = re.compile(r"\.ferry-arriving-[0-9a-f]{16}")
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENXIO, errno.ENAMETOOLONG)


def spelt(name: str) -> str:
    """A name as text: a control character, or a byte that is not UTF-8, becomes \\xNN."""
    return _UNSPEAKABLE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def on_disk(path: str) -> str:
    """The inverse of `spelt`. Raises: UsageError if it leads out of the workspace."""
    steps = path.split("/")
    if any(each < " " or "\ud800" <= each <= "\udfff" for each in path) or {"", ".", ".."}.intersection(steps):
        raise UsageError(
            t("{path!r} is not a path inside the workspace. Give one such as 'reports/may.xlsx'.", path=path[:200])
        )
    if len(steps) > DEEPEST + 1:
        raise UsageError(t("A file can be at most {deepest} folders deep.", deepest=DEEPEST))
    return os.fsdecode(_SPELT.sub(lambda found: bytes([int(found[1], 16)]), path.encode()))


def write_copy(content: BinaryIO, target: Path, *, executable: bool = False) -> None:
    with target.open("xb") as file:
        shutil.copyfileobj(content, file)
        if executable:
            os.fchmod(file.fileno(), os.fstat(file.fileno()).st_mode | stat.S_IXUSR)
        file.flush()
        os.fsync(file.fileno())


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def scan(self, under: str = "") -> dict[str, os.stat_result]:
        """The regular files: all, or the one at `under`, or those in that folder."""
        try:
            with self._parent(under or "any") as (parent, name):
                if not under:
                    return _files_in(parent, "")
                info = os.stat(name, dir_fd=parent, follow_symlinks=False)
                if not stat.S_ISDIR(info.st_mode):
                    return {under: info} if stat.S_ISREG(info.st_mode) else {}
                inner = _open(name, FOLDER, parent)
                try:
                    return _files_in(inner, f"{on_disk(under)}/")
                finally:
                    os.close(inner)
        except NotFoundError:
            return {}

    def open(self, path: str) -> BinaryIO:
        with self._parent(path) as (parent, name):
            # Without O_NONBLOCK a named pipe would hold the service for ever.
            descriptor = _open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, parent)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.close(descriptor)
                raise FileNotFoundError(errno.ENOENT, name)
            return os.fdopen(descriptor, "rb")

    def move_in(self, source: Path, path: str) -> None:
        with self._parent(path, create=True) as (parent, name):
            _allow(parent)
            os.replace(source, name, dst_dir_fd=parent)

    def free_name(self, path: str) -> str:
        """`path` where nothing has that name, and else the first free one such as "report (2).xlsx"."""
        name = PurePosixPath(path)
        others = (str(name.with_stem(f"{name.stem} ({number})")) for number in itertools.count(2))
        return next(each for each in itertools.chain([path], others) if not self._has(each))

    def move_aside(self, path: str) -> str | None:
        """Give whatever is at `path` a free name, which is returned."""
        if (free := self.free_name(path)) == path:
            return None
        with self._parent(path) as (parent, name):
            _allow(parent)
            os.rename(name, on_disk(free).rpartition("/")[2], src_dir_fd=parent, dst_dir_fd=parent)
        return free

    def obstacle_to(self, path: str) -> str | None:
        """What stands in the place of one of its folders, and is none."""
        for above in map(str, reversed(PurePosixPath(path).parents[:-1])):
            with suppress(NotFoundError), self._parent(above) as (parent, name):
                if not stat.S_ISDIR(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode):
                    return above
        return None

    def take_out(self, path: str, trash: Path) -> None:
        """Unlink a file. A folder is moved to `trash`, where no sandbox can change it while it is removed."""
        with self._parent(path) as (parent, name):
            _allow(parent)
            try:
                os.unlink(name, dir_fd=parent)
            except IsADirectoryError:
                inner = _open(name, FOLDER, parent)
                try:
                    _allow(inner)
                finally:
                    os.close(inner)
                os.rename(name, trash, src_dir_fd=parent)

    def _has(self, path: str) -> bool:
        with suppress(NotFoundError), self._parent(path) as (parent, name):
            os.stat(name, dir_fd=parent, follow_symlinks=False)
            return True
        return False

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *folders, name = on_disk(path).split("/")
        descriptor = None
        try:
            descriptor = _open(str(self.path), FOLDER, None)
            for folder in folders:
                if create:
                    _allow(descriptor)
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=descriptor)
                inner = _open(folder, FOLDER, descriptor)
                os.close(descriptor)
                descriptor = inner
            yield descriptor, name
        except OSError as error:
            if error.errno in NO_ROOM:
                raise disk_full() from None
            if error.errno not in _NO_SUCH_FILE:
                raise FerryError(
                    t("{path} in the workspace: {strerror}.", path=path, strerror=error.strerror)
                ) from None
            if create:
                raise UsageError(
                    t("{path} cannot be stored: {strerror}. Choose another name.", path=path, strerror=error.strerror)
                ) from None
            raise NotFoundError(t("The workspace has no file {path!r}.", path=path)) from None
        finally:
            if descriptor is not None:
                os.close(descriptor)


def _files_in(folder: int, under: str) -> dict[str, os.stat_result]:
    files = {}
    for found in walk(folder, lambda path, why: None, _open, under):
        if not stat.S_ISREG(found.info.st_mode):
            continue
        if _LEFTOVER.fullmatch(found.name):
            with suppress(OSError):
                os.unlink(found.name, dir_fd=found.parent)
        else:
            files[spelt(found.path)] = found.info
    return files


def _open(name: str, flags: int, parent: int | None) -> int:
    """A script may take the owner's permissions away, which must not keep the user from their own file."""
    try:
        descriptor = os.open(name, flags, dir_fd=parent)
    except PermissionError:
        handle = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
        try:
            _allow(handle, stat.S_IRUSR | (stat.S_IXUSR if flags & os.O_DIRECTORY else 0))
        finally:
            os.close(handle)
        return os.open(name, flags, dir_fd=parent)
    if flags & os.O_DIRECTORY:
        with suppress(OSError):
            _allow(descriptor, stat.S_IXUSR)
    return descriptor


def _allow(descriptor: int, bits: int = stat.S_IRWXU) -> None:
    info = os.fstat(descriptor)
    if info.st_mode & bits != bits and info.st_uid == os.geteuid() and not stat.S_ISLNK(info.st_mode):
        Path(f"/proc/self/fd/{descriptor}").chmod(stat.S_IMODE(info.st_mode) | bits)
