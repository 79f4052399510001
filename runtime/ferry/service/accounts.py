"""Who may use Ferry, and how they prove it. Every change and every sign-in goes to the audit log."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ferry.errors import ConflictError, FerryError, ForbiddenError, NotFoundError
from ferry.i18n import for_admins, sentences, t
from ferry.service.groups import Admission, GroupNames, admission_of, groups_in
from ferry.service.keys import local_time, require_valid_expiry
from ferry.service.names import valid_name
from ferry.service.passwords import Passwords, valid_password
from ferry.service.throttle import Throttle
from ferry.settings.load import Settings
from ferry.store.accounts import KEY_KINDS, AccountStore, Bar, Source, Token, User
from ferry.store.audit import Audit
from ferry.store.database import Database
from ferry.tools.tool import Caller

BUILT_IN_ADMIN = "admin"
SESSION_SECONDS = 14 * 86_400
LINK_SECONDS = 7 * 86_400


class UnauthorizedError(FerryError):
    """The caller has not proved who they are."""


class Accounts:
    def __init__(self, database: Database, audit: Audit, settings: Settings) -> None:
        self.apply(settings)
        self.store = AccountStore(database)
        self._audit = audit
        self.passwords = Passwords()
        self._tries_by_name = Throttle(free=5)
        self.tries_by_address = Throttle(free=30)
        self._leaving: set[str] = set()
        if self.store.user(BUILT_IN_ADMIN) is None:
            self.store.add(User(BUILT_IN_ADMIN, True, (), None, time.time()))

    def apply(self, settings: Settings) -> None:
        """Takes new settings while the service runs."""
        self._settings = settings
        self.group_names = GroupNames(groups_in(settings))

    def admission(self, source: Source) -> Admission:
        return admission_of(source, self._settings)

    def users(self) -> list[User]:
        return self.store.users()

    def user(self, name: str) -> User:
        if user := self.store.user(name):
            return user
        raise NotFoundError(
            t(
                "There is no user {name!r}. Check the spelling, or add them under People or with `ferry user add`.",
                name=name,
            )
        )

    def caller(self, name: str, *, even_shut_out: bool = False) -> Caller:
        """Raises: ForbiddenError for someone who is shut out, unless root is to reach their work."""
        user = self.user(name)
        return self._caller(replace(user, barred=None, suspended=False) if even_shut_out else user)

    def as_now(self, caller: Caller) -> Caller:
        """With the groups that they have at this moment. The throwaway user of the checks has no account.

        Raises: ForbiddenError once they are shut out, which is what ends their running tasks.
        """
        user = self.store.user(caller.name)
        return self._caller(user) if user else caller

    def is_shut_out(self, name: str) -> bool:
        user = self.store.user(name)
        return user is not None and user.shut_out

    def add(self, by: str, name: str, *, admin: bool = False, groups: Iterable[str] = ()) -> User:
        user = User(valid_name(t("user"), name), admin, self.group_names.typed(groups), None, time.time())
        return self.enrol(by, user)

    def enrol(self, by: str, user: User) -> User:
        if taken := self.store.user(user.name):
            raise ConflictError(
                t("The user {name} exists. Change them under People, or with `ferry user set`.", name=taken.name)
            )
        self.store.add(user)
        self._audit.record(by, "user.add", "ok", detail={"user": user.name, **_audited(user)})
        return user

    def change(
        self,
        by: str,
        name: str,
        *,
        admin: bool | None = None,
        groups: Iterable[str] | None = None,
        join: Iterable[str] = (),
        leave: Collection[str] = (),
        suspended: bool | None = None,
    ) -> User:
        user = self.user(name)
        if (admin is False or suspended) and user.name == BUILT_IN_ADMIN:
            raise ConflictError(
                t("{built_in_admin} is who root acts as, and stays an admin.", built_in_admin=BUILT_IN_ADMIN)
            )
        wanted = {*(user.groups if groups is None else groups)} - {*leave} | {*join}
        changed = replace(
            user,
            admin=user.admin if admin is None else admin,
            # One that they are in may have come from a directory, under any name.
            groups=tuple(sorted(wanted & {*user.groups} | {*self.group_names.typed(wanted - {*user.groups})})),
            suspended=user.suspended if suspended is None else suspended,
        )
        admission = self.admission(user.source)
        if admission.gives_groups and changed.groups != user.groups:
            raise ConflictError(t("{name}'s groups come from the directory. Change them there.", name=user.name))
        if admission.admin_groups and changed.admin != user.admin:
            raise ConflictError(
                t(
                    "{name} is an admin only while in {groups}. Change that in the directory.",
                    name=user.name,
                    groups=", ".join(admission.admin_groups),
                )
            )
        return self.update(by, user, changed)

    def update(self, by: str, before: User, user: User) -> User:
        """Stores a change. Whoever it shuts out is signed out, and keeps their work, keys and schedules."""
        if user == before:
            return user
        self.store.save(user)
        if _audited(user) != _audited(before) or user.subject != before.subject:
            detail = {"user": user.name, **_audited(user), "before": _audited(before)}
            self._audit.record(by, "user.set", "ok", detail=detail)
        if user.shut_out and not before.shut_out:
            self.store.revoke_all(user.name, "session", "link")
            self._audit.record(by, "user.suspend", "ok", detail={"user": user.name, "reason": user.barred or "admin"})
        elif before.shut_out and not user.shut_out:
            self._audit.record(by, "user.resume", "ok", detail={"user": user.name})
        return user

    @contextmanager
    def removing(self, by: str, name: str) -> Iterator[User]:
        """Shuts the user out. The name is freed only if all goes well, so no namesake inherits what was left."""
        user = self.user(name)
        if user.name == BUILT_IN_ADMIN:
            raise ConflictError(
                t("{built_in_admin} is who root acts as, and cannot be removed.", built_in_admin=BUILT_IN_ADMIN)
            )
        if user.name in self._leaving:
            raise ConflictError(t("{user} is being removed already.", user=user.name))
        self._leaving.add(user.name)
        try:
            self.store.revoke_all(user.name, *KEY_KINDS, "session", "link")
            self.store.save(replace(user, password_hash=None))
            yield user
            self.store.remove(user.name)
        finally:
            self._leaving.remove(user.name)
        self._audit.record(by, "user.remove", "ok", detail={"user": user.name})

    def keys(self, caller: Caller, *, everyones: bool = False) -> list[Token]:
        return [key for key in self.store.all_keys() if key.user == caller.name or (everyones and caller.admin)]

    def add_key(
        self,
        caller: Caller,
        name: str,
        label: str = "",
        *,
        expires: float | None = None,
        gateway_only: bool = False,
        asking_with: Token | None = None,
    ) -> tuple[Token, str]:
        if not caller.admin and name.lower() != caller.name.lower():
            raise ForbiddenError(t("Only an admin may make a key for another user."))
        require_valid_expiry(expires, asking_with)
        owner = self.user(name).name
        key, secret = self.store.issue("gateway" if gateway_only else "key", owner, label=label, expires=expires)
        limits = ({"expires": local_time(expires)} if expires else {}) | (
            {"gateway_only": True} if gateway_only else {}
        )
        self._audit.record(caller.name, "key.add", "ok", detail={"user": owner, "key": key.id, "label": label} | limits)
        return key, secret

    def remove_key(self, caller: Caller, key_id: str) -> None:
        key = next((key for key in self.keys(caller, everyones=True) if key.id == key_id), None)
        if key is None:
            raise NotFoundError(
                sentences(t("There is no key with that id."), for_admins("`ferry key list` shows the ids."))
            )
        self.store.revoke_key(key.id)
        self._audit.record(caller.name, "key.remove", "ok", detail={"user": key.user, "key": key.id})

    def by_key(self, secret: str) -> tuple[Caller, Token]:
        key = self.store.token(secret, *KEY_KINDS)
        if key and (user := self.store.holder(key)):
            caller = self._caller(user)
            return replace(caller, admin=False, gateway_only=True) if key.kind == "gateway" else caller, key
        if key and key.expires:
            raise UnauthorizedError(
                t(
                    "The key expired at {time}. Make another under Settings, or with `ferry key add USER`.",
                    time=local_time(key.expires),
                )
            )
        raise UnauthorizedError(t("The key is wrong, or was removed. An admin makes one with `ferry key add USER`."))

    def by_session(self, secret: str) -> Caller | None:
        user = self.store.holder(self.store.token(secret, "session"))
        return self._caller(user) if user and not user.shut_out else None

    async def sign_in(self, name: str, password: str, address: str) -> tuple[Caller, str]:
        """Returns the user and their session's secret. Raises: UnauthorizedError, SlowDownError."""
        user = await self._with_password(name, password, address)
        if user is None:
            # What was typed as a name is often a password, so only a real name is recorded.
            known = self.store.user(name)
            self._audit.record(known.name if known else "(unknown)", "login", "failed", detail={"address": address})
            raise wrong_password()
        return self.start_session(user, "password", address)

    def sign_out(self, secret: str) -> None:
        self.store.revoke_session(secret)

    def new_link(self, by: str, name: str) -> str:
        """The token with which a user sets a password, once. It replaces any earlier one."""
        user = self.user(name)
        _require_own_password(user)
        self.store.revoke_all(user.name, "link")
        self._audit.record(by, "user.link", "ok", detail={"user": user.name})
        return self.store.issue("link", user.name, expires=time.time() + LINK_SECONDS)[1]

    def first_link(self) -> str | None:
        """A link for the built-in admin, as long as no admin has a password."""
        if any(user.admin and user.password_hash for user in self.users()):
            return None
        return self.new_link(BUILT_IN_ADMIN, BUILT_IN_ADMIN)

    async def follow_link(self, token: str, password: str, address: str) -> tuple[Caller, str]:
        self.link_holder(token)
        hashed = await self.passwords.hash(valid_password(password))
        # Again, since another request may have used it up in the meantime.
        user = self.link_holder(token)
        self._set_password(user, hashed)
        return self.start_session(user, "link", address)

    async def change_password(self, name: str, current: str, password: str, address: str) -> str:
        """Signs the user out everywhere, and returns the secret of a new session."""
        _require_own_password(self.user(name))
        password = valid_password(password)
        if await self._with_password(name, current, address) is None:
            self._audit.record(name, "user.password", "failed", detail={"address": address})
            raise ForbiddenError(t("The current password is wrong."))
        hashed = await self.passwords.hash(password)
        self._set_password(self.user(name), hashed)
        return self.store.issue("session", name, expires=time.time() + SESSION_SECONDS)[1]

    def _caller(self, user: User) -> Caller:
        if user.name in self._leaving:
            raise ForbiddenError(t("{user} is being removed.", user=user.name))
        if user.shut_out:
            raise ForbiddenError(why_shut_out(user.name, None if user.suspended else user.barred))
        return Caller(user.name, frozenset(user.groups), user.admin)

    def link_holder(self, token: str) -> User:
        if user := self.store.holder(self.store.token(token, "link")):
            return user
        raise ForbiddenError(t("This link was used or has expired. Ask an admin for a new one."))

    def _set_password(self, user: User, hashed: str) -> None:
        _require_own_password(user)
        self.store.save(replace(user, password_hash=hashed))
        self.store.revoke_all(user.name, "link", "session")
        self._tries_by_name.reset(user.name.lower())
        self._audit.record(user.name, "user.password", "ok")

    def start_session(self, user: User, via: str, address: str, seconds: int = SESSION_SECONDS) -> tuple[Caller, str]:
        caller = self._caller(user)
        self._audit.record(user.name, "login", "ok", detail={"via": via, "address": address})
        return caller, self.store.issue("session", user.name, expires=time.time() + seconds)[1]

    async def _with_password(self, name: str, password: str, address: str) -> User | None:
        self.tries_by_address.count(address)
        self._tries_by_name.count(name.lower())
        user = self.store.user(name)
        if not await self.passwords.matches(user.password_hash if user else None, password) or user is None:
            return None
        self.tries_by_address.forgive(address)
        self._tries_by_name.reset(name.lower())
        now = self.store.user(name)
        return now if now and now.password_hash == user.password_hash else None


def wrong_password() -> UnauthorizedError:
    return UnauthorizedError(t("The name or the password is wrong."))


def why_shut_out(name: str, bar: Bar | None) -> str:
    """With no `bar`, it was an admin."""
    match bar:
        case "disabled":
            return t("{name} is disabled or has expired in the company's directory. Ask whoever runs it.", name=name)
        case "gone":
            return t("{name} is not among the directory's people who may use Ferry. Ask an admin.", name=name)
        case "groups":
            return t("{name} is in none of the groups that may use Ferry. Ask an admin.", name=name)
        case "absent":
            return t("{name} has not signed in for too long. Signing in to the console brings access back.", name=name)
    return t("An admin has suspended {name}. Ask them to lift that.", name=name)


def _require_own_password(user: User) -> None:
    if user.source in ("ldap", "oidc"):
        raise ConflictError(t("{name}'s password is the company's. Change it there, not in Ferry.", name=user.name))


def _audited(user: User) -> dict[str, Any]:
    origin = {"source": user.source, "directory_name": user.directory_name} if user.source != "local" else {}
    return {"admin": user.admin, "groups": user.groups, **origin}
