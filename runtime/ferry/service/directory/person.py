"""What a directory says of someone."""

from dataclasses import dataclass

from ferry.errors import FerryError
from ferry.store.accounts import Source


@dataclass(frozen=True)
class Person:
    source: Source
    subject: str  # Lasts through a rename, and is never given to another.
    name: str
    display_name: str | None
    groups: tuple[str, ...]
    disabled: bool = False
    found_with: str | None = None
    outside: bool = False  # Of the base or the filter.
    groups_outside: tuple[str, ...] = ()  # Of group_base.


class DirectoryError(FerryError):
    """The directory could not be asked. The message is for an admin, and names servers and settings."""


class UnreachableError(DirectoryError):
    """One server failed, and another may do."""
