"""The disk that holds the data: whether it is full, and a reserve with which deleting works when it is."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ferry.errors import DiskFullError
from ferry.i18n import t

MB = 1024 * 1024
RESERVE = 4 * MB
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def disk_full() -> DiskFullError:
    return DiskFullError(
        t(
            "The server's disk is full, so nothing new can be stored. Reading and deleting still work: delete files or "
            "conversations, or ask the operator to free some space."
        )
    )


def free_share(folder: Path, wanted: int, share: float) -> int:
    """The bytes that are free beyond `wanted`, or on a small disk beyond that share of it."""
    usage = shutil.disk_usage(folder)
    return usage.free - min(wanted, int(usage.total * share))


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._reserve = folder / "reserve"
        self._lock = threading.Lock()
        self._borrowers = 0

    @property
    def full(self) -> bool:
        counts = os.statvfs(self._folder)
        return free_share(self._folder, MB, 0.02) < 0 or (counts.f_files > 0 and counts.f_favail == 0)

    def fault(self) -> str | None:
        if not self.full:
            return None
        return t(
            "The disk of {folder} is full. Until there is room, people can only read and delete.", folder=self._folder
        )

    @contextmanager
    def spare(self) -> Iterator[None]:
        """Lend the reserve, if the disk is full, to something small that leads out of that state."""
        with self._lock:
            self._borrowers += 1
            if self.full:
                self._reserve.unlink(missing_ok=True)
        try:
            yield
        finally:
            with self._lock:
                self._borrowers -= 1
            self.replenish()

    def replenish(self) -> None:
        """Take back as much of the reserve as there is room for, so that ordinary writes never get it."""
        with self._lock, suppress(OSError):
            usage = shutil.disk_usage(self._folder)
            held = self._reserve.stat().st_size if self._reserve.exists() else 0
            more = min(min(RESERVE, usage.total // 8) - held, usage.free)
            if more > 0 and not self._borrowers:
                with self._reserve.open("ab") as file:
                    os.posix_fallocate(file.fileno(), held, more)
