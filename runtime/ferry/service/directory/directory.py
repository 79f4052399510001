"""The directories that the settings name, and the check that keeps Ferry's users as they are there."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ferry.errors import FerryError, NotFoundError, UsageError
from ferry.i18n import sentences, t
from ferry.service.accounts import Accounts
from ferry.service.directory.caution import Search, mass_loss
from ferry.service.directory.ldap.client import LdapClient
from ferry.service.directory.members import DIRECTORY, Members
from ferry.service.directory.oidc import Provider
from ferry.service.directory.person import DirectoryError, Person
from ferry.service.groups import groups_in
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.store.accounts import Source, User
from ferry.store.clock import DAY

if TYPE_CHECKING:
    from ferry.service.directory.ldap.people import LdapPeople

log = logging.getLogger(__name__)

# Where there is no [ldap] to set it.
CHECK_SECONDS = 300


@dataclass
class Sync:
    """What one check did."""

    checked: int = 0
    changed: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)


class Directory:
    def __init__(self, layout: Layout, settings: Settings, accounts: Accounts) -> None:
        self._layout, self._accounts = layout, accounts
        self.members = Members(accounts)
        self.warnings: list[str] = []  # Of the last check, for admins.
        self._checking = asyncio.Lock()
        self._due = asyncio.Event()
        self.settings = settings
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        """Takes new settings, and reads the authorities anew. A sign-in that is under way ends with the old ones."""
        if _deciding(settings) != _deciding(self.settings):
            self._due.set()
        self.settings = settings
        self.ldap = LdapClient(self._layout, settings.ldap) if settings.ldap else None
        self.provider = Provider(self._layout, settings.oidc) if settings.oidc else None

    async def keep_up(self) -> None:
        logged: list[str] = []
        while True:
            self._due.clear()
            started = time.monotonic()
            try:
                with suppress(FerryError):  # It is among the warnings.
                    await self.sync()
            except Exception:
                log.exception("The directory could not be checked")
            for warning in self.warnings:
                if warning not in logged:
                    log.warning("%s", warning)
            logged = self.warnings
            period = self.ldap.settings.check_seconds if self.ldap else CHECK_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(max(started + period - time.monotonic(), 1)):
                    await self._due.wait()

    async def sync(self, by: str = DIRECTORY, *, force: bool = False) -> Sync:
        """`force` also takes away what looks like an accident. Raises: DirectoryError."""
        async with self._checking:
            done = Sync()
            try:
                await self._sync_others(by, done, force)
                if self.ldap:
                    await self._sync_ldap(self.ldap, by, done, force)
            except FerryError as error:
                self.warnings = [_not_checked(error)]
                raise
            self.warnings = [*([_held(done.held)] if done.held else []), *self._unchecked()]
            return done

    async def hand_over(self, by: str, name: str, source: Source, directory_name: str | None = None) -> User:
        user = self._accounts.user(name)
        wanted, person = directory_name or user.directory_name or user.name, None
        if not {"ldap": self.ldap, "oidc": self.provider, "proxy": self.settings.service.user_header}.get(source, True):
            raise UsageError(t("The settings have no {source} to sign people in. Set that up first.", source=source))
        if source == "ldap" and self.ldap and not (person := await self.ldap.ask(lambda people: people.find(wanted))):
            raise NotFoundError(
                t("The directory has no {name!r} within [ldap] base and filter. Give their name there.", name=wanted)
            )
        return self.members.hand_over(by, name, source, wanted, person)

    async def _sync_ldap(self, ldap: LdapClient, by: str, done: Sync, force: bool) -> None:
        users = [user for user in self._accounts.users() if user.source == "ldap" and user.subject]

        def look(people: "LdapPeople") -> dict[str, Person]:
            found = people.by_subject(user.subject for user in users if user.subject)
            if all(person.outside for person in found.values()) and not force:
                people.some(1)
            return found

        found = await ldap.ask(look)
        if self.settings.ldap != ldap.settings:
            return
        changes = []
        for asked_for in users:
            # They may have been removed or handed over meanwhile.
            if (user := self._accounts.store.user(asked_for.name)) and user.subject == asked_for.subject:
                if person := found.get(user.subject or ""):
                    strict = self.members.described(user, person)
                    cautious = self.members.cautiously_described(user, person)
                else:
                    strict = replace(user, barred="gone")
                    same_id = Search.of(user.found_with).id_attribute == ldap.search.id_attribute
                    cautious = strict if same_id or user.barred else user
                done.held += [user.name] if cautious != strict and not force else []
                changes.append((user, strict if force else cautious))
        await self._save_all(by, changes, done, force)

    async def _sync_others(self, by: str, done: Sync, force: bool) -> None:
        """Neither a provider nor a proxy can be asked about someone, so their last word counts for a while."""
        days = {"proxy": self.settings.service.absent_days} if self.settings.service.user_header else {}
        days |= {"oidc": self.settings.oidc.absent_days} if self.settings.oidc else {}
        users = [user for user in self._accounts.users() if user.source in days] if days else []
        absent = {user.name for user in users if not user.barred and _is_absent(user, days[user.source])}
        if any(user.name in absent and user.source == "oidc" for user in users) and not await self._provider_answers():
            absent -= {user.name for user in users if user.source == "oidc"}
        changes = []
        for user in users:
            # The settings may ask for other groups by now.
            changed = self.members.in_groups(user, user.groups)
            if user.subject and not self._accounts.admission(user.source).admits(user.groups):
                changed = replace(changed, barred=user.barred or "groups")
            elif user.name in absent or (user.barred == "groups" and _is_absent(user, days[user.source])):
                changed = replace(changed, barred="absent")
            elif user.barred == "groups" and user.subject:
                changed = replace(changed, barred=None)
            changes.append((user, changed))
        await self._save_all(by, changes, done, force)

    def _unchecked(self) -> list[str]:
        """For each source that has left the settings, while it has users who are not shut out."""
        gone = {"ldap": not self.ldap, "oidc": not self.provider}
        left = [user for user in self._accounts.users() if gone.get(user.source) and not user.shut_out]
        return [
            t(
                "[{source}] is missing or off, so no one would notice if these users left, {count} in all: {names}. "
                "Their keys still work. Bring it back, hand them to another source, or suspend them.",
                source=source,
                count=len(names),
                names=_first(names),
            )
            for source in gone
            if (names := [user.name for user in left if user.source == source])
        ]

    async def _save_all(self, by: str, changes: list[tuple[User, User]], done: Sync, force: bool) -> None:
        held = set() if force else mass_loss(changes)
        done.checked += len(changes)
        done.held = sorted({*done.held, *held})
        for user, changed in changes:
            if user.name not in held:
                await self._save(by, user, changed, done)

    async def _provider_answers(self) -> bool:
        try:
            return bool(self.provider and await self.provider.discover())
        except DirectoryError:
            return False

    async def _save(self, by: str, user: User, changed: User, done: Sync) -> None:
        # A sign-in or an admin that came between has the later word.
        if changed != user and self._accounts.store.user(user.name) == user:
            self._accounts.update(by, user, changed)
            if replace(changed, found_with=user.found_with) != user:
                done.changed.append(user.name)
            await asyncio.sleep(0)  # Each is a write to the disk.


def _is_absent(user: User, days: int) -> bool:
    return 0 < days * DAY < time.time() - (user.confirmed or user.created)


def _held(names: list[str]) -> str:
    return t(
        "These users would lose their access or groups, {count} in all: {names}. That looks like a wrong base, filter, "
        "group_base or user_groups, so they keep them. If it is right, run `ferry user sync --force`.",
        count=len(names),
        names=_first(names),
    )


def _first(names: list[str]) -> str:
    return ", ".join(names[:10]) + (", …" if len(names) > 10 else "")


def _not_checked(error: FerryError) -> str:
    return sentences(t("The directory could not be checked, so everyone keeps their access."), str(error))


def _deciding(settings: Settings) -> object:
    return settings.ldap, settings.oidc, settings.service, list(groups_in(settings))
