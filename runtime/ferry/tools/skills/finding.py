"""Finding the skills under a list of paths."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ferry.i18n import t
from ferry.tools.skills.archives import SUFFIXES, unpack
from ferry.tools.skills.loading import is_litter, load_skill, skill_file
from ferry.tools.skills.skill import Problem, Skill, SkillError

MAX_DEPTH = 5


@dataclass
class Found:
    skills: list[Skill] = field(default_factory=list)
    refused: list[Problem] = field(default_factory=list)


def find_skills(paths: Iterable[Path], unpack_to: Path) -> Found:
    """Load folders of skills, single skills and ZIPs. A skill that is refused does not stop the rest.

    ZIPs are unpacked under `unpack_to`, once for each content.
    """
    sources = (source for path in paths for source in sources_under(path))
    return collect(result for source in sources for result in load_source(source, unpack_to))


def collect(results: Iterable[Skill | Problem]) -> Found:
    """Part the loaded from the refused. Of two skills with one name, the first is kept."""
    found = Found()
    names: dict[str, Skill] = {}
    for result in results:
        if isinstance(result, Problem):
            found.refused.append(result)
        elif (first := names.setdefault(result.name, result)) is result:
            found.skills.append(result)
        elif first.file != result.file:
            message = t(
                "the name `{result}` is taken by {file}. Rename one of them.", result=result.name, file=first.file
            )
            found.refused.append(Problem(result.file, None, message, fatal=True))
    return found


def sources_under(path: Path, depth: int = 0, *, of_many: bool = False) -> Iterator[Path | Problem]:
    """Each SKILL.md and each ZIP at or under a path. A folder `of_many` skills is never taken for one."""
    try:
        if not path.is_dir():
            if not path.exists():
                yield Problem(path, None, t("does not exist."), fatal=True)
            elif path.is_file() and (path.suffix.lower() in SUFFIXES or path.name.lower() == "skill.md"):
                yield path
            else:
                yield Problem(
                    path, None, t("is not a skill. Give a folder that holds a SKILL.md, or a ZIP of one."), fatal=True
                )
        elif (file := skill_file(path)) and not of_many:
            yield file
        elif depth < MAX_DEPTH:
            if file:
                yield Problem(file, None, t("is not in a folder of its own. Move it into one."), fatal=True)
            for child in sorted(path.iterdir()):
                if not is_litter(child.name) and (child.is_dir() or child.suffix.lower() in SUFFIXES):
                    yield from sources_under(child, depth + 1)
    except OSError as error:
        yield Problem(path, None, t("cannot be read: {strerror}.", strerror=error.strerror), fatal=True)


def load_source(source: Path | Problem, unpack_to: Path) -> list[Skill | Problem]:
    """The skills of one SKILL.md or ZIP, each loaded or refused."""
    if isinstance(source, Problem):
        return [source]
    try:
        if source.suffix.lower() not in SUFFIXES:
            return [load_skill(source.absolute())]
        inside = sources_under(_unpacked(source, unpack_to))
        # A ZIP in a ZIP stays closed, or the limit on size would not hold.
        files = [file for file in inside if isinstance(file, Path) and file.suffix.lower() not in SUFFIXES]
        results = [result for file in files for result in load_source(file, unpack_to)]
        return results or [Problem(source, None, t("holds no SKILL.md. Zip the skill's folder."), fatal=True)]
    except SkillError as error:
        return [error.problem]
    except OSError as error:
        return [
            Problem(
                Path(error.filename or source),
                None,
                t("cannot be read: {strerror}.", strerror=error.strerror),
                fatal=True,
            )
        ]


def _unpacked(archive: Path, unpack_to: Path) -> Path:
    with archive.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(os.fsencode(archive.name))
    # The archive's name stays in the path, so that a problem's file says where it came from.
    folder = unpack_to / f"{digest.hexdigest()[:12]}-{archive.name}"
    if not folder.exists():
        unpack_to.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=unpack_to, prefix=".") as scratch:
            unpack(archive, Path(scratch, "all", archive.stem.lstrip(".") or "skill"))
            shutil.move(Path(scratch, "all"), folder)
    return folder
