"""The groups that the settings name, what each is given, and what a directory's groups decide."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ferry.i18n import t
from ferry.service.names import valid_name
from ferry.settings.load import Settings
from ferry.store.accounts import Source


def groups_in(settings: Settings) -> dict[str, list[str]]:
    """For each group, the tables that are limited to it, such as "servers.erp"."""
    limited: list[tuple[str, Sequence[str]]] = [
        *((f"upstreams.{each.name or each.model}", each.groups) for each in settings.upstreams),
        *((f"servers.{name}", each.groups) for name, each in settings.servers.items()),
        *((f"skills.{name}", each.groups) for name, each in settings.skills.settings.items()),
        *((f"folders.{name}", each.groups) for name, each in settings.folders.items()),
        ("funcs", settings.funcs.groups),
        *((f"groups.{name}", (name,)) for name in settings.groups),
    ]
    given = defaultdict(list)
    for table, groups in dict.fromkeys(limited):
        for group in groups:
            given[group].append(table)
    return dict(sorted(given.items()))


class GroupNames:
    """Spells groups as the settings do, where a group in another letter case would be given nothing."""

    def __init__(self, named: Collection[str]) -> None:
        self._named = frozenset(named)
        self._spellings = {group.casefold(): group for group in named}

    def spelt(self, groups: Iterable[str]) -> tuple[str, ...]:
        spelt = {each if each in self._named else self._spellings.get(each.casefold(), each) for each in groups}
        return tuple(sorted(spelt))

    def typed(self, groups: Iterable[str]) -> tuple[str, ...]:
        """One that the settings name may be a directory's, with spaces in its name. Raises: UsageError."""
        return self.spelt(
            each if each.casefold() in self._spellings else valid_name(t("group"), each) for each in groups
        )


@dataclass(frozen=True)
class Admission:
    """What the groups that come from one source decide."""

    gives_groups: bool = False
    user_groups: tuple[str, ...] = ()
    admin_groups: tuple[str, ...] = ()

    def admits(self, groups: Iterable[str]) -> bool:
        return not self.user_groups or _overlap(groups, (*self.user_groups, *self.admin_groups))

    def is_admin(self, groups: Iterable[str], *, otherwise: bool) -> bool:
        return _overlap(groups, self.admin_groups) if self.admin_groups else otherwise


def admission_of(source: Source, settings: Settings) -> Admission:
    if source == "local" or (source == "proxy" and not settings.service.groups_header):
        return Admission()
    if source == "proxy":
        return Admission(True, admin_groups=settings.service.admin_groups)
    table = settings.ldap if source == "ldap" else settings.oidc
    return Admission(True, table.user_groups, table.admin_groups) if table else Admission(True)


def _overlap(these: Iterable[str], those: Iterable[str]) -> bool:
    return not {each.casefold() for each in these}.isdisjoint(each.casefold() for each in those)
