"""Who may use Ferry, and how they prove it. Every change and every sign-in goes to the audit log."""

import asyncio
import re
import secrets
import time
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from ferry.errors import ConflictError, FerryError, ForbiddenError, NotFoundError, UsageError
from ferry.i18n import for_admins, sentences, t
from ferry.service.throttle import Throttle
from ferry.store.accounts import AccountStore, Token, User
from ferry.store.audit import Audit
from ferry.store.database import Database
from ferry.tools.tool import Caller

BUILT_IN_ADMIN = "admin"
SESSION_SECONDS = 14 * 86_400
LINK_SECONDS = 7 * 86_400
PASSWORD_LENGTHS = range(8, 257)
_NAME = re.compile(r"[^\W_][\w.@-]{0,59}")
_SIGN_ON_NOTED_EVERY = 12 * 3600


class UnauthorizedError(FerryError):
    """The caller has not proved who they are."""


class Accounts:
    def __init__(self, database: Database, audit: Audit, named_groups: Collection[str] = ()) -> None:
        """`named_groups` are those of the settings."""
        self._named_groups = named_groups
        self._store = AccountStore(database)
        self._audit = audit
        self._hasher = PasswordHasher()
        # Each hash takes 64 MB.
        self._hashing = asyncio.Semaphore(2)
        self._tries_by_name = Throttle(free=5)
        self._tries_by_address = Throttle(free=30)
        self._signed_on: dict[str, float] = {}
        self._leaving: set[str] = set()
        if self._store.user(BUILT_IN_ADMIN) is None:
            self._store.add(User(BUILT_IN_ADMIN, True, (), None, time.time()))

    def users(self) -> list[User]:
        return self._store.users()

    def user(self, name: str) -> User:
        if user := self._store.user(name):
            return user
        raise NotFoundError(
            t(
                "There is no user {name!r}. Check the spelling, or add them under People or with `ferry user add`.",
                name=name,
            )
        )

    def caller(self, name: str) -> Caller:
        return self._caller(self.user(name))

    def as_now(self, caller: Caller) -> Caller:
        """With the groups that they have at this moment. The throwaway user of the checks has no account."""
        user = self._store.user(caller.name)
        return self._caller(user) if user else caller

    def add(self, by: str, name: str, *, admin: bool = False, groups: Iterable[str] = ()) -> User:
        user = User(_valid_name(t("user"), name), admin, self._groups(groups), None, time.time())
        if taken := self._store.user(name):
            raise ConflictError(
                t("The user {name} exists. Change them under People, or with `ferry user set`.", name=taken.name)
            )
        self._store.add(user)
        self._audit.record(by, "user.add", "ok", detail={"user": name, "admin": admin, "groups": user.groups})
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
    ) -> User:
        before = user = self.user(name)
        kept = user.groups if groups is None else self._groups(groups)
        if admin is False and user.name == BUILT_IN_ADMIN:
            raise ConflictError(
                t("{built_in_admin} is who root acts as, and stays an admin.", built_in_admin=BUILT_IN_ADMIN)
            )
        user = replace(
            user,
            admin=user.admin if admin is None else admin,
            groups=tuple(sorted({*kept} - {*leave} | {*self._groups(join)})),
        )
        self._store.save(user)
        was = {"admin": before.admin, "groups": before.groups}
        self._audit.record(
            by, "user.set", "ok", detail={"user": user.name, "admin": user.admin, "groups": user.groups, "before": was}
        )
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
            self._store.revoke_all(user.name, "key", "session", "link")
            self._store.save(replace(user, password_hash=None))
            yield user
            self._store.remove(user.name)
        finally:
            self._leaving.remove(user.name)
        self._audit.record(by, "user.remove", "ok", detail={"user": user.name})

    def keys(self, caller: Caller, *, everyones: bool = False) -> list[Token]:
        return [key for key in self._store.all_keys() if key.user == caller.name or (everyones and caller.admin)]

    def add_key(self, caller: Caller, name: str, label: str = "") -> tuple[Token, str]:
        if not caller.admin and name.lower() != caller.name.lower():
            raise ForbiddenError(t("Only an admin may make a key for another user."))
        key, secret = self._store.issue("key", self.user(name).name, label=label)
        self._audit.record(caller.name, "key.add", "ok", detail={"user": key.user, "key": key.id, "label": label})
        return key, secret

    def remove_key(self, caller: Caller, key_id: str) -> None:
        key = next((key for key in self.keys(caller, everyones=True) if key.id == key_id), None)
        if key is None:
            raise NotFoundError(
                sentences(t("There is no key with that id."), for_admins("`ferry key list` shows the ids."))
            )
        self._store.revoke_key(key.id)
        self._audit.record(caller.name, "key.remove", "ok", detail={"user": key.user, "key": key.id})

    def by_key(self, secret: str) -> Caller:
        if user := self._store.holder("key", secret):
            return self._caller(user)
        raise UnauthorizedError(t("The key is wrong, or was removed. An admin makes one with `ferry key add USER`."))

    def by_session(self, secret: str) -> Caller | None:
        user = self._store.holder("session", secret)
        return self._caller(user) if user else None

    def by_sign_on(self, name: str) -> Caller:
        """The user whom the company's proxy names, who is added on first sight."""
        if name.lower() == BUILT_IN_ADMIN:
            raise ForbiddenError(
                t("Single sign-on cannot name {built_in_admin}, who is Ferry's own.", built_in_admin=BUILT_IN_ADMIN)
            )
        user = self._store.user(name) or self.add(name, name)
        if time.time() - self._signed_on.get(user.name, 0) > _SIGN_ON_NOTED_EVERY:
            self._signed_on[user.name] = time.time()
            self._audit.record(user.name, "login", "ok", detail={"via": "sso"})
        return self._caller(user)

    async def sign_in(self, name: str, password: str, address: str) -> tuple[Caller, str]:
        """Returns the user and their session's secret. Raises: UnauthorizedError, SlowDownError."""
        user = await self._with_password(name, password, address)
        if user is None:
            # What was typed as a name is often a password, so only a real name is recorded.
            known = self._store.user(name)
            self._audit.record(known.name if known else "(unknown)", "login", "failed", detail={"address": address})
            raise UnauthorizedError(t("The name or the password is wrong."))
        return self._start_session(user, "password", address)

    def sign_out(self, secret: str) -> None:
        self._store.revoke_session(secret)

    def new_link(self, by: str, name: str) -> str:
        """The token with which a user sets a password, once. It replaces any earlier one."""
        user = self.user(name)
        self._store.revoke_all(user.name, "link")
        self._audit.record(by, "user.link", "ok", detail={"user": user.name})
        return self._store.issue("link", user.name, lasts=LINK_SECONDS)[1]

    def first_link(self) -> str | None:
        """A link for the built-in admin, as long as no admin has a password."""
        if any(user.admin and user.password_hash for user in self.users()):
            return None
        return self.new_link(BUILT_IN_ADMIN, BUILT_IN_ADMIN)

    async def follow_link(self, token: str, password: str, address: str) -> tuple[Caller, str]:
        self.link_holder(token)
        hashed = await self._hash(_valid_password(password))
        # Again, since another request may have used it up in the meantime.
        user = self.link_holder(token)
        self._set_password(user, hashed)
        return self._start_session(user, "link", address)

    async def change_password(self, name: str, current: str, password: str, address: str) -> str:
        """Signs the user out everywhere, and returns the secret of a new session."""
        password = _valid_password(password)
        if await self._with_password(name, current, address) is None:
            self._audit.record(name, "user.password", "failed", detail={"address": address})
            raise ForbiddenError(t("The current password is wrong."))
        hashed = await self._hash(password)
        self._set_password(self.user(name), hashed)
        return self._store.issue("session", name, lasts=SESSION_SECONDS)[1]

    def _groups(self, groups: Iterable[str]) -> tuple[str, ...]:
        """Spelt as in the settings, where a group in another letter case would be given nothing."""
        spellings = {group.casefold(): group for group in self._named_groups}
        valid = (_valid_name(t("group"), group) for group in groups)
        return tuple(
            sorted({each if each in self._named_groups else spellings.get(each.casefold(), each) for each in valid})
        )

    def _caller(self, user: User) -> Caller:
        if user.name in self._leaving:
            raise ForbiddenError(t("{user} is being removed.", user=user.name))
        return Caller(user.name, frozenset(user.groups), user.admin)

    def link_holder(self, token: str) -> User:
        if user := self._store.holder("link", token):
            return user
        raise ForbiddenError(t("This link was used or has expired. Ask an admin for a new one."))

    def _set_password(self, user: User, hashed: str) -> None:
        self._store.save(replace(user, password_hash=hashed))
        self._store.revoke_all(user.name, "link", "session")
        self._tries_by_name.reset(user.name.lower())
        self._audit.record(user.name, "user.password", "ok")

    def _start_session(self, user: User, via: str, address: str) -> tuple[Caller, str]:
        self._audit.record(user.name, "login", "ok", detail={"via": via, "address": address})
        return self._caller(user), self._store.issue("session", user.name, lasts=SESSION_SECONDS)[1]

    async def _with_password(self, name: str, password: str, address: str) -> User | None:
        self._tries_by_address.count(address)
        self._tries_by_name.count(name.lower())
        user = self._store.user(name)
        if user is None or user.password_hash is None:
            # Takes as long as a wrong password does, so that the time tells no one which names exist.
            await self._hash(secrets.token_hex())
            return None
        try:
            async with self._hashing:
                await asyncio.to_thread(self._hasher.verify, user.password_hash, _normal(password))
        except VerificationError:
            return None
        self._tries_by_address.forgive(address)
        self._tries_by_name.reset(name.lower())
        now = self._store.user(name)
        return now if now and now.password_hash == user.password_hash else None

    async def _hash(self, password: str) -> str:
        async with self._hashing:
            return await asyncio.to_thread(self._hasher.hash, _normal(password))


def _normal(password: str) -> str:
    """An input method may type full-width letters and digits on one day, and plain ones on the next."""
    return unicodedata.normalize("NFKC", password)


def _valid_password(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise UsageError(
            t("A password has {least} to {most} characters.", least=PASSWORD_LENGTHS[0], most=PASSWORD_LENGTHS[-1])
        )
    return password


def _valid_name(kind: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            t(
                "{name!r} cannot name a {kind}. Start with a letter or a digit, and go on with up to 59 letters, "
                "digits and . _ @ -",
                name=name[:80],
                kind=kind,
            )
        )
    return name
