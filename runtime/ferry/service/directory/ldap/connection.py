"""One connection to one server, always over TLS. Everything here blocks."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

import ldap3
from ldap3.core.exceptions import LDAPException, LDAPInvalidFilterError, LDAPStartTLSError
from ldap3.core.results import (
    RESULT_BUSY,
    RESULT_INVALID_DN_SYNTAX,
    RESULT_NO_SUCH_OBJECT,
    RESULT_REFERRAL,
    RESULT_SIZE_LIMIT_EXCEEDED,
    RESULT_SUCCESS,
    RESULT_UNAVAILABLE,
)

from ferry.i18n import t
from ferry.service.directory.person import DirectoryError, UnreachableError

_NOT_HERE = (RESULT_NO_SUCH_OBJECT, RESULT_INVALID_DN_SYNTAX, RESULT_REFERRAL)


@dataclass(frozen=True)
class LdapEntry:
    dn: str
    values: Mapping[str, Sequence[bytes]]  # By the attribute's name in lower case.

    def raw(self, attribute: str) -> bytes:
        return next(iter(self.values.get(attribute.lower(), ())), b"")

    def text(self, attribute: str) -> str:
        return self.raw(attribute).decode(errors="replace")

    def texts(self, attribute: str) -> list[str]:
        return [value.decode(errors="replace") for value in self.values.get(attribute.lower(), ())]


def equals(attribute: str, value: str | bytes) -> str:
    """A filter in which every byte is escaped, so that no value can be anything but a value."""
    data = value if isinstance(value, bytes) else value.encode(errors="replace")
    escaped = "".join(f"\\{byte:02x}" for byte in data)
    return f"({attribute}={escaped})"


class _VerifiedTls(ldap3.Tls):
    """ldap3 makes its own context, matches names with its own code, and turns the reason for a failure into text."""

    def __init__(self, trust: ssl.SSLContext, host: str) -> None:
        super().__init__(validate=ssl.CERT_REQUIRED)
        self._trust, self._host = trust, host
        self.failure: OSError | None = None

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        try:
            connection.socket = self._trust.wrap_socket(connection.socket, server_hostname=self._host)
        except OSError as error:
            self.failure = error
            raise


class LdapConnection:
    def __init__(self, url: str, trust: ssl.SSLContext, timeout: int) -> None:
        self.url = url
        parts = urlsplit(url)
        host, ldaps = parts.hostname or "", parts.scheme == "ldaps"
        self._tls = _VerifiedTls(trust, host)
        with self._talking():
            port = parts.port or (636 if ldaps else 389)
            server = ldap3.Server(host, port, ldaps, get_info=ldap3.NONE, tls=self._tls, connect_timeout=timeout)
        self._ldap: Any = ldap3.Connection(
            server,
            # A referral would be sent the password.
            auto_referrals=False,
            auto_escape=False,
            check_names=False,
            read_only=True,
            receive_timeout=timeout,
        )

    def open(self) -> None:
        with self._talking():
            self._ldap.open(read_server_info=False)
            if not self._ldap.server.ssl and not self._ldap.start_tls(read_server_info=False):
                raise UnreachableError(self._without_starttls())

    def close(self) -> None:
        with suppress(LDAPException, OSError):
            self._ldap.unbind()
        if self._ldap.socket:
            self._ldap.socket.close()

    def refusal_of(self, user: str, password: str) -> str | None:
        """Binds. Returns None if that worked, and else what the server said."""
        # With no password a bind is anonymous, and succeeds. Some servers stop reading one at a NUL.
        if not user or not password or "\0" in password:
            return "invalidCredentials"
        # As bytes, or ldap3 would normalise it, which the directory did not do when the password was set.
        self._ldap.user, self._ldap.password = user, password.encode(errors="replace")
        self._ldap.authentication = ldap3.SIMPLE
        with self._talking():
            self._ldap.bind(read_server_info=False)
        return None if self._outcome() == RESULT_SUCCESS else self._said()

    def read(self, dn: str, attributes: Sequence[str] = ()) -> LdapEntry | None:
        found = self._search(dn, "(objectClass=*)", "BASE", attributes, 0)
        if self._outcome() not in (RESULT_SUCCESS, *_NOT_HERE):
            raise self._refused(dn)
        return found[0] if found else None

    def search(self, base: str, condition: str, attributes: Sequence[str], limit: int = 0) -> list[LdapEntry]:
        """Without a `limit`, an answer that the server cut short is an error."""
        found = self._search(base, condition, "SUBTREE", attributes, limit)
        if self._outcome() != RESULT_SUCCESS and not (limit and self._outcome() == RESULT_SIZE_LIMIT_EXCEEDED):
            raise self._refused(base)
        return found

    def _search(
        self, base: str, condition: str, scope: Literal["BASE", "SUBTREE"], attributes: Sequence[str], limit: int
    ) -> list[LdapEntry]:
        with self._talking():
            self._ldap.search(base, condition, scope, attributes=list(attributes), size_limit=limit)
        return [
            LdapEntry(each["dn"], {name.lower(): values or () for name, values in each["raw_attributes"].items()})
            for each in self._ldap.response or ()
            if each["type"] == "searchResEntry"
        ]

    def _outcome(self) -> int:
        code: int = self._ldap.result["result"]
        if code in (RESULT_BUSY, RESULT_UNAVAILABLE):
            raise UnreachableError(self._silent(self._said()))
        return code

    def _said(self) -> str:
        return f"{self._ldap.result['description']} {self._ldap.result['message']}".strip("\0 ")

    def _refused(self, base: str) -> DirectoryError:
        return DirectoryError(
            t(
                "{url} refused a search under {base}: {said}. Check what the service account may read.",
                url=self.url,
                base=base,
                said=self._said(),
            )
        )

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except LDAPInvalidFilterError as error:
            raise DirectoryError(t("[ldap] filter is not an LDAP filter: {error}.", error=error)) from None
        except (LDAPException, OSError, UnicodeError) as error:
            raise UnreachableError(self._reason(error)) from None

    def _reason(self, error: Exception) -> str:
        if isinstance(failure := self._tls.failure, ssl.SSLCertVerificationError):
            return t(
                "The certificate of {url} is not trusted: {reason}. Put its authority in the ca folder, and use the "
                "name that it was issued for.",
                url=self.url,
                reason=failure.verify_message.rstrip("."),
            )
        if failure:
            return t(
                "{url} did not start TLS: {error}. Port 636 takes ldaps://, port 389 takes ldap://, and the server "
                "needs a certificate for both.",
                url=self.url,
                error=failure,
            )
        if isinstance(error, LDAPStartTLSError):
            return self._without_starttls()
        return self._silent(error)

    def _without_starttls(self) -> str:
        return t(
            "{url} does not offer StartTLS, and Ferry sends no password in clear. Give it a certificate.", url=self.url
        )

    def _silent(self, reason: object) -> str:
        return t("{url} does not answer: {reason}. Check the address in [ldap] url.", url=self.url, reason=reason)
