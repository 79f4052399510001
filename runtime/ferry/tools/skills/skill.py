"""A loaded skill, and the problems that loading can find."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ferry.errors import FerryError
from ferry.tools.matching import Entry


@dataclass(frozen=True)
class Problem:
    """Something wrong at one place in a skill."""

    file: Path
    line: int | None
    message: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


class SkillError(FerryError):
    """A skill cannot be loaded."""

    def __init__(self, file: Path, line: int | None, message: str) -> None:
        self.problem = Problem(file, line, message)
        super().__init__(str(self.problem))


@dataclass(frozen=True)
class ScriptTool:
    """A script that `tools.yaml` declares as a typed tool."""

    name: str
    description: str
    script: str
    parameters: dict[str, Any]
    direct: bool
    repeatable: bool


@dataclass(frozen=True)
class Skill:
    """A folder of instructions, with the scripts and files that come with them."""

    name: str
    description: str
    body: str
    """SKILL.md after its front matter, whole."""
    file: Path
    version: str | None = None
    triggers: tuple[str, ...] = ()
    allowed_tools: tuple[str, ...] = ()
    """Globs on full tool names: what to offer while the skill is active. They grant nothing."""
    commands: tuple[str, ...] = ()
    """Programs that the skill says it needs."""
    script_tools: tuple[ScriptTool, ...] = ()
    scripts: tuple[str, ...] = ()
    """Programs that have no typed tool, relative to the folder."""
    resources: tuple[str, ...] = ()
    """The other files that the instructions may refer to, relative to the folder."""
    problems: tuple[Problem, ...] = ()
    tool_names: tuple[str, ...] = ()
    """The full names of the skill's own tools, once it is in service."""

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self.problems]

    @property
    def entry(self) -> Entry:
        """What a message is matched against."""
        return Entry(self.name, (f"{self.name}: {self.description}", *self.triggers))
