"""Writing a backup: a gzipped tar of the database, the workspaces and their versions, servers' data and settings.

It runs on the host, often as root, in folders that the service and its sandboxes write. It follows no link of theirs.
"""

import io
import json
import os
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
from ferry.folders import FOLDER, Found, walk
from ferry.i18n import t
from ferry.settings.layout import Layout
from ferry.store.integrity import damage_of
from ferry.store.workspaces import has_had_database

FORMAT = 1
HEADER = "ferry-backup.json"
DATABASE = "var/db/ferry.db"
LEFT_OUT = "var/left-out.json"
FOLDERS_OF_VAR = ("workspaces", "versions", "data", "catalogues")
SCRATCH = ".ferry-restoring"
# With the place that it is restored to, a path must stay under the system's 4,096 bytes.
LONGEST_PATH = 3500
A_LINK = t("a link or a special file")


@dataclass
class Backup:
    files: int = 0
    has_database: bool = False  # A site that has never started has none.
    left_out: dict[str, str] = field(default_factory=dict)  # Each path, and why.

    def leave_out(self, path: str, why: str) -> None:
        self.left_out[os.fsencode(path).decode(errors="backslashreplace")] = why


def write_backup(layout: Layout, target: Path) -> Backup:
    """Raises: FerryError, or OSError with the file at fault. Either way `target` is left as it was."""
    _check_places(layout, target)
    backup = Backup(has_database=layout.database.exists())
    if not backup.has_database and has_had_database(layout.versions):
        raise FerryError(
            t(
                "The database {database} is missing. No backup was written. Keep your earlier backups, and put the "
                "database back, or bring the latest back with `ferry restore`.",
                database=layout.database,
            )
        )
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as name:
        scratch = Path(name)
        with (scratch / "archive").open("wb") as file:
            os.fchmod(file.fileno(), 0o600)
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                bundle = json.loads(layout.bundle_file.read_bytes())["bundle"]
                header = {"format": FORMAT, "bundle": bundle["name"], "version": bundle["version"], "made": time.time()}
                _add(archive, HEADER, io.BytesIO(json.dumps(header).encode()))
                # First, so that every file that a conversation in it mentions was there to be copied.
                if backup.has_database:
                    with _snapshot(layout.database, scratch / "ferry.db").open("rb") as database:
                        _add(archive, DATABASE, database)
                packer = _Packer(archive, scratch, backup)
                packer.add_settings(layout.etc, "etc")
                for folder in FOLDERS_OF_VAR:
                    packer.add_tree(layout.var / folder, f"var/{folder}")
                _add(archive, LEFT_OUT, io.BytesIO(json.dumps(backup.left_out).encode()))
            file.flush()
            os.fsync(file.fileno())
        (scratch / "archive").replace(target)
    return backup


def _check_places(layout: Layout, target: Path) -> None:
    if not os.access(layout.var, os.R_OK):
        raise FerryError(t("This account cannot read {var}. Use sudo.", var=layout.var))
    if target.exists() and not target.is_file():
        raise UsageError(
            t("{target} is not a file. Name the file to write, such as ferry-backup.tar.gz.", target=target)
        )
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise UsageError(t("{parent} is not a folder that this account can write in.", parent=target.parent))
    for folder in (layout.etc, *(layout.var / name for name in (*FOLDERS_OF_VAR, "db"))):
        if target.resolve().is_relative_to(folder.resolve()):
            raise UsageError(
                t(
                    "{target} is inside {folder}, which the backup holds. Write it somewhere else.",
                    target=target,
                    folder=folder,
                )
            )


def _snapshot(database: Path, copy: Path) -> Path:
    """SQLite's own backup reads in one transaction, so the service may go on writing."""
    if _is_anothers_link(database) or _is_anothers_link(database.parent):
        raise FerryError(
            t("{database} is behind a link that another account made, so no backup was written.", database=database)
        )
    copy.touch()
    try:
        # SQLite would take an empty file for a new database.
        if database.stat().st_size:
            with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as destination:
                source.backup(destination)
        damage = damage_of(copy)
    except sqlite3.OperationalError as error:
        raise FerryError(
            t(
                "{database} cannot be copied to {parent}: {error}.",
                database=database,
                parent=copy.parent.parent,
                error=error,
            )
        ) from None
    except sqlite3.DatabaseError as error:
        damage = str(error)
    if damage:
        raise FerryError(
            t(
                "The database {database} is damaged: {damage}. No backup was written. Keep your earlier backups, copy "
                "{parents} aside, and bring the latest back with `ferry restore`.",
                database=database,
                damage=damage,
                parents=database.parents[1],
            )
        )
    return copy


def _is_anothers_link(path: Path) -> bool:
    return path.is_symlink() and path.lstat().st_uid != os.geteuid()


@dataclass(frozen=True)
class _Packer:
    archive: tarfile.TarFile
    scratch: Path
    backup: Backup

    def add_settings(self, folder: Path, name: str) -> None:
        """The operator's own links are followed. A setting that cannot be read fails the backup."""
        if not folder.is_dir():
            return
        self._add_folder(name, folder.stat())
        for path in sorted(folder.iterdir()):
            inside = f"{name}/{path.name}"
            if inside == "etc/skills":  # The service writes there.
                self.add_tree(path, inside)
            elif path.is_file():
                with path.open("rb") as file:
                    self._add_file(inside, file)
            elif not path.is_dir() or path.resolve() in {each.resolve() for each in path.parents}:
                self.backup.leave_out(inside, A_LINK)
            elif path.name != SCRATCH:
                self.add_settings(path, inside)

    def add_tree(self, tree: Path, name: str) -> None:
        if _is_anothers_link(tree):
            self.backup.leave_out(name, A_LINK)
        elif tree.is_dir():
            root = os.open(tree.resolve() if tree.is_symlink() else tree, FOLDER)
            try:
                self._add_folder(name, os.fstat(root))
                for found in walk(root, self.backup.leave_out, under=f"{name}/"):
                    if not found.path.startswith(("var/workspaces/.", "var/versions/.")):  # Files on their way.
                        self._add_found(found)
            finally:
                os.close(root)

    def _add_found(self, found: Found) -> None:
        too_long = len(os.fsencode(found.path)) > LONGEST_PATH
        if stat.S_ISDIR(found.info.st_mode):
            if not too_long:
                self._add_folder(found.path, found.info)
        elif not stat.S_ISREG(found.info.st_mode):
            self.backup.leave_out(found.path, A_LINK)
        elif too_long:
            self.backup.leave_out(found.path, t("its path is over {longest_path:,} bytes", longest_path=LONGEST_PATH))
        else:
            try:
                opened = os.open(found.name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=found.parent)
            except OSError as error:
                self.backup.leave_out(found.path, error.strerror or str(error))
                return
            if not stat.S_ISREG(os.fstat(opened).st_mode):
                os.close(opened)
                self.backup.leave_out(found.path, A_LINK)
                return
            with os.fdopen(opened, "rb") as file:
                self._add_file(found.path, file)

    def _add_folder(self, name: str, info: os.stat_result) -> None:
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode, entry.mtime = tarfile.DIRTYPE, 0o700, int(info.st_mtime)
        self.archive.addfile(entry)

    def _add_file(self, name: str, file: IO[bytes]) -> None:
        # Tar states a size before the content, and the file may be growing or shrinking.
        with tempfile.SpooledTemporaryFile(1 << 24, dir=str(self.scratch)) as still:
            while True:
                try:
                    chunk = file.read(1 << 20)
                except OSError as error:
                    self.backup.leave_out(name, error.strerror or str(error))
                    return
                if not chunk:
                    break
                still.write(chunk)
            _add(self.archive, name, still, os.fstat(file.fileno()))
        # Versions are no files that anyone would count.
        self.backup.files += not name.startswith("var/versions/")


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes], like: os.stat_result | None = None) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = content.seek(0, os.SEEK_END)
    entry.mode = 0o700 if like and like.st_mode & stat.S_IXUSR else 0o600
    entry.mtime = int(like.st_mtime if like else time.time())
    content.seek(0)
    archive.addfile(entry, content)
