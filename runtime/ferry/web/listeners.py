"""The sockets that the service listens on, and the one over which it reports to systemd."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.release.host.socket import short_address
from ferry.settings.service import ServiceSettings


@contextmanager
def unix_listener(path: Path) -> Iterator[socket.socket]:
    """Anyone on the host may connect: what they may do depends on the key they send."""
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with short_address(path) as address:
            listener.bind(address)
        path.chmod(0o666)
        listener.listen()
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def tcp_listener(settings: ServiceSettings, site_file: Path) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            fix = t("Another program has that port: stop it, or set [service] port")
        elif error.errno == errno.EACCES:
            fix = t("Ports below 1024 need root, which the service is not. Put a proxy in front, or set [service] port")
        else:
            fix = t("That is no address of this machine. Set [service] host")
        raise FerryError(
            t(
                "Cannot listen on {host}:{port}. {fix} in {site_file}.",
                host=settings.host,
                port=settings.port,
                fix=fix,
                site_file=site_file,
            )
        ) from None
    # Connections inherit this; without it each small piece of a stream may wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(settings: ServiceSettings, port: int) -> str:
    host = socket.gethostname() if settings.host in {"0.0.0.0", "::", ""} else settings.host
    scheme = "https" if settings.tls_certificate else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}{settings.root_path.rstrip('/')}"


def notify_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
