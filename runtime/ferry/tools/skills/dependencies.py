"""The Python packages that a skill's scripts declare."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Specification

from ferry.i18n import t
from ferry.tools.skills.loading import files_of
from ferry.tools.skills.programs import interpreter_of
from ferry.tools.skills.skill import Skill, SkillError
from ferry.tools.skills.text import read_text

_PEP_723 = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)*?)# ///[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Requirement:
    """One PEP 508 requirement, and where it is written."""

    text: str
    file: Path
    line: int


def dependencies_of(skill: Skill) -> list[str]:
    """The requirements to lock and install for a skill, sorted and each once."""
    return sorted({requirement.text for requirement in requirements_of(skill)})


def requirements_of(skill: Skill) -> list[Requirement]:
    """What `requirements.txt` files and the scripts' PEP 723 blocks ask for.

    Raises:
        SkillError: One of them is malformed.
    """
    found = []
    for path in files_of(skill.folder):
        file = skill.folder / path
        if path in ("requirements.txt", "scripts/requirements.txt"):
            found += listed_in(file)
        elif not path.startswith("evals/") and path not in skill.resources and interpreter_of(file) == "python3":
            found += inline_requirements(file)
    for requirement in found:
        try:
            Specification(requirement.text)
        except InvalidRequirement:
            message = t(
                "`{text}` is not a requirement. Write a name and versions, such as `pandas>=2`.", text=requirement.text
            )
            raise SkillError(requirement.file, requirement.line, message) from None
    return found


def listed_in(file: Path) -> list[Requirement]:
    """What a requirements file asks for, with the files that it includes."""
    return _listed(file, set())


def _listed(file: Path, seen: set[Path]) -> list[Requirement]:
    if file.resolve() in seen:
        return []
    seen.add(file.resolve())
    found = []
    for number, line in enumerate(read_text(file).split("\n"), 1):
        text = re.sub(r"(^|\s)#.*", "", line).strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", text):
            found += _listed(file.parent / included[1], seen)
        elif text.startswith(("-e", "--editable", ".", "/")):
            raise SkillError(file, number, t("a local project cannot be locked. Put its modules in scripts/ instead."))
        # Indexes and hashes are the bundle's business: [mirrors] and bundle.lock.
        elif text := re.sub(r"(^-|\s--).*|\\$", "", text).strip():
            found.append(Requirement(text, file, number))
    return found


def inline_requirements(file: Path) -> list[Requirement]:
    # A script may declare another encoding; the block itself is ASCII in practice.
    source = file.read_text(encoding="utf-8-sig", errors="replace")
    block = _PEP_723.search(source)
    if block is None:
        return []
    line = source.count("\n", 0, block.start()) + 1
    try:
        listed = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", [])
    except tomllib.TOMLDecodeError as error:
        raise SkillError(file, line, t("the `# /// script` block is not valid TOML: {error}.", error=error)) from None
    if not isinstance(listed, list) or not all(isinstance(text, str) for text in listed):
        raise SkillError(file, line, t("`dependencies` in the `# /// script` block must be a list of strings."))
    return [Requirement(text, file, line + block[0].partition(text)[0].count("\n")) for text in listed]
