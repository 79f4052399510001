"""The one service that an installation may run at a time: finding it, waiting for it, starting a temporary one."""

import fcntl
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ferry.errors import ConflictError, FerryError, ForbiddenError, UsageError
from ferry.i18n import t
from ferry.process import SYSTEM_PATH, describe_exit, last_lines
from ferry.release.host.installation import Installation
from ferry.release.host.socket import is_listening
from ferry.release.host.unit import START_SECONDS, STOP_SECONDS
from ferry.settings.layout import Layout

# Sent to `ferry serve`: stop the service, and start the current release once the sender has ended.
# An upgrade or a rollback sends it to another release's code, so it can never change.
STAND_BY = signal.SIGUSR1


def _lock_file(layout: Layout) -> Path:
    return layout.var / "serve.lock"


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _locks(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def claim(layout: Layout, supervisor: int | None) -> None:
    """Hold the lock until this process, and what it becomes, ends."""
    descriptor = os.open(_lock_file(layout), os.O_RDWR | os.O_CREAT, 0o600)
    # Whoever asks whether a service is running holds it for an instant.
    if not _wait_until(lambda: _locks(descriptor, fcntl.LOCK_EX), 1):
        raise ConflictError(t("A service is already running on {var}. See `ferry status`.", var=layout.var))
    os.set_inheritable(descriptor, True)
    os.pwrite(descriptor, f"{supervisor or '':<10}\n".encode(), 0)


def is_running(layout: Layout) -> bool:
    """Whether a service is starting, serving or stopping."""
    try:
        with _lock_file(layout).open("rb") as lock:
            return not _locks(lock.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False
    except PermissionError:
        with suppress(ForbiddenError):
            return is_listening(layout)
        return False


def stand_by(layout: Layout) -> bool:
    """Have a service in the foreground finish its calls and stop. Return whether there was one to come back."""
    supervisor = supervisor_of(layout)
    if supervisor:
        os.kill(supervisor, STAND_BY)
    wait_for_end(layout)
    return supervisor is not None


def supervisor_of(layout: Layout) -> int | None:
    named = _lock_file(layout).read_bytes().strip() if is_running(layout) else b""
    if not named.isdigit():
        return None
    # The service can write that number, so root believes it only of a `ferry serve`.
    with suppress(OSError):
        words = Path(f"/proc/{int(named)}/cmdline").read_bytes().split(b"\0")
        if b"serve" in words and any(b"ferry.cli" in word for word in words):
            return int(named)
    return None


def wait_for_end(layout: Layout) -> None:
    if not _wait_until(lambda: not is_running(layout), STOP_SECONDS):
        raise ConflictError(
            t(
                "The service on {var} has not stopped in {stop_seconds} s. Stop it and try again.",
                var=layout.var,
                stop_seconds=STOP_SECONDS,
            )
        )


def wait_for_return(layout: Layout) -> bool:
    """Wait for the service that `stand_by` stopped, and return whether it answers."""
    _wait_until(lambda: is_running(layout), 30)
    _wait_until(lambda: is_listening(layout) or not is_running(layout), START_SECONDS)
    return is_listening(layout)


@contextmanager
def any_service(layout: Layout) -> Iterator[None]:
    """Have a service on the socket: the one that is running, or else a temporary one with no TCP port.

    Raises:
        FerryError: it did not start, with the end of its output.
    """
    _wait_until(lambda: is_listening(layout) or not is_running(layout), START_SECONDS)
    if is_listening(layout):
        yield
        return
    installation = Installation.of(layout)
    if installation.current() is None:
        raise FerryError(
            t("No release is installed in {home}. Install one with `sh FILE.run install`.", home=installation.home)
        )
    environment = {"PATH": SYSTEM_PATH} | {name: os.environ[name] for name in ("TZ",) if name in os.environ}
    with tempfile.TemporaryFile(dir=layout.var) as log:
        command = [str(installation.launcher), "serve", "--no-tcp"]
        service = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            _wait_until(lambda: is_listening(layout) or service.poll() is not None, START_SECONDS)
            if not is_listening(layout):
                status = service.poll()
                log.seek(0)
                why = (
                    t("it did not answer in {start_seconds} s", start_seconds=START_SECONDS)
                    if status is None
                    else t("it {describe_exit}", describe_exit=describe_exit(status))
                )
                error = UsageError if status == UsageError.exit_status else FerryError
                raise error(
                    t(
                        "The service did not start: {why}.\n{last_lines}",
                        why=why,
                        last_lines=last_lines(log.read().decode(errors="replace")),
                    )
                )
            yield
        finally:
            service.terminate()
            try:
                service.wait(STOP_SECONDS)
            finally:
                service.kill()
