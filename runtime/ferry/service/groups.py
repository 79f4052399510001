"""The groups that the settings name, and what each is given."""

from collections import defaultdict
from collections.abc import Sequence

from ferry.settings.load import Settings


def groups_in(settings: Settings) -> dict[str, list[str]]:
    """For each group, the tables that are limited to it, such as "servers.erp"."""
    limited: list[tuple[str, Sequence[str]]] = [
        *((f"upstreams.{each.name or each.model}", each.groups) for each in settings.upstreams),
        *((f"servers.{name}", each.groups) for name, each in settings.servers.items()),
        *((f"skills.{name}", each.groups) for name, each in settings.skills.settings.items()),
        *((f"folders.{name}", each.groups) for name, each in settings.folders.items()),
        ("funcs", settings.funcs.groups),
    ]
    given = defaultdict(list)
    for table, groups in dict.fromkeys(limited):
        for group in groups:
            given[group].append(table)
    return dict(sorted(given.items()))
