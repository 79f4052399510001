"""Putting skills into the site's folder, where a running service finds them."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from ferry.errors import ConflictError, FerryError, LimitError
from ferry.i18n import joined, sentences, t
from ferry.settings.layout import Layout
from ferry.tools.skills.archives import MAX_BYTES, MAX_FILES
from ferry.tools.skills.checking import check_skills
from ferry.tools.skills.removing import changing, exchange, folder_of
from ferry.tools.skills.skill import Skill

_LEFT_OUT = shutil.ignore_patterns(".git", ".venv", ".DS_Store", "._*", "__MACOSX", "__pycache__")


class SkillExistsError(ConflictError):
    def __init__(self, names: list[str]) -> None:
        self.fact = t("The site has a skill {names} already.", names=", ".join(names))
        super().__init__(sentences(self.fact, t("Use --replace to replace it.")))


def add_skills(path: Path, layout: Layout, replace: bool = False, in_service: Collection[str] = ()) -> list[Skill]:
    """Copy the skills at `path`, a folder or a ZIP, into the site's folder: all of them, or none.

    Raises:
        FerryError: One of them does not load, or the folder cannot be written.
        SkillExistsError: The site's folder or `in_service` has that name, and `replace` is not set.
    """
    with changing(layout.site_skills) as scratch:
        return _add(path, layout, scratch, replace, in_service)


def _add(path: Path, layout: Layout, scratch: Path, replace: bool, in_service: Collection[str]) -> list[Skill]:
    site = layout.site_skills
    found = check_skills(path, scratch / "unpacked", layout)
    if found.refused:
        reasons = (str(problem.shown_in(scratch / "unpacked")) for problem in found.refused)
        raise FerryError(joined("\n", [t("Nothing was added."), *reasons]))
    present = {skill.name: folder_of(skill.name, site, scratch) for skill in found.skills}
    if not replace and (taken := [name for name, folder in present.items() if folder or name in in_service]):
        raise SkillExistsError(taken)
    for skill in found.skills:
        _copy(skill.folder, scratch / "new" / skill.name, site.stat())
    added = []
    for skill in found.skills:
        exchange(skill.name, site, scratch, leaving=present[skill.name], coming=scratch / "new" / skill.name)
        added += check_skills(site / skill.name, scratch / "unpacked", layout).skills
    return added


def _copy(source: Path, target: Path, owner: os.stat_result) -> None:
    files = size = 0
    for parent, folders, names in os.walk(source):
        folders[:] = set(folders) - _LEFT_OUT(parent, folders)
        for path in (Path(parent, name) for name in (*folders, *names)):
            # Root runs this on other people's folders: a link must not carry a file of the host's to every user.
            if not (path.exists() and path.resolve().is_relative_to(source.resolve())):
                raise FerryError(
                    t("{path} is a link that leads out of the skill. Put the file itself there.", path=path)
                )
            files, size = files + 1, size + path.stat().st_size
            if files > MAX_FILES or size > MAX_BYTES:
                raise LimitError(
                    t(
                        "{source} is past the limit of {max_files:,} files or {max_bytes} MiB.",
                        source=source,
                        max_files=MAX_FILES,
                        max_bytes=MAX_BYTES >> 20,
                    )
                )
    shutil.copytree(source, target, ignore=_LEFT_OUT, copy_function=shutil.copy)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)
        if os.geteuid() == 0:
            os.chown(path, owner.st_uid, owner.st_gid)
