"""A loaded skill, and the problems that loading can find."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ferry.errors import FerryError, NotFoundError
from ferry.i18n import changed, t
from ferry.matching import Candidate

_MORE_OF_A_NAME = re.compile(r"[a-z0-9_/-]|\.[a-z0-9]")


@dataclass(frozen=True)
class Problem:
    """Something wrong at one place in a skill."""

    file: Path
    line: int | None
    message: str
    fatal: bool = False
    """The skill, or one of its scripts, cannot work until this is mended."""
    lacking: bool = False
    """The image lacks something that a script may need, though perhaps not on every run."""

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        # A file's name need not be text, but JSON must.
        return changed(f"{place}: " + self.message, lambda text: text.encode(errors="replace").decode())

    def shown_in(self, unpacked: Path) -> "Problem":
        """With a file under the scratch folder `unpacked` named as NAME.zip/PATH."""
        if not self.file.is_relative_to(unpacked):
            return self
        archive, _, *inside = self.file.relative_to(unpacked).parts
        return replace(self, file=Path(archive.partition("-")[2], *inside))


class SkillError(FerryError):
    """A skill cannot be loaded."""

    def __init__(self, file: Path, line: int | None, message: str) -> None:
        self.problem = Problem(file, line, message, fatal=True)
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
    titles: Mapping[str, str] = field(default_factory=dict)
    """For people, by language."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """For people, by language. The model reads `description`."""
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
    outside: bool = False
    """It came from a server that is not trusted, so its text is outside content."""

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def programs(self) -> list[str]:
        """Every script that the model can run, typed or not."""
        return sorted({*self.scripts, *(tool.script for tool in self.script_tools)})

    @property
    def mount(self) -> str:
        """Where the folder is seen in a sandbox."""
        return f"/skills/{self.name}"

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self.problems]

    @property
    def candidate(self) -> Candidate:
        """What a message is matched against."""
        others = [text for text in self.descriptions.values() if text not in self.description]
        return Candidate(self.name, (f"{self.name}: {self.description}", *others, *self.triggers))

    def own_path(self, given: str, choices: Sequence[str]) -> str:
        """Which of `choices` a model means, with or without the way to the skill's folder before it."""
        path = given.removeprefix(f"{self.mount}/").removeprefix("./")
        if path not in choices:
            nearest = ", ".join(difflib.get_close_matches(path[:200], choices, n=5, cutoff=0))
            raise NotFoundError(
                t(
                    "The {name} skill has no {given!r}. The nearest are: {nearest}.",
                    name=self.name,
                    given=given[:200],
                    nearest=nearest,
                )
            )
        return path


def named_in(message: str, skills: Iterable[Skill]) -> Skill | None:
    """The skill that a message names by starting with `/name`. Chinese may follow with no space between."""
    start = message.lstrip()[:300].casefold().replace("／", "/", 1)
    candidates = [skill for skill in skills if start.startswith(f"/{skill.name.casefold()}")]
    named = [skill for skill in candidates if not _MORE_OF_A_NAME.match(start, len(skill.name.casefold()) + 1)]
    return max(named, key=lambda skill: len(skill.name), default=None)
