"""Writing a backup: a gzipped tar of the database, the workspaces, the servers' data and the settings.

It runs on the host, often as root, while sandboxes write in the workspaces. So it follows no link that it finds there.
"""

import errno
import io
import json
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ferry.errors import FerryError, UsageError
from ferry.settings.layout import Layout

FORMAT = 1
HEADER = "ferry-backup.json"
DATABASE = "var/db/ferry.db"
FOLDERS_OF_VAR = ("workspaces", "data", "catalogues")
SCRATCH = ".ferry-restoring"


@dataclass
class Backup:
    files: int = 0
    left_out: list[str] = field(default_factory=list)  # Links, pipes and sockets.


def write_backup(layout: Layout, target: Path) -> Backup:
    """Raises: FerryError, or OSError with the file at fault. Either way `target` is left as it was."""
    _check_places(layout, target)
    backup = Backup()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as name:
        scratch = Path(name)
        with (scratch / "archive").open("wb") as file:
            os.fchmod(file.fileno(), 0o600)
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                bundle = json.loads(layout.bundle_file.read_bytes())["bundle"]
                header = {"format": FORMAT, "bundle": bundle["name"], "version": bundle["version"], "made": time.time()}
                _add(archive, HEADER, io.BytesIO(json.dumps(header).encode()))
                # First, so that every file that a conversation in it mentions was there to be copied.
                if layout.database.exists():
                    with _snapshot(layout.database, scratch / "ferry.db").open("rb") as database:
                        _add(archive, DATABASE, database)
                _add_tree(archive, "etc", layout.etc, scratch, backup, follow_links=True)
                for folder in FOLDERS_OF_VAR:
                    _add_tree(archive, f"var/{folder}", layout.var / folder, scratch, backup, follow_links=False)
            file.flush()
            os.fsync(file.fileno())
        (scratch / "archive").replace(target)
    return backup


def _check_places(layout: Layout, target: Path) -> None:
    if not os.access(layout.var, os.R_OK):
        raise FerryError(f"This account cannot read {layout.var}. Use sudo.")
    if target.exists() and not target.is_file():
        raise UsageError(f"{target} is not a file. Name the file to write, such as ferry-backup.tar.gz.")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise UsageError(f"{target.parent} is not a folder that this account can write in.")
    for folder in (layout.etc, *(layout.var / name for name in (*FOLDERS_OF_VAR, "db"))):
        if target.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"{target} is inside {folder}, which the backup holds. Write it somewhere else.")


def _snapshot(database: Path, copy: Path) -> Path:
    """SQLite's own backup reads in one transaction, so the service may go on writing."""
    try:
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as destination:
            source.backup(destination)
    except sqlite3.Error as error:
        raise FerryError(f"{database} cannot be copied to {copy.parent.parent}: {error}.") from None
    return copy


def _add_tree(
    archive: tarfile.TarFile, name: str, tree: Path, scratch: Path, backup: Backup, *, follow_links: bool
) -> None:
    if not tree.is_dir():
        return
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow_links else os.O_NOFOLLOW)
    for parent, folders, files, descriptor in os.fwalk(
        tree.resolve(), onerror=_unless_gone, follow_symlinks=follow_links
    ):
        folders[:] = sorted(set(folders) - {SCRATCH})
        inside = Path(name, Path(parent).relative_to(tree.resolve()))
        entry = tarfile.TarInfo(str(inside))
        entry.type, entry.mode, entry.mtime = tarfile.DIRTYPE, 0o700, int(os.fstat(descriptor).st_mtime)
        archive.addfile(entry)
        if not follow_links:
            backup.left_out += [str(inside / each) for each in folders if Path(parent, each).is_symlink()]
        for each in sorted(files):
            try:
                opened = os.open(each, flags, dir_fd=descriptor)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ELOOP, errno.ENXIO):
                    raise FerryError(f"{Path(parent, each)}: {error.strerror}. Use sudo.") from None
                backup.left_out.append(str(inside / each))
                continue
            with os.fdopen(opened, "rb") as file, tempfile.SpooledTemporaryFile(1 << 24, dir=str(scratch)) as still:
                info = os.fstat(opened)
                if not stat.S_ISREG(info.st_mode):
                    backup.left_out.append(str(inside / each))
                    continue
                # Tar states a size before the content, and the file may be growing or shrinking.
                shutil.copyfileobj(file, still)
                _add(archive, str(inside / each), still, info)
                backup.files += 1


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes], like: os.stat_result | None = None) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = content.seek(0, os.SEEK_END)
    entry.mode = 0o700 if like and like.st_mode & stat.S_IXUSR else 0o600
    entry.mtime = int(like.st_mtime if like else time.time())
    content.seek(0)
    archive.addfile(entry, content)
