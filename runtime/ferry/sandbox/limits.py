"""Holding a sandbox to its memory and its number of processes: by a cgroup where one is delegated, else by watching."""

import asyncio
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

from ferry.i18n import for_admins, t
from ferry.settings.tools import Grants

POLL_SECONDS = 0.2
# For a sandbox whose figures stand still, as those of most do.
RESTING_POLL_SECONDS = 1
_FIGURES = re.compile(rb"\n(VmRSS|RssFile|Threads):\s+(\d+)")


def delegated_cgroup(mount: Path = Path("/sys/fs/cgroup"), listing: Path = Path("/proc/self/cgroup")) -> Path | None:
    """Prepare the cgroup of Ferry's own unit for children, and return it. Any other cgroup is left alone."""
    try:
        found = re.search(r"^0::/((?:.*/)?ferry[^/\n]*)(/service)?$", listing.read_text(encoding="utf-8"), re.MULTILINE)
        if not found:
            return None
        unit = mount / found[1]
        if not {"memory", "pids"} <= set((unit / "cgroup.controllers").read_text(encoding="ascii").split()):
            return None
        # A cgroup that hands controllers down may hold no process itself.
        (unit / "service").mkdir(exist_ok=True)
        for pid in (unit / "cgroup.procs").read_text(encoding="ascii").split():
            with suppress(ProcessLookupError):
                (unit / "service/cgroup.procs").write_text(pid, encoding="ascii")
        (unit / "cgroup.subtree_control").write_text("+memory +pids", encoding="ascii")
    except OSError:
        return None
    return unit


def counts_processes_by_namespace() -> bool:
    """Before Linux 5.14, RLIMIT_NPROC counts all of the account's processes, the service's among them."""
    return tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2]) >= (5, 14)


class Limits:
    """The limits of one sandbox."""

    def __init__(self, owner: str, grants: Grants, parent: Path | None) -> None:
        self._grants = grants
        self._too_big = t("it used more than {limit} MB of memory", limit=grants.memory_mb)
        self._too_big += for_admins(". Raise memory_mb under [{owner}]", owner=owner)
        self._too_many = t("it ran more than {limit} processes and threads", limit=grants.processes)
        self._too_many += for_admins(". Raise processes under [{owner}]", owner=owner)
        self.cgroup = parent / f"sandbox-{secrets.token_hex(6)}" if parent else None
        if self.cgroup:
            self.cgroup.mkdir()
            (self.cgroup / "memory.max").write_text(str(grants.memory_mb << 20), encoding="ascii")
            (self.cgroup / "pids.max").write_text(str(grants.processes), encoding="ascii")
            for name, value in (("memory.swap.max", "0"), ("memory.oom.group", "1")):
                with suppress(OSError):  # Not every kernel has them.
                    (self.cgroup / name).write_text(value, encoding="ascii")

    def exceeded(self) -> str | None:
        """Say which limit the kernel has enforced, if any."""
        if self.cgroup:
            for name, event, reason in (("memory", "oom_kill", self._too_big), ("pids", "max", self._too_many)):
                with suppress(OSError):
                    events = (self.cgroup / f"{name}.events").read_text(encoding="ascii")
                    if re.search(rf"^{event} [1-9]", events, re.MULTILINE):
                        return reason
        return None

    async def watch(self, first_process: int) -> str:
        """Return when the sandbox is past a limit, saying which."""
        pause, before = POLL_SECONDS, (0, 0)
        while True:
            await asyncio.sleep(pause)
            memory, tasks = now = _usage(f"/proc/{first_process}/root/proc")
            pause, before = min(pause + POLL_SECONDS, RESTING_POLL_SECONDS) if now == before else POLL_SECONDS, now
            if memory > self._grants.memory_mb << 20:
                return self._too_big
            if tasks > self._grants.processes:
                return self._too_many

    async def release(self) -> None:
        # The kernel takes a moment to clear the last processes out.
        for _ in range(200):
            if not self.cgroup:
                return
            with suppress(OSError):
                self.cgroup.rmdir()
                return
            await asyncio.sleep(0.01)


def _usage(proc: str) -> tuple[int, int]:
    """Add up bytes and threads over a sandbox's own /proc. Without pathlib: it runs hundreds of times a second."""
    memory = tasks = 0
    with suppress(OSError):
        # Until bubblewrap has changed its root, this is still the service's /proc.
        if os.stat(proc).st_dev == os.stat("/proc").st_dev:  # noqa: PTH116
            return 0, 0
        for pid in filter(str.isdigit, os.listdir(proc)):  # noqa: PTH208
            with suppress(OSError), open(f"{proc}/{pid}/status", "rb", buffering=0) as status:  # noqa: PTH123
                fields = dict(_FIGURES.findall(status.read(1 << 16)))
                # Mapped files are the page cache's, not the sandbox's. Old kernels do not tell them apart.
                memory += (int(fields.get(b"VmRSS", 0)) - int(fields.get(b"RssFile", 0))) << 10
                tasks += int(fields.get(b"Threads", 0))
    return memory, tasks
