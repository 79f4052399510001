"""`ferry serve` outside systemd. A parent stays on the host, to start the service again after an upgrade."""

import fcntl
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ferry.i18n import t
from ferry.release.host.installation import Installation
from ferry.release.host.lifecycle import STAND_BY

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, STAND_BY}


def serve(installation: Installation, warn: Callable[[str], None], *, tcp: bool) -> NoReturn:
    supervisor = os.getpid() if tcp and "NOTIFY_SOCKET" not in os.environ else None
    if supervisor:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        if service := os.fork():
            status = _watch(service)
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            if status is not None:
                sys.exit(status)
            _start_again(installation, warn)
        # Ctrl-C must reach it once, through its parent: a second signal would cut running calls off.
        os.setsid()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    # Only the child pays for these libraries.
    from ferry.release.host.enter import enter

    enter(installation.layout, warn, tcp=tcp, supervisor=supervisor)


def _watch(service: int) -> int | None:
    """Pass signals on until the service ends. Return its exit status, or None if it is to start again."""
    again = False
    while True:
        received = signal.sigwait(_SIGNALS)
        if received == signal.SIGHUP and signal.getsignal(received) == signal.SIG_IGN:
            continue
        if received != signal.SIGCHLD:
            if not (again and received == STAND_BY):
                os.kill(service, signal.SIGTERM)
            again = received == STAND_BY
            continue
        # As a container's first process, this one also inherits every orphan.
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == service:
                status = os.waitstatus_to_exitcode(ended[1])
                return None if again else status if status >= 0 else 128 - status


def _start_again(installation: Installation, warn: Callable[[str], None]) -> NoReturn:
    warn(t("The release is being changed, or a backup restored. The service starts again afterwards."))
    signal.signal(STAND_BY, signal.SIG_IGN)
    folder = os.open(installation.home, os.O_RDONLY)
    with suppress(OSError):
        fcntl.flock(folder, fcntl.LOCK_SH)
    os.execv(installation.launcher, [str(installation.launcher), "serve"])
