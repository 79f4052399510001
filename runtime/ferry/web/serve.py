"""The service's process, which `ferry serve` starts inside the image."""

import argparse
import asyncio
import gc
import logging
import secrets
import signal
import socket
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.service.wiring import Service, open_service
from ferry.settings.layout import Layout
from ferry.settings.load import load_settings
from ferry.store.disk import NO_ROOM
from ferry.web.app import create_app
from ferry.web.edge import Edge
from ferry.web.listeners import address_of, notify_systemd, tcp_listener, unix_listener
from ferry.web.logs import start_logging
from ferry.web.tls import Certificate

log = logging.getLogger("ferry.web")
_SECONDS_FOR_LAST_REQUESTS = 3
# Longer than clients and proxies keep an idle connection, or a request can arrive just as this side closes it.
_KEEP_ALIVE_SECONDS = 125
# While a thread computes, the event loop waits this long for the GIL after each system call. Python's own is 5 ms.
_GIL_SECONDS = 0.0005


@asynccontextmanager
async def listening(service: Service, *, tcp: bool = True) -> AsyncIterator[str]:
    """Serve on the Unix socket and, unless told not to, on the port. Yields the console's address."""
    layout, settings = service.layout, service.settings.service
    async with AsyncExitStack() as stack:
        tls = None
        if tcp:
            certificate = Certificate(settings)
            tls, service.reloader.check_certificate = certificate.context, certificate.check
        port = stack.enter_context(tcp_listener(settings, layout.site_file)) if tcp else None
        if port:
            service.sandboxes.own_port = port.getsockname()[1]
        address = address_of(settings, service.sandboxes.own_port)
        service.notifier.link_to(address)

        # The service's user namespace shows root and every other account as the same nobody, so the socket's peer
        # proves nothing. Being able to read this file does.
        token = secrets.token_hex(32)
        with service.database.disk.spare():
            write_atomically(layout.admin_token, token, 0o600)
        stack.callback(layout.admin_token.unlink, missing_ok=True)

        routes = create_app(service, address, token)
        stack.push_async_callback(routes.state.contacts.close)
        app = Edge(routes, lambda: service.settings.service)
        if port:
            await stack.enter_async_context(_serving(app, port, tls))
        await stack.enter_async_context(_serving(app, stack.enter_context(unix_listener(layout.socket)), None))
        yield address


@asynccontextmanager
async def _serving(app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SECONDS_FOR_LAST_REQUESTS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    # Server.serve() would take the signals for itself, and cut streams off before their tasks have finished.
    server = uvicorn.Server(config)
    config.load()
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    ticking = asyncio.create_task(server.main_loop())
    try:
        yield
    finally:
        ticking.cancel()
        await server.shutdown([listener])


async def serve(layout: Layout, *, tcp: bool) -> None:
    """Run until SIGTERM or SIGINT, then let running calls finish. A second signal stops the wait."""
    signals: asyncio.Queue[None] = asyncio.Queue()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, None)
    start_logging(load_settings(layout).secrets)
    async with open_service(layout, lasting=tcp) as service, listening(service, tcp=tcp) as address:
        # These learn what a reload adds.
        start_logging(service.settings.secrets)
        # What has been loaded stays, and looking through it at each full collection stalls every request.
        gc.freeze()
        bundle = service.settings.bundle
        state = f"{bundle.name} {bundle.version} is serving on {f'{address}/' if tcp else layout.socket}"
        log.info("%s", state)
        notify_systemd(f"READY=1\nSTATUS={state}")
        await signals.get()
        log.info("Stopping once the running calls have finished")
        notify_systemd("STOPPING=1")
        waits = [asyncio.create_task(service.drain()), asyncio.create_task(signals.get())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
    log.info("Stopped")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("system", "content", "etc", "var"):
        parser.add_argument(f"--{folder}", type=Path, required=True)
    parser.add_argument("--no-tcp", action="store_true")
    given = parser.parse_args()
    sys.setswitchinterval(_GIL_SECONDS)
    try:
        asyncio.run(serve(Layout(given.system, given.content, given.etc, given.var), tcp=not given.no_tcp))
    except FerryError as error:
        print(f"ferry: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        print(f"ferry: The disk of {given.var} is full. Free some space there.", file=sys.stderr)
        sys.exit(1)


if __name__ == "__main__":
    main()
