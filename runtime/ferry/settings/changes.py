"""Which of the settings in the files a running service can take, and which wait for a restart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ferry.errors import FerryError, UsageError
from ferry.i18n import joined, t
from ferry.settings.bundle import Bundle
from ferry.settings.load import Settings
from ferry.settings.tools import Folder

# The engines, the listening socket and the service's view of the host are made once.
_FIXED_TABLES = ("model", "embedding", "engine")
_FIXED_KEYS = {"service": ("host", "port", "root_path", "sandbox"), "agent": ("timezone", "schedules")}


@dataclass(frozen=True)
class Reloadable:
    settings: Settings
    held_back: tuple[str, ...]  # The keys and tables that keep their value from the start.


def reloadable(started: Settings, wanted: Settings) -> Reloadable:
    fixed = dict(_FIXED_KEYS)
    if bool(started.service.tls_certificate) != bool(wanted.service.tls_certificate):
        fixed["service"] += ("tls_certificate", "tls_key")
    kept: dict[str, Any] = {table: getattr(started, table) for table in _FIXED_TABLES}
    for table, keys in fixed.items():
        own = getattr(started, table)
        kept[table] = getattr(wanted, table).model_copy(update={key: getattr(own, key) for key in keys})
    names = dict.fromkeys((*wanted.folders, *started.folders))
    folders = {name: _folder(started.folders.get(name), wanted.folders.get(name)) for name in names}
    kept["folders"] = {name: folder for name, folder in folders.items() if folder}
    settings = wanted.model_copy(update=kept)
    return Reloadable(settings, differences(settings, wanted))


def _folder(started: Folder | None, wanted: Folder | None) -> Folder | None:
    if started is None:
        return None
    if wanted is None:
        # Its indexer runs on, and no one else sees it.
        return started.model_copy(update={"to": ()}) if started.index else None
    mounted = wanted.path == started.path and wanted.access in ("read", started.access)
    # Never in part: the groups that suit a new path may not suit the old one.
    return wanted if mounted and wanted.index == started.index else started


def unchanged(error: FerryError) -> UsageError:
    return UsageError(joined("\n", [str(error), t("Nothing was changed: Ferry runs on with its old settings.")]))


def differences(one: Settings, other: Settings) -> tuple[str, ...]:
    """The names of the keys that differ. Values stay out, since they may be secrets."""
    tables = set(Bundle.model_fields)
    names = list(_differing(one.model_dump(include=tables), other.model_dump(include=tables)))
    return tuple(dict.fromkeys([*names, *(["agent.instructions"] if one.instructions != other.instructions else [])]))


def _differing(one: Mapping[str, Any], other: Mapping[str, Any], within: str = "") -> Iterator[str]:
    for key in dict.fromkeys((*one, *other)):
        mine, theirs = one.get(key), other.get(key)
        if isinstance(mine, dict) and isinstance(theirs, dict):
            yield from _differing(mine, theirs, f"{within}{key}.")
        elif mine != theirs:
            yield within + key
