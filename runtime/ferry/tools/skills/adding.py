"""Putting skills into the site's folder, where a running service finds them."""

import os
import shutil
import tempfile
from pathlib import Path

from ferry.errors import ConflictError, FerryError, LimitError
from ferry.settings.layout import Layout
from ferry.tools.skills.archives import MAX_BYTES, MAX_FILES
from ferry.tools.skills.checking import check_skills
from ferry.tools.skills.shelf import Shelf
from ferry.tools.skills.skill import Skill

_LEFT_OUT = shutil.ignore_patterns(".git", ".venv", ".DS_Store", "._*", "__MACOSX", "__pycache__")


def add_skills(path: Path, layout: Layout, replace: bool = False) -> list[Skill]:
    """Copy the skills at `path`, a folder or a ZIP, into the site's folder: all of them, or none.

    Raises:
        FerryError: One of them does not load, or the folder cannot be written.
        ConflictError: The site has a skill of that name, and `replace` is not set.
    """
    site = layout.site_skills
    try:
        site.mkdir(exist_ok=True)
        # Hidden from the service until it is whole, and on the same file system, so that a rename finishes it.
        with tempfile.TemporaryDirectory(dir=site, prefix=".adding-") as name:
            return _add(path, layout, Path(name), replace)
    except PermissionError as error:
        raise FerryError(f"{error.filename}: permission denied. Run this as root, or as the owner of {site}.") from None


def _add(path: Path, layout: Layout, scratch: Path, replace: bool) -> list[Skill]:
    site = layout.site_skills
    found = check_skills(path, scratch / "unpacked", layout)
    if found.refused:
        reasons = (str(problem.shown_in(scratch / "unpacked")) for problem in found.refused)
        raise FerryError("\n".join(["Nothing was added.", *reasons]))
    shelf = Shelf(site, scratch / "present")
    shelf.refresh()
    present = {skill.name: skill.folder for skill in shelf.found.skills}
    for skill in found.skills:
        old = present.get(skill.name, site / skill.name)
        if old.is_relative_to(scratch):
            raise ConflictError(f"A ZIP in {site} holds a skill named {skill.name}. Remove that ZIP first.")
        if old.exists() and not replace:
            raise ConflictError(f"The site has a skill {skill.name} already, in {old}. Use --replace to replace it.")
        _copy(skill.folder, scratch / "new" / skill.name, site.stat())
    added = []
    for skill in found.skills:
        target = site / skill.name
        for number, old in enumerate((present.get(skill.name, target), target)):
            if old.exists():
                old.rename(scratch / f"old-{number}-{skill.name}")
        (scratch / "new" / skill.name).rename(target)
        added += check_skills(target, scratch / "unpacked", layout).skills
    return added


def _copy(source: Path, target: Path, owner: os.stat_result) -> None:
    files = size = 0
    for parent, folders, names in os.walk(source):
        folders[:] = set(folders) - _LEFT_OUT(parent, folders)
        for path in (Path(parent, name) for name in (*folders, *names)):
            # Root runs this on other people's folders: a link must not carry a file of the host's to every user.
            if not (path.exists() and path.resolve().is_relative_to(source.resolve())):
                raise FerryError(f"{path} is a link that leads out of the skill. Put the file itself there.")
            files, size = files + 1, size + path.stat().st_size
            if files > MAX_FILES or size > MAX_BYTES:
                raise LimitError(f"{source} is past the limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB.")
    shutil.copytree(source, target, ignore=_LEFT_OUT, copy_function=shutil.copy)
    for path in (target, *target.rglob("*")):
        path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)
        if os.geteuid() == 0:
            os.chown(path, owner.st_uid, owner.st_gid)
