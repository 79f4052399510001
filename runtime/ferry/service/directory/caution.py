"""Telling people who have left from settings, or a directory, that have gone wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ferry.service.directory.person import Person
from ferry.store.accounts import User

# So many in one check, and more than half of all, is an accident sooner than a wave of leavers.
MANY = 5


class Search(NamedTuple):
    """The settings that decide who is found, and in which groups. A user's `found_with` is one, as text."""

    id_attribute: str
    group_attribute: str
    scope: str  # A digest of base, filter and group_base.

    def __str__(self) -> str:
        return " ".join(self)

    @classmethod
    def of(cls, text: str | None) -> "Search":
        return cls(*text.split(" ")) if text else cls("", "", "")


def as_before(user: User, person: Person) -> Person:
    """With what new settings alone take from them put back. What the directory itself has taken stays so."""
    before, now = Search.of(user.found_with), Search.of(person.found_with)
    if before == now or user.barred:
        return person
    still_in = {group.casefold() for group in person.groups_outside}
    unread = before.group_attribute != now.group_attribute
    kept = (group for group in user.groups if unread or group.casefold() in still_in)
    return replace(person, outside=False, groups=(*person.groups, *kept), found_with=user.found_with)


def mass_loss(changes: Sequence[tuple[User, User]]) -> set[str]:
    """Of users as they are and would be, the names of those whose loss waits for an admin's word."""
    active = [(old, new) for old, new in changes if not old.barred]
    # "Disabled" is the directory's own word, and "absent" Ferry's. The rest is only something that was not found.
    losing = {
        old.name
        for old, new in active
        if new.barred in ("gone", "groups") or (not new.barred and old.groups and not new.groups)
    }
    return losing if len(losing) >= MANY and 2 * len(losing) > len(active) else set()
