"""The skills in service: the bundle's, the site's and those that servers offer, with their tools."""

import asyncio
import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ferry.i18n import sentences, t
from ferry.sandbox.sandboxes import Sandboxes
from ferry.settings.checks import CheckResult
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.settings.tools import Grants, SkillGrants
from ferry.tools.skills.checking import script_problems
from ferry.tools.skills.declared_tools import MAX_CHOICES
from ferry.tools.skills.environments import Image
from ferry.tools.skills.finding import Found, find_skills
from ferry.tools.skills.reading import read_tool
from ferry.tools.skills.scripts import Scripts, default_permission
from ferry.tools.skills.shelf import Shelf
from ferry.tools.skills.skill import Problem, Skill, SkillError
from ferry.tools.tool import CallContext, Caller, Tool

Origin = Literal["bundle", "site", "server"]

_FILES_LISTED = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InService:
    skill: Skill
    grants: Grants
    tools: tuple[Tool, ...]
    origin: Origin


class Skills:
    """A site's skill replaces the bundle's of the same name. A server's never replaces another."""

    def __init__(self, layout: Layout, settings: Settings, sandboxes: Sandboxes) -> None:
        self._layout, self._settings, self._sandboxes = layout, settings, sandboxes
        self._unpacked = layout.cache / "skills"
        self._image = Image(layout)
        self._site = Shelf(layout.site_skills, self._unpacked)
        self._bundled = Found()
        self._served: dict[str, tuple[Found, tuple[str, ...]]] = {}
        self._prepared: dict[Path, tuple[Skill, InService]] = {}
        self._all: dict[str, InService] = {}
        self._tools: list[Tool] = []

    async def start(self) -> None:
        shutil.rmtree(self._unpacked, ignore_errors=True)
        self._bundled = find_skills(self._layout.content.glob("skills"), self._unpacked)
        self._site.refresh()
        self._assemble()

    def apply(self, settings: Settings) -> None:
        before, self._settings = self._settings, settings
        if (before.skills, before.folders, before.servers) != (settings.skills, settings.folders, settings.servers):
            enabled = {name: each for name, each in settings.servers.items() if each.enabled}
            self._served = {
                name: (self._served[name][0], enabled[name].groups) for name in self._served.keys() & enabled
            }
            self._prepared = {}
            self._assemble()

    def offer(self, server: str, folder: Path, groups: Sequence[str]) -> None:
        """Take the skills under `folder` as all that a server now offers."""
        self._served[server] = find_skills([folder] if folder.exists() else [], self._unpacked), tuple(groups)
        self._assemble()

    def visible(self, caller: Caller) -> list[Skill]:
        """By name. A skill that was just copied into the site's folder is among them."""
        self._refresh()
        return [each.skill for each in self._all.values() if each.grants.enabled and caller.belongs(each.grants.groups)]

    def all(self) -> list[InService]:
        """Also those that are switched off, or limited to groups."""
        self._refresh()
        return list(self._all.values())

    def tools(self) -> Sequence[Tool]:
        self._refresh()
        return self._tools

    def refused(self) -> list[Problem]:
        self._refresh()
        return [problem for found in self._everything_found() for problem in found.refused]

    def instructions(self, skill: Skill) -> str:
        """What the model reads when the skill is activated."""
        body = skill.body
        for placeholder in ("{baseDir}", "${CLAUDE_SKILL_DIR}"):
            body = body.replace(placeholder, skill.mount)
        notes = ["Where the user asks for something else, follow the user rather than these steps."]
        if "```" in body and (skill.scripts or skill.resources):
            notes.append(f"The skill's folder is {skill.mount}.")
        # A shorter list is in the schema of the tool that takes it.
        for kind, paths in (("scripts", skill.scripts), ("files", skill.resources)):
            if len(paths) > MAX_CHOICES:
                more = ", and more" if len(paths) > _FILES_LISTED else ""
                notes.append(f"Its {kind}: {', '.join(paths[:_FILES_LISTED])}{more}.")
        return f"{body}\n\n{' '.join(notes)}"

    async def checks(self, context: CallContext, *, rehearsal: bool = False) -> list[CheckResult]:
        # What the site or a server brought is no fault of the release, and so never undoes an upgrade.
        results = [
            CheckResult(name="skills", status="failed", detail=str(problem), local=problem in self._bundled.refused)
            for problem in self.refused()
        ]
        for name, each in list(self._all.items()):
            source = f"skills.{name}"
            if not each.grants.enabled:
                why = self._settings.unset.get(source, t("It is not enabled."))
                results.append(CheckResult(name=source, status="skipped", detail=why))
            else:
                results.append(await asyncio.to_thread(self._check, each.skill, source, rehearsal))
        for name in sorted(self._settings.skills.settings.keys() - self._all.keys()):
            detail = t(
                "There is no such skill, so [skills.settings.{name}] does nothing. Check its spelling.", name=name
            )
            results.append(CheckResult(name=f"skills.{name}", status="skipped", detail=detail))
        return results

    async def forget(self, user: str) -> None:
        """A script's process ends with its call, so none is left."""

    async def close(self) -> None:
        """Nothing is held open."""

    def _check(self, skill: Skill, name: str, rehearsal: bool) -> CheckResult:
        try:
            found = list(script_problems(skill, self._image)) if skill.programs or skill.commands else []
        except OSError as error:
            found = [Problem(skill.folder, None, t("cannot be read: {error}.", error=error), fatal=True)]
        problems = list(dict.fromkeys((*skill.problems, *found)))
        detail = sentences(*map(str, problems))
        # A script that nobody runs must not stop a build, nor a program that is started on another system only.
        if any(problem.fatal for problem in problems) and not rehearsal:
            return CheckResult(name=name, status="failed", detail=detail, local=False)
        if any(problem.fatal or problem.lacking for problem in problems):
            return CheckResult(
                name=name, status="skipped", detail=t("It may not work. {detail}", detail=detail), local=False
            )
        return CheckResult(name=name, status="ok", detail=detail or t("It loads."))

    def _refresh(self) -> None:
        if self._site.refresh():
            self._assemble()

    def _everything_found(self) -> Iterator[Found]:
        yield from (self._bundled, self._site.found, *(found for found, _ in self._served.values()))

    def _assemble(self) -> None:
        before, self._prepared = self._prepared, {}
        chosen: dict[str, InService] = {}
        for server, (found, groups) in sorted(self._served.items(), reverse=True):
            chosen |= {skill.name: self._of_server(skill, server, groups) for skill in found.skills}
        for found in (self._bundled, self._site.found):
            for skill in found.skills:
                known, prepared = before.get(skill.file, (None, None))
                if prepared is None or known is not skill:
                    prepared = self._of_folder(skill, built=found is self._bundled)
                self._prepared[skill.file] = skill, prepared
                chosen[skill.name] = prepared
        self._all = dict(sorted(chosen.items()))
        self._tools = [tool for each in self._all.values() if each.grants.enabled for tool in each.tools]
        for problem in self._site.found.refused:
            log.warning("A skill is refused: %s", problem)

    def _of_folder(self, skill: Skill, *, built: bool) -> InService:
        grants = self._settings.skills.settings.get(skill.name, SkillGrants())
        environment = self._image.own_environment(skill)
        if not built:
            try:
                environment, lacking = self._image.environment_for(skill), tuple(self._image.lacks(skill))
            except SkillError as error:
                lacking = (error.problem,)
            except OSError as error:
                lacking = (Problem(skill.folder, None, t("cannot be read: {error}.", error=error), fatal=True),)
            skill = replace(skill, problems=skill.problems + lacking)
        folders = self._settings.folders.values()
        writes = any(folder.access == "write" and folder.given_to(f"skills.{skill.name}") for folder in folders)
        permission = default_permission(grants, writes_a_folder=writes)
        tools = list(Scripts(skill, grants, permission, environment, self._sandboxes).tools())
        return _with_tools(skill, grants, tools, "bundle" if built else "site")

    def _of_server(self, skill: Skill, server: str, groups: tuple[str, ...]) -> InService:
        """A server's scripts were never reviewed with the bundle, so they can be read and not run."""
        trusted = server in self._settings.servers and self._settings.servers[server].trusted
        resources = tuple(sorted((*skill.resources, *skill.programs)))
        skill = replace(skill, resources=resources, scripts=(), script_tools=(), outside=not trusted)
        grants = self._settings.skills.settings.get(skill.name, SkillGrants())
        return _with_tools(skill, grants.model_copy(update={"groups": groups or grants.groups}), [], "server")


def _with_tools(skill: Skill, grants: Grants, tools: list[Tool], origin: Origin) -> InService:
    if skill.resources:
        tools = [*tools, read_tool(skill, grants)]
    return InService(replace(skill, tool_names=tuple(tool.name for tool in tools)), grants, tuple(tools), origin)
