"""Keeps each folder with `index = true` indexed, by running its server's indexer in a sandbox, round after round."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from ferry.errors import FerryError
from ferry.folders import remove_folder
from ferry.i18n import t
from ferry.i18n.fields import MessageText
from ferry.process import last_lines
from ferry.sandbox import plan
from ferry.sandbox.sandboxes import KEPT_ERRORS, Sandboxes
from ferry.sandbox.spec import FOLDERS, SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.tools.mcp.pool import PoolKey
from ferry.tools.mcp.program import sandbox_for
from ferry.turns import Turns

log = logging.getLogger(__name__)

# A folder at rest is looked at again after so long, or after so many times what the last look took.
REST_SECONDS, REST_FACTOR = 60, 20
# The indexer passes over a file that has killed it three times.
_QUICK_RETRIES = 4
_SILENT_SECONDS = 1800

State = Literal["scanning", "reading", "embedding", "ready", "missing", "failed"]
AT_WORK = ("scanning", "reading", "embedding")


class Problem(BaseModel):
    file: str
    why: str
    partly: bool = Field(description="The rest of it is in the index.")


class Progress(BaseModel):
    """A line of the indexer's."""

    state: State = "scanning"
    detail: MessageText = ""
    files: int = 0
    files_left: int = Field(default=0, description="Not yet read, or not to the end.")
    passages: int = 0
    passages_left: int = Field(default=0, description="Found only by their words so far.")
    problems: list[Problem] = Field(default_factory=list)


class FolderIndex(Progress):
    name: str
    checked: float | None = Field(description="When the indexer last reported.")


class Indexes:
    def __init__(self, layout: Layout, settings: Settings, sandboxes: Sandboxes) -> None:
        self._layout, self._settings, self._sandboxes = layout, settings, sandboxes
        self._progress = {name: Progress() for name, folder in settings.folders.items() if folder.index}
        self._checked: dict[str, float] = {}
        self._asked = {name: asyncio.Event() for name in self._progress}
        # One indexer at a time bounds the memory, however many folders there are.
        self._turns = Turns(1)
        for name in self._progress:
            with suppress(OSError):  # On a full disk, the indexer says so.
                plan.index_folder(layout, name).mkdir(0o700, parents=True, exist_ok=True)

    def apply(self, settings: Settings) -> None:
        """The same folders are indexed until a restart. A round that is under way ends as it began."""
        before, self._settings = self._settings, settings
        if (before.folders, before.servers) != (settings.folders, settings.servers):
            self.look_now()

    def status(self) -> list[FolderIndex]:
        return [
            FolderIndex(
                **dict(progress.model_copy(update=self._outdated(name))), name=name, checked=self._checked.get(name)
            )
            for name, progress in self._progress.items()
        ]

    def look_now(self) -> None:
        for asked in self._asked.values():
            asked.set()

    async def keep_up(self) -> None:
        # A folder that is off for want of a secret may be back tomorrow.
        wanted = {*self._progress, *(owner.removeprefix("folders.") for owner in self._settings.unset)}
        for home in plan.index_folder(self._layout, "_").parent.glob("*"):
            if home.name not in wanted:
                with suppress(FerryError):
                    await asyncio.to_thread(remove_folder, home)
        await asyncio.gather(*map(self._follow, self._progress))

    def _outdated(self, name: str) -> dict[str, State]:
        return {"state": "scanning"} if self._asked[name].is_set() and not self._at_work(name) else {}

    def _at_work(self, name: str) -> bool:
        return self._progress[name].state in AT_WORK

    async def _follow(self, name: str) -> None:
        asked, deaths, retry = self._asked[name], 0, True
        while True:
            try:
                spec = self._spec(name)
            except FerryError as error:
                log.warning("%s", error)
                self._set(name, state="failed", detail=str(error))
                asked.clear()
                await asked.wait()
                continue
            async with self._turns.slot(name):
                self._set(name, **self._outdated(name))
                retry, began = retry or asked.is_set(), time.monotonic()
                asked.clear()
                left, fault = self._progress[name].files_left, await self._round(spec, retry)
            retry, was_at_work = False, self._at_work(name)
            if fault:
                deaths = deaths + 1 if self._progress[name].files_left == left else 1
                log.warning("The index of folders.%s: %s", name, fault)
                if deaths <= _QUICK_RETRIES:
                    continue
                self._set(name, state="failed", detail=self._settings.secrets.mask(fault))
            deaths = 0
            if not self._at_work(name):
                took = 0 if was_at_work else time.monotonic() - began
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(max(REST_SECONDS, REST_FACTOR * took), 15 * REST_SECONDS)):
                        await asked.wait()

    def _set(self, name: str, **changes: str) -> None:
        self._progress[name] = self._progress[name].model_copy(update=changes)

    async def _round(self, spec: SandboxSpec, retry: bool) -> str | None:
        """Returns what went wrong."""
        name, command = spec.indexing, (*spec.command, *(["--retry"] if retry else []))
        try:
            async with self._sandboxes.open(replace(spec, command=command)) as sandbox:
                errors = asyncio.create_task(_tail(sandbox.stderr))
                try:
                    while line := await asyncio.wait_for(sandbox.stdout.readline(), _SILENT_SECONDS):
                        self._progress[name] = await asyncio.to_thread(Progress.model_validate_json, line)
                        self._checked[name] = time.time()
                    if await sandbox.wait():
                        return t(
                            "The indexer {describe_end}. {last_lines}",
                            describe_end=sandbox.describe_end(),
                            last_lines=last_lines(await errors),
                        ).strip()
                finally:
                    errors.cancel()
        except TimeoutError:
            return t(
                "The indexer said nothing for {silent_seconds} minutes. Check the folder's mount.",
                silent_seconds=_SILENT_SECONDS // 60,
            )
        except (FerryError, ValidationError, ValueError) as error:
            return str(error)
        return None

    def _spec(self, name: str) -> SandboxSpec:
        folder = self._settings.folders[name]
        for owner, server in self._settings.servers.items():
            if server.enabled and server.indexer and server.command and folder.given_to(f"servers.{owner}"):
                command = (*server.indexer, f"{FOLDERS}/{name}")
                grants = server.model_copy(update={"memory_mb": server.memory_mb // 2, "network": ()})
                spec = sandbox_for(owner, server, PoolKey(), self._layout)
                return replace(spec, command=command, grants=grants, indexing=name)
        raise FerryError(
            t(
                'No server can index folders.{name}. Add "servers.documents" to its `to`. In bundle.toml that server '
                "needs its `indexer`, as `ferry init` writes it.",
                name=name,
            )
        )


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(KEPT_ERRORS):
        kept = (kept + chunk)[-KEPT_ERRORS:]
    return kept.decode(errors="replace")
