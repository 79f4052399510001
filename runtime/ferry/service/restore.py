"""Bringing a backup back. All of it is unpacked and checked before anything changes, and what it replaces is kept."""

import gzip
import json
import os
import shutil
import stat
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ferry.errors import FerryError
from ferry.folders import DEEPEST, remove_folder
from ferry.i18n import t
from ferry.service.accounts import BUILT_IN_ADMIN
from ferry.service.backup import DATABASE, FOLDERS_OF_VAR, FORMAT, HEADER, LEFT_OUT, LONGEST_PATH, SCRATCH, Backup
from ferry.settings.layout import Layout
from ferry.settings.secrets import Secrets
from ferry.store.audit import Audit
from ferry.store.database import Database
from ferry.store.integrity import damage_of
from ferry.store.schedules import ScheduleStore
from ferry.store.tasks import TaskStore
from ferry.store.workspaces import has_had_database

_OF_VAR = ("db", *FOLDERS_OF_VAR)


@dataclass(frozen=True)
class Staged:
    layout: Layout
    bundle: str
    version: str
    made: float
    left_out: dict[str, str]  # By the backup, or now. Each path, and why.

    def apply(self) -> Path:
        """Put it in place, which needs the service stopped. Returns the folder that holds what was there."""
        layout = self.layout
        kept = Path(tempfile.mkdtemp(dir=layout.var, prefix=time.strftime("before-restore-%Y%m%d-")))
        (kept / "etc").mkdir()
        for name in _OF_VAR:
            _swap(layout.var, name, kept)
        for name in sorted(path.name for path in (layout.etc / SCRATCH).iterdir()):
            _swap(layout.etc, name, kept / "etc")
        os.sync()
        return kept


@contextmanager
def stage_backup(layout: Layout, file: Path) -> Iterator[Staged]:
    """Raises: FerryError if the file is no whole backup that this release can read."""
    homes = {"etc": layout.etc, "var": layout.var}
    for home in homes.values():
        if not os.access(home, os.W_OK):
            raise FerryError(t("This account cannot write in {home}. Use sudo.", home=home))
    try:
        for home in homes.values():
            remove_folder(home / SCRATCH)
            (home / SCRATCH).mkdir(mode=0o700)
        staged = _unpack(file, layout, homes)
        unpacked = layout.var / SCRATCH / DATABASE.removeprefix("var/")
        if not unpacked.exists() and _needs_database(layout):
            raise FerryError(
                t(
                    "{file} holds no database, which was missing when it was made. Nothing was changed. Use an earlier "
                    "backup.",
                    file=file,
                )
            )
        if unpacked.exists() and (damage := damage_of(unpacked)):
            raise FerryError(
                t(
                    "The database in {file} is damaged: {damage}. Nothing was changed. Use an earlier backup.",
                    file=file,
                    damage=damage,
                )
            )
        # Opening it refuses a format that is too new, while nothing has changed yet.
        with closing(Database(unpacked)) as database:
            TaskStore(database).forbid_resuming()
            ScheduleStore(database).skip_to(time.time())
            detail = {"file": file.name, "bundle": staged.bundle, "version": staged.version}
            Audit(database, Secrets()).record(BUILT_IN_ADMIN, "restore", "ok", detail=detail)
        for home in homes.values():
            for entry in (home / SCRATCH).iterdir():
                _hand_over(entry, home / entry.name)
        yield staged
    finally:
        for home in homes.values():
            remove_folder(home / SCRATCH)


def _needs_database(layout: Layout) -> bool:
    """The backup of a site that never started has none, and is whole."""
    unpacked = layout.var / SCRATCH
    # An older backup does not show whether its site had started, so it is refused only where there is one to lose.
    doubtful = layout.database.exists() and any(unpacked.glob("workspaces/*"))
    return doubtful or has_had_database(unpacked / "versions")


def _unpack(file: Path, layout: Layout, homes: dict[str, Path]) -> Staged:
    foreign = FerryError(t("{file} is not a Ferry backup. Give a file that `ferry backup` wrote.", file=file))
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            first = archive.next()
            if first is None or first.name != HEADER or (content := archive.extractfile(first)) is None:
                raise foreign
            header = json.load(content)
            if header["format"] > FORMAT:
                raise FerryError(
                    t(
                        "{file} was made by a newer Ferry ({version}). Upgrade to that first.",
                        file=file,
                        version=header["version"],
                    )
                )
            found = Backup()
            while entry := archive.next():
                home, *steps = PurePosixPath(entry.name).parts or ("",)
                if home not in homes or ".." in steps or not (entry.isreg() or entry.isdir()):
                    raise foreign
                target = Path(homes[home], SCRATCH, *steps)
                if entry.name == LEFT_OUT and (listed := archive.extractfile(entry)):
                    found.left_out |= json.load(listed)
                # Format 1 holds paths of any length.
                elif len(steps) <= 2 * DEEPEST and len(os.fsencode(entry.name)) <= LONGEST_PATH:
                    _extract(archive, entry, target)
                elif entry.isreg():
                    found.leave_out(entry.name, t("its path is too long"))
            # The checksum comes last, after the point where tar stops reading.
            while stream.read(1 << 20):
                pass
            return Staged(layout, header["bundle"], header["version"], header["made"], found.left_out)
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, ValueError, KeyError, TypeError):
        raise FerryError(
            t("{file} is damaged, cut short, or not a Ferry backup. Nothing was changed.", file=file)
        ) from None


def _extract(archive: tarfile.TarFile, entry: tarfile.TarInfo, target: Path) -> None:
    content = archive.extractfile(entry)
    (target.parent if content else target).mkdir(parents=True, exist_ok=True)
    if content:
        with target.open("wb") as file:
            shutil.copyfileobj(content, file)
        target.chmod(entry.mode & 0o700 | 0o600)
        os.utime(target, (entry.mtime, entry.mtime))


def _hand_over(staged: Path, present: Path) -> None:
    """Accounts differ between hosts, so files get the owner, and the group's access, of what they replace."""
    like = (present if present.exists() else present.parent).stat()
    for path in (staged, *staged.rglob("*")):
        mode = path.stat().st_mode & 0o700
        if os.geteuid() == 0:
            os.chown(path, like.st_uid, like.st_gid)
        path.chmod(mode | (mode >> 3 & 0o050 if like.st_mode & stat.S_IRGRP else 0))


def _swap(home: Path, name: str, kept: Path) -> None:
    if os.path.lexists(home / name):
        shutil.move(home / name, kept / name)
    if (home / SCRATCH / name).exists():
        (home / SCRATCH / name).rename(home / name)
