"""The few tools that a small model is shown for one request.

They come in fixed groups and a fixed order, so that prompts repeat and the engine's cache holds.
"""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import groupby, islice, takewhile

from ferry.agent import wording
from ferry.agent.small.everyday import everyday_tools
from ferry.gateway.profiles import Profile
from ferry.gateway.tokens import compact_json, estimate_tokens
from ferry.i18n import t
from ferry.matching import Match
from ferry.tools.tool import Tool

Group = tuple[str, ...]

USUAL_LIMIT = 8
NEARLY_CLEAR = 0.55  # In the matcher's scores, as set on benchmarks/tasks.py: the best match is probably meant.
_MOST_ADDED = 3
# With these the starter's funcs would be too many to stand in every prompt.
_SELDOM_NEEDED = ("date_after", "days_between", "time_in_zone")
_STANDING_TOKENS = 800  # Beside the everyday tools. On a CPU, each token of the prompt slows all that follow.


def few(tools: Sequence[Tool], wanted: Sequence[str], limit: int | None, profile: Profile) -> list[str]:
    limit, offered = limit or USUAL_LIMIT, [tool for tool in tools if tool.offered]
    if profile.steered:
        return _for_steps(offered, wanted, limit)
    offered.sort(key=lambda tool: tool.name in _SELDOM_NEEDED)
    return chosen(grouped(offered, limit), wanted, limit)


def _for_steps(tools: Sequence[Tool], wanted: Sequence[str], limit: int) -> list[str]:
    """The everyday tools and those of the smallest other sources, and then any that match better than they all."""
    everyday = everyday_tools(tools).values()
    # A server's other tools mostly do the same jobs again.
    covered = {tool.source for tool in everyday} - {"funcs"}
    others = [tool for tool in tools if tool not in everyday and tool.source not in covered]
    sources = [list(members) for _, members in groupby(others, key=lambda tool: tool.source)]
    always: list[Tool] = []
    for members in sorted(sources, key=_tokens):
        if len(always) + len(members) <= limit and _tokens([*always, *members]) <= _STANDING_TOKENS:
            always += members
    rest = {tool.name for tool in others if tool not in always}
    return [*(tool.name for tool in (*everyday, *always)), *islice(takewhile(rest.__contains__, wanted), _MOST_ADDED)]


def _tokens(tools: Sequence[Tool]) -> int:
    return estimate_tokens(compact_json([[tool.description, tool.parameters] for tool in tools]))


async def wanted(text: str, files: Sequence[str], match: Callable[[str], Awaitable[list[Match]]]) -> list[Match]:
    """Best first. A question about a file or a page seldom says that it must be opened."""
    needs = [f"Read the {wording.kind_of(name)}." for name in files]
    needs += ["Navigate to a URL."] if "http://" in text or "https://" in text else []
    openers = [each for need in list(dict.fromkeys(needs))[:3] for each in (await match(need))[:1]]
    matches = await match(text)
    own_first = 1 if matches and matches[0].score >= NEARLY_CLEAR else 0
    return [*matches[:own_first], *openers, *matches[own_first:]]


def because(matches: Sequence[Match]) -> str:
    nearest = ", ".join(f"{match.key} ({match.score:.2f})" for match in matches[:3])
    return t("the standing tools") + (
        t(", and the groups of the nearest matches: {nearest}", nearest=nearest) if nearest else ""
    )


def grouped(tools: Iterable[Tool], limit: int) -> list[Group]:
    """One group for each source. A large source is cut into runs: servers list related tools together."""
    groups: list[Group] = []
    for _, members in groupby(tools, key=lambda tool: tool.source):
        names = [tool.name for tool in members]
        runs = 1 if len(names) <= limit else math.ceil(len(names) / max(limit // 2, 1))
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
