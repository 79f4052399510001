"""Telling people who have left from settings, or a directory, that have gone wrong."""

from collections.abc import Sequence

from ferry.store.accounts import User

# So many in one check, and more than half of all, is an accident sooner than a wave of leavers.
MANY = 5


def doubtful(changes: Sequence[tuple[User, User]], search_digest: str) -> set[str]:
    """Of users as they are and would be, the names of those whose loss waits for an admin's word."""
    active = [(old, new) for old, new in changes if not old.barred]
    # "Disabled" is the directory's own word. Every other loss is only something that was not found.
    unfound = [(old, new) for old, new in active if new.barred != "disabled"]
    since_new_settings = {
        old.name
        for old, new in unfound
        if old.found_with != search_digest and (new.barred or _lower(old.groups) - _lower(new.groups))
    }
    lose_all = {old.name for old, new in unfound if new.barred or (old.groups and not new.groups)}
    too_many = len(lose_all) >= MANY and 2 * len(lose_all) > len(active)
    return since_new_settings | lose_all if too_many else since_new_settings


def _lower(groups: Sequence[str]) -> set[str]:
    return {group.casefold() for group in groups}
