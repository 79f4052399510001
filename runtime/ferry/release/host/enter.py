"""Becoming the service: this process moves into the image and then runs the image's Python in its own place.

Bubblewrap only builds the mounts. It would not pass signals on, and so could not stay on as the service's parent.
"""

import ctypes
import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.process import SYSTEM_PATH
from ferry.release.format.manifest import BUBBLEWRAP, MANIFEST, Interpreter, Manifest
from ferry.release.host.certificates import merged_store
from ferry.release.host.drivers import driver_mounts, gpu_groups
from ferry.release.host.launcher import through_loader
from ferry.release.host.lifecycle import claim
from ferry.release.host.mounts import PRISTINE, host_paths, mount_arguments
from ferry.release.host.site_files import acting_as, groups_of, owner_of, read_as_service
from ferry.settings.layout import Layout
from ferry.settings.load import load_settings

_CLONE_NEWNS, _CLONE_NEWUSER, _PR_SET_PDEATHSIG = 0x00020000, 0x10000000, 1
_PASSED_ON = ("NOTIFY_SOCKET", "JOURNAL_STREAM", "INVOCATION_ID", "TERM", "NO_COLOR")


def enter(layout: Layout, warn: Callable[[str], None], *, tcp: bool, supervisor: int | None = None) -> NoReturn:
    """Run the service as the owner of `var`. Outside systemd it ends when its parent does."""
    parent, owner = os.getppid(), owner_of(layout)
    release = layout.system.parent.resolve()
    layout = Layout((release / "root").resolve(), release / "root/ferry", layout.etc, layout.var)
    os.umask(0o077)
    authorities = layout.cache / "ca-certificates.crt"
    with acting_as(owner):
        claim(layout, supervisor)
        settings = load_settings(layout, read_as_service)
        paths = host_paths(layout, settings, os.environ.get("NOTIFY_SOCKET"))
        store = merged_store(layout, warn).encode()
        # Left alone where it is right, so that the service can start on a full disk.
        if not authorities.exists() or authorities.read_bytes() != store:
            write_atomically(authorities, store)

    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    environment |= {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "HOME": str(layout.var), "USER": "ferry"}
    environment |= {"SSL_CERT_FILE": str(authorities), "FERRY_RELEASE": release.name}
    # Left alone, malloc and numpy each set memory and threads aside for every core.
    environment |= {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
    if zone := _host_zone():
        environment["TZ"] = zone
    elif Path("/etc/localtime").exists():
        paths[Path("/etc/localtime")] = False

    # In a container, the image is the root already.
    system = layout.system
    groups = [*groups_of(owner), *(gpu_groups().values() if settings.engine.uses_gpu else ())]
    if system != Path("/"):
        interpreter = Manifest.decode((release / MANIFEST).read_bytes()).interpreter
        drivers = driver_mounts() if settings.engine.uses_gpu else []
        _move_into(system, interpreter, mount_arguments(system, paths, authorities, drivers))
        system = PRISTINE
    if os.geteuid() != owner.st_uid:
        os.setgroups(groups)
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
    if "NOTIFY_SOCKET" not in environment:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            raise FerryError(t("The command that started the service has ended."))
    folders = {"system": system, "content": "/ferry", "etc": layout.etc, "var": layout.var}
    command = ["/ferry/runtime/bin/python", "-I", "-B", "-Xno_debug_ranges", "-m", "ferry.web.serve"]
    command += [f"--{name}={path}" for name, path in folders.items()] + ([] if tcp else ["--no-tcp"])
    os.chdir("/")
    os.execve(command[0], command, environment)


def _host_zone() -> str | None:
    """The zone's name, which is lost if /etc/localtime is bound as a file."""
    return os.environ.get("TZ") or os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2] or None


def _move_into(system: Path, interpreter: Interpreter, mounts: list[str]) -> None:
    as_root = os.geteuid() == 0
    bubblewrap = through_loader(system, interpreter, BUBBLEWRAP)
    waiter = ["/usr/bin/busybox", "sh", "-c", "echo $$; read -r _"]
    with subprocess.Popen(
        [*bubblewrap, *([] if as_root else ["--unshare-user"]), *mounts, "--chdir", "/", *waiter],
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as builder:
        assert builder.stdout is not None
        said = builder.stdout.readline().strip()
        if not said.isdigit():
            raise FerryError(
                t(
                    "The service cannot enter its image: {said}\nIf the host forbids user namespaces, `sh FILE.run "
                    "check` names the fix. After a change to [service] sandbox, run `sudo sh FILE.run install` again, "
                    "which rewrites the unit.",
                    said=said,
                )
            )
        kinds = {"mnt": _CLONE_NEWNS} if as_root else {"user": _CLONE_NEWUSER, "mnt": _CLONE_NEWNS}
        namespaces = {kind: os.open(f"/proc/{said}/ns/{name}", os.O_RDONLY) for name, kind in kinds.items()}
    setns = ctypes.CDLL(None, use_errno=True).setns
    for kind, descriptor in namespaces.items():
        if setns(descriptor, kind):
            raise FerryError(
                t("The service cannot enter its image: {strerror}.", strerror=os.strerror(ctypes.get_errno()))
            )
