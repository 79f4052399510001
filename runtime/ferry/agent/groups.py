"""Tools are offered in fixed groups and a fixed order, so that prompts repeat and the engine's cache holds."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

from ferry.tools.tool import Tool

Group = tuple[str, ...]


def grouped(tools: Iterable[Tool], limit: int, longest_run: int | None = None) -> list[Group]:
    """One group for each source. A large source is cut into runs: servers list related tools together."""
    groups: list[Group] = []
    for _, members in groupby(tools, key=lambda tool: tool.source):
        names = [tool.name for tool in members]
        runs = 1 if len(names) <= limit else math.ceil(len(names) / (longest_run or max(limit // 2, 1)))
        groups += [tuple(names[len(names) * run // runs : len(names) * (run + 1) // runs]) for run in range(runs)]
    return groups


def standing(groups: Sequence[Group], limit: int) -> list[Group]:
    """The groups in every prompt: all, where they fit, and else the first that fit half the limit."""
    if sum(map(len, groups)) <= limit:
        return list(groups)
    kept: list[Group] = []
    for group in groups:
        if sum(map(len, kept)) + len(group) <= limit // 2:
            kept.append(group)
    return kept


def chosen(groups: Sequence[Group], wanted: Iterable[str], limit: int) -> list[str]:
    """The standing groups, then those that hold the `wanted` tools (best first) while there is room."""
    always = standing(groups, limit)
    home = {name: group for group in groups for name in group}
    added: list[Group] = []
    for name in wanted:
        group = home.get(name)
        if group is None or group in always or group in added:
            continue
        if added and sum(map(len, [*always, *added, group])) > limit + limit // 4:
            break
        added.append(group)
    return [name for group in [*always, *sorted(added, key=groups.index)] for name in group]
