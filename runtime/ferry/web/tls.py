"""The service's certificate, which can be replaced while connections stay open."""

import os
import ssl
from collections.abc import Callable
from pathlib import Path

from ferry.errors import UsageError
from ferry.i18n import t
from ferry.service.reloading import CERTIFICATE
from ferry.settings.parsing import Read, read_pem
from ferry.settings.service import ServiceSettings


class Certificate:
    """`context` is None where the service has no TLS."""

    def __init__(self, settings: ServiceSettings) -> None:
        """Raises: UsageError."""
        self._pair = _read_pair(settings, read_pem)
        self.context = self._current = _context(settings, self._pair) if self._pair else None
        if self.context:
            # Called with or without a name. Loading into the first context would leave an old key of another type.
            self.context.sni_callback = lambda connection, *_: setattr(connection, "context", self._current)

    def check(self, wanted: ServiceSettings, read: Read) -> Callable[[], list[str]]:
        """Returns what puts the new one to use. Raises: UsageError, also for one that only a restart would use."""
        pair = _read_pair(wanted, read)
        context = _context(wanted, pair) if pair else None

        def use() -> list[str]:
            if not (context and self.context) or pair == self._pair:
                return []
            self._pair, self._current = pair, context
            return [CERTIFICATE]

        return use


def _read_pair(settings: ServiceSettings, read: Read) -> str:
    pair = ""
    for key in ("tls_certificate", "tls_key"):
        if name := getattr(settings, key):
            if (text := read(Path(name))) is None:
                raise UsageError(
                    t("service.{key}: {path} is missing, or the service's user cannot reach it.", key=key, path=name)
                )
            pair += f"{text}\n"
    return pair


def _context(settings: ServiceSettings, pair: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # OpenSSL reads only from a path, and the key must reach no disk.
    with os.fdopen(os.memfd_create("tls"), "w", encoding="latin-1") as file:
        file.write(pair)
        file.flush()
        try:
            # With no password given, OpenSSL would wait at the terminal for one.
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
        except OSError as error:
            raise UsageError(
                t(
                    "service.tls_certificate: {tls_certificate} with {tls_key}: {strerror}. They must be a matching "
                    "pair in PEM, with no passphrase, that the service's user can read.",
                    tls_certificate=settings.tls_certificate,
                    tls_key=settings.tls_key,
                    strerror=error.strerror,
                )
            ) from None
    return context
