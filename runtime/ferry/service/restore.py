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
from ferry.service.accounts import BUILT_IN_ADMIN
from ferry.service.backup import DATABASE, FOLDERS_OF_VAR, FORMAT, HEADER, SCRATCH
from ferry.settings.layout import Layout
from ferry.settings.secrets import Secrets
from ferry.store.audit import Audit
from ferry.store.database import Database

_OF_VAR = ("db", *FOLDERS_OF_VAR)


@dataclass(frozen=True)
class Staged:
    layout: Layout
    bundle: str
    version: str
    made: float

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
            raise FerryError(f"This account cannot write in {home}. Use sudo.")
    try:
        for home in homes.values():
            shutil.rmtree(home / SCRATCH, ignore_errors=True)
            (home / SCRATCH).mkdir(mode=0o700)
        staged = _unpack(file, layout, homes)
        # Opening it refuses a format that is too new, while nothing has changed yet.
        with closing(Database(layout.var / SCRATCH / DATABASE.removeprefix("var/"))) as database:
            detail = {"file": file.name, "bundle": staged.bundle, "version": staged.version}
            Audit(database, Secrets()).record(BUILT_IN_ADMIN, "restore", "ok", detail=detail)
        for home in homes.values():
            for entry in (home / SCRATCH).iterdir():
                _hand_over(entry, home / entry.name)
        yield staged
    finally:
        for home in homes.values():
            shutil.rmtree(home / SCRATCH, ignore_errors=True)


def _unpack(file: Path, layout: Layout, homes: dict[str, Path]) -> Staged:
    foreign = FerryError(f"{file} is not a Ferry backup. Give a file that `ferry backup` wrote.")
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            first = archive.next()
            if first is None or first.name != HEADER or (content := archive.extractfile(first)) is None:
                raise foreign
            header = json.load(content)
            if header["format"] > FORMAT:
                raise FerryError(f"{file} was made by a newer Ferry ({header['version']}). Upgrade to that first.")
            while entry := archive.next():
                home, *steps = PurePosixPath(entry.name).parts or ("",)
                if home not in homes or ".." in steps or not (entry.isreg() or entry.isdir()):
                    raise foreign
                _extract(archive, entry, Path(homes[home], SCRATCH, *steps))
            # The checksum comes last, after the point where tar stops reading.
            while stream.read(1 << 20):
                pass
            return Staged(layout, header["bundle"], header["version"], header["made"])
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, ValueError, KeyError, TypeError):
        raise FerryError(f"{file} is damaged, cut short, or not a Ferry backup. Nothing was changed.") from None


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
