"""The three ways in which the company says who someone is: their password, its provider, and its proxy."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ferry.errors import ConflictError, FerryError, ForbiddenError, NotFoundError
from ferry.i18n import t
from ferry.service.accounts import (
    BUILT_IN_ADMIN,
    SESSION_SECONDS,
    Accounts,
    UnauthorizedError,
    why_shut_out,
    wrong_password,
)
from ferry.service.directory.directory import Directory
from ferry.service.directory.ldap.client import LdapClient
from ferry.service.directory.members import DIRECTORY
from ferry.service.directory.oidc import Attempt, Provider
from ferry.service.directory.person import DirectoryError, Person
from ferry.service.names import folded, split_domain, valid_name
from ferry.service.throttle import Throttle
from ferry.store.accounts import User
from ferry.store.audit import Audit
from ferry.tools.tool import Caller

log = logging.getLogger(__name__)

_SIGN_ON_NOTED_EVERY = 12 * 3600
_CONFIRMED_EVERY = 3600


class SignIns:
    def __init__(self, directory: Directory, accounts: Accounts, audit: Audit) -> None:
        self._directory, self._members, self._accounts, self._audit = directory, directory.members, accounts, audit
        self._store = accounts.store
        # Apart from the local names', or the directory's "admin" could reset the count of Ferry's own.
        self._tries_by_name = Throttle(free=5)
        self._signed_on: dict[str, float] = {}
        self._looked_up: dict[str, tuple[float, str | None]] = {}  # The proxy's names: when, and whose subject.

    async def by_password(self, name: str, password: str, address: str) -> tuple[Caller, str]:
        """Returns the user and their session's secret. A local user's password never goes to the directory."""
        ldap, local = self._directory.ldap, self._store.user(name)
        if ldap is None or (local and (local.password_hash or local.name == BUILT_IN_ADMIN)):
            return await self._accounts.sign_in(name, password, address)
        counted = folded(split_domain(folded(name))[0])
        self._accounts.tries_by_address.count(address)
        self._tries_by_name.count(counted)
        with _for_anyone():
            try:
                person = await ldap.ask(lambda people: people.authenticate(name, password)) if password else None
            except DirectoryError:
                # Or an outage would leave the whole office waiting, and the admin with them.
                self._accounts.tries_by_address.forgive(address)
                self._tries_by_name.forgive(counted)
                raise
        if person is None:
            await self._accounts.passwords.stall()
            known = self._last_named(name)
            self._audit.record(known.name if known else "(unknown)", "login", "failed", detail={"address": address})
            raise wrong_password()
        self._accounts.tries_by_address.forgive(address)
        self._tries_by_name.reset(counted)
        return self._start_session(person, "ldap", address, SESSION_SECONDS)

    async def start_at_provider(self, returns_to: str) -> tuple[Attempt, str]:
        """Returns what the browser is to keep, and the page to send it to."""
        attempt = Attempt()
        with _for_anyone():
            return attempt, await self._provider().sign_in_page(attempt, returns_to)

    async def by_provider(
        self, attempt: Attempt, state: str, code: str, returns_to: str, address: str
    ) -> tuple[Caller, str]:
        provider, ldap = self._provider(), self._directory.ldap
        self._accounts.tries_by_address.count(address)
        with _for_anyone():
            person = await provider.person(attempt, code, returns_to) if attempt.began(state) else None
            if person is None:
                self._audit.record("(unknown)", "login", "failed", detail={"via": "oidc", "address": address})
                raise UnauthorizedError(t("This sign-in has expired, or began in another browser. Try again."))
            self._accounts.tries_by_address.forgive(address)
            if provider.settings.in_ldap:
                if ldap is None:
                    raise DirectoryError(t("[oidc] in_ldap needs [ldap], which is missing or off."))
                name = person.name
                if (person := await ldap.ask(lambda people: people.find(name))) is None:
                    raise ForbiddenError(why_shut_out(name, "gone"))
        return self._start_session(person, "oidc", address, provider.settings.session_hours * 3600)

    async def by_proxy(self, name: str, groups: tuple[str, ...]) -> Caller:
        """The user whom the company's proxy names, who is added on first sight."""
        if name.lower() == BUILT_IN_ADMIN:
            raise ForbiddenError(
                t("Single sign-on cannot name {built_in_admin}, who is Ferry's own.", built_in_admin=BUILT_IN_ADMIN)
            )
        user, ldap = self._store.user(name), self._directory.ldap
        if (ldap and user is None) or (user and user.source == "ldap"):
            user = await self._in_ldap(ldap, name)
        elif user is None:
            new = User(valid_name(t("user"), name), False, (), None, time.time(), source="proxy")
            user = self._accounts.enrol(name, self._as_proxy_says(new, groups))
        # With no password, the proxy is how they sign in. Earlier releases did not note that.
        elif user.source == "proxy" or (user.source == "local" and not user.password_hash):
            user = self._accounts.update(DIRECTORY, user, self._as_proxy_says(user, groups))
        caller = self._accounts.caller(user.name)
        if time.time() - self._signed_on.get(user.name, 0) > _SIGN_ON_NOTED_EVERY:
            self._signed_on[user.name] = time.time()
            self._audit.record(user.name, "login", "ok", detail={"via": "sso"})
        return caller

    def _as_proxy_says(self, user: User, groups: tuple[str, ...]) -> User:
        recent = user.confirmed and time.time() - user.confirmed < _CONFIRMED_EVERY
        user = replace(user, source="proxy", barred=None, confirmed=user.confirmed if recent else time.time())
        return self._members.in_groups(user, groups) if self._accounts.admission("proxy").gives_groups else user

    async def _in_ldap(self, ldap: LdapClient | None, name: str) -> User:
        """The proxy names them in every request. The directory is asked only who that is, and only now and then."""
        at, subject = self._looked_up.get(name, (0.0, None))
        known = self._store.with_subject("ldap", subject) if subject else None
        if known and ldap and time.monotonic() - at < ldap.settings.check_seconds:
            return known
        known = known or self._last_named(name)
        with _for_anyone():
            try:
                person = await ldap.ask(lambda people: people.find(name)) if ldap else None
            except DirectoryError:
                if known is None:
                    raise
                person = None
        # Whether someone who is not found has left is for the check to say.
        user = (self._members.user_of(person) or self._members.admit(person)) if person else known
        if user is None:
            raise ForbiddenError(why_shut_out(name, "gone"))
        self._looked_up[name] = time.monotonic(), user.subject
        return user

    def _last_named(self, name: str) -> User | None:
        """Whom the directory last knew by this name."""
        bare, domain = split_domain(name)
        known = self._store.with_directory_name("ldap", name)
        return known or (self._store.with_directory_name("ldap", bare) if domain else None)

    def _start_session(self, person: Person, via: str, address: str, seconds: int) -> tuple[Caller, str]:
        try:
            return self._accounts.start_session(self._members.admit(person), via, address, seconds)
        except (ForbiddenError, ConflictError) as error:
            known = self._members.user_of(person)
            detail = {"via": via, "address": address, "name": person.name, "reason": str(error)}
            self._audit.record(known.name if known else "(unknown)", "login", "failed", detail=detail)
            raise

    def _provider(self) -> Provider:
        if provider := self._directory.provider:
            return provider
        raise NotFoundError(t("This site has no single sign-on. Sign in with a name and a password."))


@contextmanager
def _for_anyone() -> Iterator[None]:
    """Whoever asks has not signed in, so the company's servers and accounts are named only in the log."""
    try:
        yield
    except DirectoryError as error:
        log.warning("A sign-in failed: %s", error)
        raise FerryError(
            t(
                "Ferry cannot check company accounts just now. Try again later, or tell an admin, who finds the "
                "reason in the log and with `ferry doctor`."
            )
        ) from None
