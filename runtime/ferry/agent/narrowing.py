"""The few tools that a small model is shown for one request.

They come in fixed groups and a fixed order, so that prompts repeat and the engine's cache holds.
"""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import groupby

from ferry.agent import wording
from ferry.gateway.profiles import Profile
from ferry.i18n import t
from ferry.matching import Match
from ferry.tools.tool import Tool

Group = tuple[str, ...]

USUAL_LIMIT = 8
# In the matcher's scores, as set on benchmarks/tasks.py: the best match is probably meant; a match is worth its room
# beside a tool that opens a file; a match is as good as the best.
NEARLY_CLEAR, LIKELY, CLOSE_BEHIND = 0.55, 0.45, 0.08


def few(tools: Sequence[Tool], wanted: Sequence[str], limit: int | None, profile: Profile) -> list[str]:
    limit = limit or USUAL_LIMIT
    # A steered model takes a tool for its neighbour, so it gets no neighbours.
    groups = grouped((tool for tool in tools if tool.offered), limit, 1 if profile.steered else None)
    return chosen(groups, wanted, limit)


async def wanted(
    text: str, files: Sequence[str], match: Callable[[str], Awaitable[list[Match]]], profile: Profile
) -> list[Match]:
    """Best first. A question about a file or a page seldom says that it must be opened."""
    needs = [f"Read the {wording.kind_of(name)}." for name in files]
    needs += ["Navigate to a URL."] if "http://" in text or "https://" in text else []
    openers = [each for need in list(dict.fromkeys(needs))[:3] for each in (await match(need))[:1]]
    matches = await match(text)
    if matches and profile.steered:
        least = max(matches[0].score - CLOSE_BEHIND, LIKELY if openers else 0)
        matches = [each for each in matches if each.score >= least]
    own_first = 1 if matches and matches[0].score >= NEARLY_CLEAR else 0
    return [*matches[:own_first], *openers, *matches[own_first:]]


def because(matches: Sequence[Match]) -> str:
    nearest = ", ".join(f"{match.key} ({match.score:.2f})" for match in matches[:3])
    return t("the standing tools") + (
        t(", and the groups of the nearest matches: {nearest}", nearest=nearest) if nearest else ""
    )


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
