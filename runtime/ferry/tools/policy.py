"""Whether a call runs, waits for a person, or is refused. Only the settings decide."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from ferry.i18n import t
from ferry.settings.tools import Folder, Permission
from ferry.store.events import ApprovalAsked, StandingApproval
from ferry.tools.tool import Tool

STRICTEST_FIRST: tuple[Permission, ...] = ("deny", "ask", "guard", "allow")
CHANGED = t("This tool has changed since its server was checked.")
CHANGED_MEANWHILE = t("This tool has changed since the call was first asked about.")
CUT_OFF_BEFORE = t("The same call was cut off before, and may have run already.")
OTHER_SITE = t("The browser has moved to another site since the call was first asked about.")


@dataclass(frozen=True)
class Ruling:
    permission: Permission
    setting: str  # Where it came from.


def matching(name: str, patterns: Sequence[str]) -> str | None:
    return next((pattern for pattern in patterns if fnmatchcase(name, pattern)), None)


def rule(tool: Tool, user: str, lifted: Sequence[str] = ()) -> Ruling:
    """The tool's permission for a user whose `[users.NAME] allow` is `lifted`."""
    ruling = _listed(tool)
    if ruling.permission == "deny" or tool.always_asks:
        return ruling
    if tool.changed:
        return Ruling(
            "ask", t("changed, until `ferry tools accept {partition}`", partition=tool.source.partition(".")[2])
        )
    if ruling.permission != "allow" and (pattern := matching(tool.name, lifted)):
        return Ruling("allow", f'users.{user}.allow "{pattern}"')
    return ruling


def _listed(tool: Tool) -> Ruling:
    table = tool.source.replace("skills.", "skills.settings.", 1) if tool.skill else tool.source
    grants = tool.grants
    lists = grants.deny, grants.ask, grants.guard, grants.allow
    return _first_listing(table, tool.local_name, lists, tool.default_permission)


@lru_cache(maxsize=8192)  # Each step of a task asks about every tool.
def _first_listing(table: str, name: str, lists: tuple[tuple[str, ...], ...], default: Permission) -> Ruling:
    for permission, patterns in zip(STRICTEST_FIRST, lists, strict=True):
        if pattern := matching(name, patterns):
            return Ruling(permission, f'{table}.{permission} "{pattern}"')
    return Ruling(default, t("default"))


def is_independent(tool: Tool, folders: Iterable[Folder]) -> bool:
    """Whether its calls may run side by side: they are safe to repeat, or can change nothing."""
    if matching(tool.local_name, tool.grants.repeatable):
        return True
    writes = any(folder.access == "write" and folder.given_to(tool.source) for folder in folders)
    # A server remembers things from call to call, whatever it is granted.
    return not (tool.source.startswith("servers.") or tool.grants.workspace == "write" or tool.grants.network or writes)


def changed_since(asked: ApprovalAsked, tool: Tool) -> bool:
    # Format 1 recorded no revision.
    return asked.revision != tool.revision if asked.revision else tool.changed and asked.reason != CHANGED


def cover_for(tool: Tool, site: str = "") -> StandingApproval | None:
    """The standing approval that covers a call of this tool, or None where each one needs its own."""
    if tool.always_asks or tool.changed:
        return None
    if tool.site:
        return StandingApproval(site=site) if site else None
    return StandingApproval(tool=tool.name, revision=tool.revision)


def reason_to_ask(tool: Tool, ruling: Ruling, *, outside_content: bool, cut_off_before: bool) -> str | None:
    """Why a person must approve this call first, or None where it may run."""
    if cut_off_before and not matching(tool.local_name, tool.grants.repeatable):
        return CUT_OFF_BEFORE
    if tool.changed:
        return CHANGED
    if ruling.permission == "ask":
        return t("This tool always asks first.")
    if ruling.permission == "guard" and outside_content:
        return t("The conversation holds outside content, which may have steered this call.")
    return None
