"""Which user a directory's person is, and keeping that user as the directory has them."""

import time
from dataclasses import replace
from itertools import count

from ferry.errors import ConflictError, ForbiddenError
from ferry.i18n import t
from ferry.service.accounts import BUILT_IN_ADMIN, Accounts, why_shut_out
from ferry.service.directory.caution import as_before
from ferry.service.directory.person import Person
from ferry.service.names import folded, user_name_for
from ferry.store.accounts import Bar, Source, User

# Who acts, in the audit log. No user can have this name.
DIRECTORY = "(directory)"
_LONGEST_DISPLAY_NAME = 100


class Members:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts, self._store = accounts, accounts.store

    def user_of(self, person: Person) -> User | None:
        return self._store.with_subject(person.source, person.subject)

    def admit(self, person: Person) -> User:
        """For someone who has just proved who they are. Raises: ForbiddenError, ConflictError."""
        user, bar = self.user_of(person) or self._awaiting(person), self.bar_for(person)
        # Whether LDAP takes access away is left to the check, which can tell when the settings are wrong.
        if bar and (user is None or person.source == "ldap"):
            raise ForbiddenError(why_shut_out(person.name, bar))
        if user is None:
            user = self.described(User(self._free_name(person), False, (), None, time.time()), person)
            return self._accounts.enrol(DIRECTORY, replace(user, confirmed=time.time()))
        now = self.cautiously_described(user, person)
        return self._accounts.update(DIRECTORY, user, replace(now, confirmed=time.time()))

    def cautiously_described(self, user: User, person: Person) -> User:
        """As `described`, but for a loss that new settings may have caused by mistake."""
        strict, lenient = self.described(user, person), self.described(user, as_before(user, person))
        if lenient.barred:
            return strict
        return (
            strict if (strict.barred, _folded(strict.groups)) == (lenient.barred, _folded(lenient.groups)) else lenient
        )

    def described(self, user: User, person: Person) -> User:
        """The user as the directory has them. Their name here stays, since their work is filed under it."""
        known = replace(
            user,
            source=person.source,
            subject=person.subject,
            directory_name=person.name,
            display_name=" ".join((person.display_name or "").split())[:_LONGEST_DISPLAY_NAME] or None,
            found_with=person.found_with,
            barred=self.bar_for(person),
        )
        return self.in_groups(known, person.groups)

    def in_groups(self, user: User, groups: tuple[str, ...]) -> User:
        admin = self._accounts.admission(user.source).is_admin(groups, otherwise=user.admin)
        return replace(user, groups=self._accounts.group_names.spelt(groups), admin=admin)

    def bar_for(self, person: Person) -> Bar | None:
        if person.disabled:
            return "disabled"
        if person.outside:
            return "gone"
        return None if self._accounts.admission(person.source).admits(person.groups) else "groups"

    def hand_over(self, by: str, name: str, source: Source, directory_name: str, person: Person | None) -> User:
        """Their work and keys stay. Whatever let them sign in before ends. `person` is known only for LDAP."""
        user = self._accounts.user(name)
        if user.name == BUILT_IN_ADMIN:
            raise ConflictError(t("{name} stays Ferry's own, for when the directory is down.", name=user.name))
        if person and (other := self.user_of(person)) and other.name != user.name:
            raise ConflictError(
                t(
                    "The directory's {name} is the user {other} already. Remove that user first, or make it local.",
                    name=person.name,
                    other=other.name,
                )
            )
        handed = replace(
            user,
            source=source,
            subject=None,
            directory_name=directory_name if source == "oidc" else None,
            found_with=None,
            confirmed=time.time(),
            password_hash=user.password_hash if source == user.source else None,
            # A provider's word comes only with their next sign-in.
            barred=user.barred if source == "oidc" else None,
            # Taking a leaver back from the directory must not bring their keys to life.
            suspended=user.suspended or (user.barred is not None and source in ("local", "proxy")),
        )
        self._store.revoke_all(user.name, "session", "link")
        return self._accounts.update(by, user, self.described(handed, person) if person else handed)

    def _awaiting(self, person: Person) -> User | None:
        """A provider tells its subject only at a sign-in, so a user who was handed to it waits under a name."""
        waiting = (user for user in self._store.users() if user.source == person.source and user.subject is None)
        return next((user for user in waiting if folded(user.directory_name or "") == folded(person.name)), None)

    def _free_name(self, person: Person) -> str:
        name = user_name_for(person.name)
        if (holder := self._store.user(name)) is None:
            return name
        if holder.source != person.source:
            raise ConflictError(
                t(
                    "Ferry has another account named {name}. If it is yours, ask an admin to hand it to the "
                    "directory, under People or with `ferry user set {name} --source {source}`.",
                    name=holder.name,
                    source=person.source,
                )
            )
        # The directory has given a name to a second person, who must find nothing of the first.
        return next(free for number in count(2) if self._store.user(free := f"{name}-{number}") is None)


def _folded(groups: tuple[str, ...]) -> set[str]:
    return {group.casefold() for group in groups}
