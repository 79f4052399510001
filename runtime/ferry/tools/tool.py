"""The one shape in which funcs, skill scripts and MCP tools reach the gate and the model."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from ferry.settings.checks import CheckResult
from ferry.settings.tools import Grants, Permission
from ferry.store.events import Effect
from ferry.store.site_passwords import Login

LONGEST_NAME = 64


@dataclass(frozen=True)
class Caller:
    name: str
    groups: frozenset[str] = frozenset()
    admin: bool = False
    # The throwaway user of the checks belongs to every group. An admin does not.
    every_group: bool = False
    gateway_only: bool = False  # Their key reaches the models, and not the agent.

    def belongs(self, groups: Sequence[str]) -> bool:
        """Whether something limited to `groups` exists for this caller. No groups means everyone."""
        return not groups or self.every_group or not self.groups.isdisjoint(groups)


def _no_trace(kind: str, detail: Mapping[str, Any]) -> None:
    """Stands in where no conversation records one."""


@dataclass(frozen=True)
class CallContext:
    caller: Caller
    workspace: Path
    skills: Mapping[str, Path] = field(default_factory=dict)  # The active skills and their folders.
    # Takes a kind ("mcp", "stderr", "network") and JSON data. Secrets are masked on the way in.
    trace: Callable[[str, Mapping[str, Any]], None] = _no_trace
    read_bytes: int = 3000  # How large a piece of something long the model can be given now.
    outside: bool = False  # Outside content may have steered the call.
    model: str = ""  # The one that the user chose for the task.
    language: str = "en"  # The user's.
    login: Callable[[str], Login | None] = lambda site: None  # What the caller has stored for a site.


@dataclass(frozen=True)
class Attachment:
    """Bytes that a tool returned. The gate saves them in the workspace and tells the model where."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Passage:
    """What a result quotes from a file."""

    file: str
    place: str
    text: str
    score: float = 0  # Of a search's passage: about a cosine.


@dataclass(frozen=True)
class Outcome:
    text: str
    status: Literal["ok", "error", "denied", "unknown"] = "ok"  # "unknown": it was cut off, and may have run.
    attachments: tuple[Attachment, ...] = ()
    direct: bool = False  # Goes to the user verbatim.
    passages: tuple[Passage, ...] = ()
    drawn_from: tuple[str, ...] | None = None  # Every file and folder that the text tells of, where that is known.
    # The gate sets these: the version of each file that the call made or changed, and what follows the text uncut.
    files: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    source: str  # "funcs", "servers.NAME" or "skills.NAME".
    local_name: str  # What the permission lists are matched against.
    grants: Grants
    # Cancelled at the time limit, and must then end what it started. A FerryError becomes an error result.
    run: Callable[[dict[str, Any], CallContext], Awaitable[Outcome]]
    # Gets a process ready, under its own time limit. A failure here means that the call did not run.
    start: Callable[[CallContext], Awaitable[None]] | None = None
    default_permission: Permission = "ask"  # Where no list names it.
    offered: bool = True  # False: the model gets it only by searching.
    changed: bool = False  # It differs from the server's catalogue, and so asks.
    skill: str | None = None  # Offered only with this skill.
    # What else decides its behaviour and can change while the service runs: a server's own words, a script's digest.
    behind: str | None = None
    server_instructions: str = ""  # What its server says of all its tools.
    always_asks: bool = False  # No setting and no earlier approval stands in for a person.
    # For a browser: the origin that a call would act on now, or "" where that cannot be told.
    site: Callable[[dict[str, Any], CallContext], Awaitable[str]] | None = None
    # What a call would do, where the tool knows that itself. A FerryError ends the call before anyone is asked.
    effect: Callable[[dict[str, Any], CallContext], Effect] | None = None

    @cached_property
    def revision(self) -> str:
        """Differs once it is no longer the tool that a person approved."""
        facts = [self.description if self.behind is None else self.behind, self.parameters]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


class ToolSource(Protocol):
    async def start(self) -> None: ...

    def tools(self) -> Sequence[Tool]:
        """Called for every step, so it is quick and starts nothing."""

    async def checks(self, context: CallContext) -> list[CheckResult]: ...

    async def forget(self, user: str) -> None:
        """End the processes of a user who is gone."""

    async def close(self) -> None: ...


def tool_name(layer: Literal["mcp", "skill"], owner: str, local_name: str) -> str:
    """A name that every model accepts. One that had to be changed ends in a digest, so it stays distinct."""
    name = f"{layer}_{owner}__{local_name}"
    valid = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if valid == name and len(name) <= LONGEST_NAME and "__" not in f"{owner}_":
        return name
    digest = hashlib.sha256(f"{owner}\0{local_name}".encode()).hexdigest()[:8]
    return f"{valid[: LONGEST_NAME - 9]}_{digest}"
