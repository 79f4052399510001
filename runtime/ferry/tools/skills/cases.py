"""The cases in a skill's `evals/`: a message, its files, and what must come of it."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from ferry.i18n import t
from ferry.tools.skills.skill import Skill, SkillError
from ferry.tools.skills.yaml_files import Strict, read_yaml


class Expectations(Strict):
    """Patterns on calls are globs on full tool names. Those on the answer are text, in any letter case."""

    name: str | None = None
    message: str = Field(min_length=1)
    files: tuple[str, ...] = ()
    activates: bool = True
    expect_calls: tuple[str, ...] = ()
    forbid_calls: tuple[str, ...] = ()
    expect: tuple[str | tuple[str, ...], ...] = ()
    """Each must be in the answer; of an inner list, any one."""
    forbid: tuple[str, ...] = ()


class _File(Strict):
    cases: list[Expectations]


@dataclass(frozen=True)
class Case:
    name: str
    files: tuple[Path, ...]
    wanted: Expectations


def cases_of(skill: Skill) -> list[Case]:
    """Every case in `evals/*.yaml`.

    Raises:
        SkillError: A case is malformed, or names a file that is not there.
    """
    folder, cases = skill.folder / "evals", []
    for file in sorted(folder.glob("*.y*ml")):
        written, line_of = read_yaml(file, _File)
        for number, wanted in enumerate(written.cases):
            files = tuple(folder / name for name in wanted.files)
            for name, path in zip(wanted.files, files, strict=True):
                if not (path.is_file() and path.resolve().is_relative_to(skill.folder.resolve())):
                    raise SkillError(
                        file, line_of("cases", number, "files"), t("there is no file {name} in evals/.", name=name)
                    )
            cases.append(Case(wanted.name or " ".join(wanted.message.split())[:40], files, wanted))
    return cases
