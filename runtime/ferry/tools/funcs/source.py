"""The bundle's funcs as tools. Each user's calls go to one sandboxed worker."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ferry
from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.sandbox.plan import made_from
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.settings.checks import CheckResult
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.tools.funcs.catalogue import Catalogue, FuncDefinition
from ferry.tools.funcs.link import Link
from ferry.tools.funcs.review import warnings_for
from ferry.tools.tool import CallContext, Caller, Outcome, Tool

log = logging.getLogger(__name__)

INSIDE = "/ferry/funcs"
# The worker and `ferry.func` come from the running runtime, so the funcs' venv never holds a stale copy.
RUNTIME = "/ferry/worker/ferry"
NOBODY = Caller("")
_MAY_NEED_SITE = re.compile("cannot be imported: (?!ModuleNotFoundError|ImportError|SyntaxError)")


class Funcs:
    def __init__(self, layout: Layout, settings: Settings, sandboxes: Sandboxes) -> None:
        self._folder = layout.content / "funcs"
        self._settings = settings.funcs
        self._unset = settings.unset.get("funcs")
        self._sandboxes = sandboxes
        self._links: dict[Caller, Link] = {}
        self._running: set[Link] = set()
        self._tools: tuple[Tool, ...] = ()
        self._problems: list[str] = []
        self._made_from = made_from("funcs", settings.funcs, settings)
        self._stale = False
        sandboxes.when_full(self._reclaim)

    def apply(self, settings: Settings, *, new_trust: bool) -> None:
        self._settings, self._unset = settings.funcs, settings.unset.get("funcs")
        self._tools = tuple(replace(tool, grants=self._settings) for tool in self._tools if self._settings.enabled)
        before, self._made_from = self._made_from, made_from("funcs", settings.funcs, settings)
        if new_trust or before != self._made_from:
            self._stale, self._problems = True, []
            while self._links:
                self._links.popitem()[1].retire()

    async def catch_up(self) -> None:
        """Which funcs can be imported may depend on the settings that `apply` took."""
        if self._stale:
            self._stale = False
            await self.start(keep=True)

    async def start(self, *, keep: bool = False) -> None:
        """With `keep`, the tools stay as they are if no worker can start, as when all sandboxes are busy."""
        if not self._settings.enabled or not any((self._folder / "src").rglob("*.py")):
            return
        link = self._link(NOBODY, None)
        try:
            catalogue = await link.ready()
        except FerryError as error:
            if keep and self._tools:
                return
            catalogue = Catalogue(problems=(str(error),))
        finally:
            await self.forget(NOBODY.name)
        self._problems = list(catalogue.problems)
        unserved = [
            entry.name for entry in catalogue.funcs if entry.takes_workspace and self._settings.workspace == "none"
        ]
        self._problems += [
            t('{name} takes ferry_workspace, but has none. Set workspace = "read" or "write" under [funcs].', name=name)
            for name in unserved
        ]
        self._tools = tuple(self._tool(entry) for entry in catalogue.funcs if entry.name not in unserved)
        for problem in self._problems:
            log.warning("funcs: %s", problem)

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def checks(self, context: CallContext, *, local_only: bool = False) -> list[CheckResult]:
        if self._unset:
            return [CheckResult(name="funcs", status="skipped", detail=self._unset, local=False)]
        if self._problems:
            detail = joined("\n", self._problems)
            # A file may connect to the site as it is imported. A missing package is a fault anywhere.
            of_site = self._settings.needs_site and all(_MAY_NEED_SITE.search(each) for each in self._problems)
            if of_site and local_only:
                return [
                    CheckResult(
                        name="funcs", status="skipped", detail=t("not rehearsed: {detail}", detail=detail), local=False
                    )
                ]
            return [CheckResult(name="funcs", status="failed", detail=detail, local=not of_site)]
        if not self._tools:
            return []
        try:
            await self._link(context.caller, context.workspace).ready()
        except FerryError as error:
            return [CheckResult(name="funcs", status="failed", detail=str(error))]
        names = ", ".join(tool.name for tool in self._tools)
        warnings = (t("warning: {warning}", warning=warning) for warning in warnings_for(self._tools))
        return [CheckResult(name="funcs", status="ok", detail=joined("\n", [names, *warnings]))]

    async def forget(self, user: str) -> None:
        await _end([self._links.pop(caller) for caller in list(self._links) if caller.name == user])

    async def close(self) -> None:
        await _end(list(self._running))

    def _tool(self, entry: FuncDefinition) -> Tool:
        return Tool(
            name=entry.name,
            description=entry.description,
            parameters=entry.parameters,
            source="funcs",
            local_name=entry.name,
            grants=self._settings,
            start=self._prepare,
            run=partial(self._run, entry.name),
        )

    async def _prepare(self, context: CallContext) -> None:
        await self._link(context.caller, context.workspace).ready()

    async def _run(self, name: str, arguments: dict[str, Any], context: CallContext) -> Outcome:
        caller = context.caller
        request = {"name": name, "arguments": arguments, "user": caller.name, "groups": sorted(caller.groups)}
        reply = await self._link(caller, context.workspace).call(request)
        if reply.printed:
            context.trace("stderr", {"source": "funcs", "text": reply.printed})
        return Outcome(reply.text, reply.status)

    def _link(self, caller: Caller, workspace: Path | None) -> Link:
        # By the whole caller: a change of groups changes the folders in the sandbox.
        link = self._links.pop(caller, None)
        if link is None or not link.alive:
            started = link = Link(self._sandboxes, self._spec(caller, workspace), self._settings)
            self._running.add(started)
            started.task.add_done_callback(lambda _: self._running.discard(started))
        self._links[caller] = link  # Last, so that the one used longest ago makes room.
        return link

    def _spec(self, caller: Caller, workspace: Path | None) -> SandboxSpec:
        return SandboxSpec(
            owner="funcs",
            grants=self._settings,
            user=caller.name,
            groups=caller.groups,
            every_group=caller.every_group,
            workspace=workspace,
            command=(f"{INSIDE}/venv/bin/python", "-u", "-P", "-m", "ferry.tools.funcs.worker", f"{INSIDE}/src"),
            binds={INSIDE: self._folder, RUNTIME: Path(ferry.__file__).parent},
            path=(f"{INSIDE}/venv/bin",),
            env={"PYTHONPATH": f"{RUNTIME}/.."},
        )

    def _reclaim(self, user: str | None = None) -> bool:
        link = next((link for caller, link in self._links.items() if link.idle and user in (None, caller.name)), None)
        if link:
            link.stop()
        return link is not None


async def _end(links: list[Link]) -> None:
    for link in links:
        link.stop()
    if links:
        await asyncio.wait([link.task for link in links])
