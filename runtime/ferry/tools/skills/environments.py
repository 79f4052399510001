"""What the image has for a skill's scripts, and what it lacks."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement as Specification
from packaging.utils import canonicalize_name

from ferry.i18n import t
from ferry.sandbox.spec import SERVERS
from ferry.settings.layout import Layout
from ferry.tools.skills.dependencies import Requirement, requirements_of
from ferry.tools.skills.programs import interpreter_of
from ferry.tools.skills.skill import Problem, Skill

_SITE_PACKAGES = "lib/python3*/site-packages"


@dataclass(frozen=True)
class Environment:
    """A venv that the build made for one of the bundle's skills, or for a server that lends it."""

    folder: Path
    mount: str

    @cached_property
    def _versions(self) -> dict[str, str]:
        found = metadata.distributions(path=[str(path) for path in self.folder.glob(_SITE_PACKAGES)])
        return {canonicalize_name(package.name): package.version for package in found}

    def has(self, requirement: Requirement) -> bool:
        wanted = Specification(requirement.text)
        version = self._versions.get(canonicalize_name(wanted.name))
        return version is not None and wanted.specifier.contains(version, prereleases=True)

    def has_module(self, name: str) -> bool:
        return any(next(self.folder.glob(f"{_SITE_PACKAGES}/{name}{end}"), None) for end in ("", ".py", ".*so"))


class Image:
    def __init__(self, layout: Layout) -> None:
        self._system = layout.system
        self._environments = {
            path.name: Environment(path, f"/ferry/skill-envs/{path.name}")
            for path in sorted(layout.content.glob("skill-envs/*"))
        }
        servers = json.loads(layout.bundle_file.read_bytes()).get("servers", {})
        self._lent = [
            Environment(layout.content / "servers" / name / "venv", f"{SERVERS}/{name}/venv")
            for name, server in servers.items()
            if "skills" in server.get("lends", ())
        ]

    def has_command(self, name: str) -> bool:
        # A link in the image may be absolute, and then leads nowhere from outside it.
        places = (self._system / folder / name for folder in ("usr/bin", "usr/sbin", "usr/local/bin"))
        lent = (each.folder / "bin" / name for each in self._lent)
        return any(place.is_symlink() or place.exists() for place in (*places, *lent))

    def own_environment(self, skill: Skill) -> Environment | None:
        """What it was built with, or else what is lent to skills."""
        return self._environments.get(skill.name) or next(iter(self._lent), None)

    def environment_for(self, skill: Skill) -> Environment | None:
        """Nothing is installed on the target, so a skill added there borrows the venv that suits it best."""
        needed, own = _needed(skill), self.own_environment(skill)
        useful = [each for each in (*self._lent, *self._environments.values()) if any(map(each.has, needed))]
        return max(useful, key=lambda each: (sum(map(each.has, needed)), each is own), default=own)

    def lacks(self, skill: Skill) -> Iterator[Problem]:
        """Each package and program that the skill declares, or is written for, and would not find."""
        rebuild = t("Put the skill under [skills] paths in bundle.toml and build again.")
        environment = self.environment_for(skill)
        for need in _needed(skill):
            if environment is None or not environment.has(need):
                yield Problem(
                    need.file,
                    need.line,
                    t("the image lacks the package `{text}`. {rebuild}", text=need.text, rebuild=rebuild),
                    fatal=True,
                )
        for script in skill.programs:
            if (command := interpreter_of(skill.folder / script)) and not self.has_command(command):
                yield Problem(
                    skill.folder / script,
                    1,
                    t("the image lacks `{command}`. {rebuild}", command=command, rebuild=rebuild),
                    fatal=True,
                )
        for command in skill.commands:
            if not self.has_command(command):
                yield lacking_program(skill.file, None, command)


def lacking_program(file: Path, line: int | None, command: str) -> Problem:
    message = t(
        "the image lacks the program `{command}`. Add its package to [system] packages and build.", command=command
    )
    return Problem(file, line, message, lacking=True)


def _needed(skill: Skill) -> list[Requirement]:
    """Without those that are for another platform."""
    marked = ((need, Specification(need.text).marker) for need in requirements_of(skill))
    return [need for need, marker in marked if marker is None or marker.evaluate()]
