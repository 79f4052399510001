"""The host's systemd and its accounts."""

import pwd
import re
import shutil
from contextlib import suppress
from pathlib import Path

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.process import SYSTEM_PATH, run
from ferry.release.host.drivers import gpu_groups
from ferry.release.host.installation import SERVICE_USER, UNIT_FILE, Installation
from ferry.release.host.unit import START_SECONDS, STOP_SECONDS, unit_text

UNIT = UNIT_FILE.name


def version() -> int | None:
    """None where the host was not booted by systemd."""
    if not Path("/run/systemd/system").is_dir():
        return None
    found = re.search(r"\d+", run(["systemctl", "--version"]).stdout)
    return int(found[0]) if found else None


def service_user(installation: Installation) -> pwd.struct_passwd:
    """The service's account, which is made if need be."""
    with suppress(KeyError):
        return pwd.getpwnam(SERVICE_USER)
    hint = t(
        "Create a system user and a group, both named {service_user}, and run this again.", service_user=SERVICE_USER
    )
    if shutil.which("useradd", path=SYSTEM_PATH):
        shell = shutil.which("nologin", path=SYSTEM_PATH) or "/bin/false"
        options = ["--system", "--user-group", "--no-create-home", "--shell", shell]
        run(["useradd", *options, "--home-dir", installation.layout.var, SERVICE_USER], hint=hint)
    else:
        run(["systemd-sysusers", "-"], stdin=f'u {SERVICE_USER} - "Ferry agent"\n', hint=hint)
    return pwd.getpwnam(SERVICE_USER)


def write_unit(installation: Installation, *, sandbox: bool, gpu: bool) -> bool:
    """Return whether the unit changed."""
    text = unit_text(installation, version() or 0, sandbox=sandbox, gpu_groups=list(gpu_groups()) if gpu else None)
    changed = not UNIT_FILE.exists() or UNIT_FILE.read_bytes() != text.encode()
    if changed:
        write_atomically(UNIT_FILE, text)
        relabel(UNIT_FILE)
    if changed or _property("NeedDaemonReload") == "yes":
        run(["systemctl", "daemon-reload"])
    return changed


def enable() -> None:
    run(["systemctl", "enable", UNIT])


def relabel(*paths: Path) -> None:
    """Give files the labels that SELinux expects where they now are, which a rename does not."""
    if shutil.which("restorecon", path=SYSTEM_PATH):
        run(["restorecon", "-R", *paths], check=False)


def _property(name: str) -> str:
    return run(["systemctl", "show", "--property", name, UNIT]).stdout.partition("=")[2].strip()


def was_stopped() -> bool:
    """Whether someone stopped the service. One that failed is still meant to run."""
    return _property("ActiveState") == "inactive"


def start(*, again: bool) -> None:
    """Raises: FerryError with the end of the service's log."""
    run(["systemctl", "reset-failed", UNIT], check=False)
    verb = "restart" if again else "start"
    if run(["systemctl", verb, UNIT], timeout=START_SECONDS + STOP_SECONDS + 30, check=False).returncode:
        run(["journalctl", "--sync"], check=False)
        log = run(["journalctl", "--unit", UNIT, "--lines", "15", "--output", "cat", "--no-pager"], check=False)
        raise FerryError(
            t("The service did not start. The end of `journalctl -u ferry`:\n{stdout}", stdout=log.stdout.strip())
        )


def stop() -> None:
    run(["systemctl", "stop", UNIT], timeout=STOP_SECONDS + 30)


def remove_unit() -> None:
    run(["systemctl", "disable", UNIT])
    stop()
    run(["systemctl", "reset-failed", UNIT], check=False)
    UNIT_FILE.unlink()
    run(["systemctl", "daemon-reload"])
