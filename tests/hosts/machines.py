"""Hosts to install on. Each has namespaces of its own, and no network but its own loopback."""

import ctypes
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ferry.settings.build import Mirrors
from ferry_builder.mirrors import debian_mirror
from tests.image import CACHE
from tests.release.shipyard import ok, run, write_tree
from tests.scripted_model import ScriptedModel

PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CGROUPS = next(path for path in map(Path, ("/sys/fs/cgroup/unified", "/sys/fs/cgroup")) if path.is_dir())
BOOT = """
echo $$ >"$1/cgroup.procs"
mount -t tmpfs tmpfs /run
if [ -d /sys/fs/cgroup/unified ]; then mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup; fi
mount --bind /dev/null /proc/kmsg
SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 exec systemd-nspawn -b -D "$2" --register=no --keep-unit --private-network \
    --link-journal=no --console=passive --resolv-conf=off --timezone=off --system-call-filter=bpf
"""
# nspawn masks parts of /proc, which a real host does not, and a sandbox could then mount none of its own.
FRESH_PROC = {
    "etc/systemd/system/fresh-proc.service": (
        "[Unit]\nDefaultDependencies=no\nBefore=sysinit.target\n"
        "[Service]\nType=oneshot\nExecStart=/bin/mount -t proc proc /proc\n"
    ),
    "etc/systemd/system/sysinit.target.wants/fresh-proc.service": Path("../fresh-proc.service"),
}
# Taken off the unit's list, these meet its default action, as calls do that systemd has never heard of.
# They are what version 247 allows and 239 does not.
OLD_FILTER = """[Service]
SystemCallFilter=~clone3 openat2 faccessat2 close_range pidfd_open pidfd_send_signal rseq io_pgetevents
SystemCallFilter=~fsconfig fsmount fsopen fspick move_mount open_tree io_uring_enter io_uring_register io_uring_setup
"""
DROP_IN = "/etc/systemd/system/ferry.service.d/test.conf"


def eventually(condition, seconds=180):
    """For states that announce themselves to no one, such as a boot's."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


class Machine:
    def __init__(self, root):
        self.root, self.pid = root, None

    def command(self, script, user=0):
        ids = ["--setuid", str(user), "--setgid", str(user)] if user else []
        namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup"]
        shell = ["/usr/bin/env", "-i", PATH, "sh", "-c", script]
        return ["nsenter", "--target", str(self.pid), *namespaces, *ids, *shell]

    def run(self, script, user=0):
        return run(*self.command(script, user))

    def ok(self, script, user=0):
        return ok(self.run(script, user))

    def carry(self, file, name=None):
        """Bring a file in, and return its path there."""
        inside = self.root / "media" / (name or file.name)
        inside.parent.mkdir(exist_ok=True)
        inside.unlink(missing_ok=True)
        inside.hardlink_to(file)
        return f"/media/{inside.name}"

    def write(self, path, text):
        write_tree(self.root, {path.lstrip("/"): text})

    def on_its_network(self, make):
        """Call `make` there, so that the sockets that it opens are on this host's loopback."""

        def there():
            with Path(f"/proc/{self.pid}/ns/net").open() as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return make()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(there).result()

    def model(self):
        return self.on_its_network(ScriptedModel)


def debian_tree(suite, *packages):
    """A tar of Debian with systemd and no Python."""
    packages = ",".join(("systemd", "systemd-sysv", "dbus", "procps", "strace", *packages))

    def make(folder):
        options = ["--quiet", "--mode=root", "--variant=essential", f"--include={packages}"]
        mirror = debian_mirror(Mirrors()).main
        ok(run("unshare", "--mount", "mmdebstrap", *options, suite, folder / "tree.tar", mirror, timeout=1800))

    return CACHE.made("test-hosts", suite, packages, make) / "tree.tar"


class Booted(Machine):
    def __init__(self, root, suite, *packages):
        super().__init__(root)
        root.mkdir()
        ok(run("tar", "--extract", "--file", debian_tree(suite, *packages), "--directory", root, "--exclude=./dev/*"))
        write_tree(root, FRESH_PROC)
        own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        self._cgroup = CGROUPS / own / f"test-host-{os.getpid()}-{root.name}"

    def boot(self):
        self._cgroup.mkdir()
        command = ["unshare", "--mount", "sh", "-ec", BOOT, "boot", self._cgroup, self.root]
        self._nspawn = subprocess.Popen(command, stdin=subprocess.DEVNULL)

        def init():
            assert self._nspawn.poll() is None, "the host did not boot"
            children = Path(f"/proc/{self._nspawn.pid}/task/{self._nspawn.pid}/children").read_text().split()
            return next((int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "systemd\n"), None)

        self.pid = eventually(lambda: _ignoring_ended(init))
        eventually(lambda: self.run("systemctl is-system-running").stdout.strip() in ("running", "degraded"))

    def power_off(self):
        try:
            if self.pid:
                os.kill(self.pid, signal.SIGRTMIN + 4)
                self._nspawn.wait(120)
        finally:
            if self._nspawn.poll() is None:
                os.kill(self.pid or self._nspawn.pid, signal.SIGKILL)
                self._nspawn.wait()
            self.pid = None
            for folder, _, _ in os.walk(self._cgroup, topdown=False):
                Path(folder).rmdir()


def _ignoring_ended(look):
    try:
        return look()
    except (FileNotFoundError, ProcessLookupError):
        return None


@contextmanager
def booted(root, suite, *packages):
    host = Booted(root, suite, *packages)
    try:
        host.boot()
        yield host
    finally:
        host.power_off()
        shutil.rmtree(root)


@contextmanager
def old_glibc(root, busybox):
    """glibc 2.17 and busybox, with a /tmp that runs nothing, and the account 1000."""

    def make(folder):
        options = ["--yes", "--quiet", "--prefix", folder / "env", "--channel", "conda-forge"]
        ok(run("micromamba", "create", *options, "sysroot_linux-64=2.17"))

    sysroot = CACHE.made("test-hosts", "glibc", "2.17", make) / "env/x86_64-conda-linux-gnu/sysroot"
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True, ignore=shutil.ignore_patterns("*.a", "gconv"))
    files = {"etc/passwd": "op:x:1000:1000::/home/op:/bin/sh\n", "usr/bin": Path("../bin"), "bin": None}
    write_tree(root, files | dict.fromkeys(("home/op", "proc", "sys", "dev", "tmp", "media")))
    os.chown(root / "home/op", 1000, 1000)
    shutil.copy(busybox, root / "bin")
    for name in set(ok(run(busybox, "--list")).split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    mounts = ["--bind", root, "/", "--dev", "/dev", "--ro-bind", "/sys", "/sys"]
    namespaces = ["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--die-with-parent"]
    start = "mount -t proc proc /proc && mount -t tmpfs -o noexec,size=1m tmpfs /tmp && echo up && read -r _"
    command = ["bwrap", *namespaces, *mounts, "--cap-add", "ALL", "/bin/sh", "-c", start]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": PATH[5:]}) as holder:
        assert holder.stdout.readline() == b"up\n"
        host = Machine(root)
        host.pid = int(Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text())
        yield host
    shutil.rmtree(root)
