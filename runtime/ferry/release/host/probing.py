"""Finding out what the host is like. `preflight` judges it."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from ferry.process import SYSTEM_PATH
from ferry.release.format.manifest import BUBBLEWRAP, Interpreter
from ferry.release.host import systemd
from ferry.release.host.drivers import what_is_lacking, why_not_cuda
from ferry.release.host.installation import UNIT_FILE, Installation
from ferry.release.host.launcher import through_loader
from ferry.release.host.lifecycle import is_running
from ferry.release.host.preflight import HostFacts
from ferry.settings.bundle import Bundle
from ferry.settings.service import ServiceSettings

_NOBODY = 65534
_SYSCTLS = (
    "user.max_user_namespaces",
    "kernel.unprivileged_userns_clone",
    "kernel.apparmor_restrict_unprivileged_userns",
    "net.ipv4.ip_unprivileged_port_start",
)


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.access(each, os.F_OK))


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(nearest_existing(path)).free


def probe_host(
    installation: Installation, tools: Path, interpreter: Interpreter, settings: Bundle, unit: bool
) -> HostFacts:
    """`tools` is a tree that holds the image's bubblewrap and its libraries."""
    place, is_root = nearest_existing(installation.home), os.geteuid() == 0
    ours = installation.has_unit
    return HostFacts(
        architecture=os.uname().machine,
        kernel=os.uname().release,
        is_root=is_root,
        memory=_memory(),
        free=free_bytes(place),
        writable=os.access(place, os.W_OK),
        noexec=bool(os.statvfs(place).f_flag & os.ST_NOEXEC),
        private_folder=next((each for each in (place, *place.parents) if not each.stat().st_mode & 0o001), None),
        namespace_error=_try_namespaces(tools, interpreter, _NOBODY if is_root and unit else None),
        sysctls=_sysctls(),
        systemd=systemd.version() if unit else None,
        foreign_unit=UNIT_FILE.exists() and not ours,
        port_error=None if is_running(installation.layout) else _try_port(settings.service),
        gpu_lacks=what_is_lacking(settings.engine.backends),
        cuda_lacks=why_not_cuda(settings.engine.backends),
    )


def _memory() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    # In a container, these are its own limit.
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    return min(limits)


def _sysctls() -> dict[str, int]:
    found = {}
    for name in _SYSCTLS:
        with suppress(OSError):
            found[name] = int(Path("/proc/sys", name.replace(".", "/")).read_bytes())
    return found


def _try_namespaces(tools: Path, interpreter: Interpreter, user: int | None) -> str | None:
    # Relative to `tools`, whose parents `user` may not be allowed through.
    bubblewrap = through_loader(Path(), interpreter, BUBBLEWRAP)
    namespaces = ["--unshare-user", "--unshare-pid", "--unshare-net", "--ro-bind", "/", "/", "--proc", "/proc"]
    done = subprocess.run(
        [*bubblewrap, *namespaces, "--chdir", "/", "/bin/sh", "-c", ":"],
        cwd=tools,
        env={"PATH": SYSTEM_PATH},
        user=user,
        group=user,
        capture_output=True,
        timeout=60,
    )
    return (done.stderr.decode(errors="replace").strip() or "bwrap failed") if done.returncode else None


def _try_port(service: ServiceSettings) -> OSError | None:
    family = socket.AF_INET6 if ":" in service.host else socket.AF_INET
    try:
        socket.create_server((service.host, service.port), family=family).close()
    except OSError as error:
        return error
    return None
