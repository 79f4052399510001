"""Taking a skill out of the site's folder, and putting back the one that was last removed or replaced."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ferry.errors import ConflictError, FerryError, NotFoundError
from ferry.i18n import t
from ferry.settings.layout import Layout
from ferry.tools.skills.shelf import Shelf

# Hidden, so the service loads nothing from it.
_PREVIOUS = ".previous"


@contextmanager
def changing(site: Path) -> Iterator[Path]:
    """Gives a scratch folder that the service does not see, from which a rename reaches the site's."""
    try:
        site.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=site, prefix=".changing-") as name:
            yield Path(name)
    except PermissionError as error:
        raise FerryError(
            t("{file}: permission denied. Run this as root, or as the owner of {site}.", file=error.filename, site=site)
        ) from None


def folder_of(name: str, site: Path, scratch: Path) -> Path | None:
    """Where the site has this skill. Raises: ConflictError if that is in a ZIP, which may hold others."""
    shelf = Shelf(site, scratch / "present")
    shelf.refresh()
    folder = next((skill.folder for skill in shelf.found.skills if skill.name == name), None)
    if folder and folder.is_relative_to(scratch):
        raise ConflictError(
            t("A ZIP in {site} holds a skill named {name}. Remove that ZIP first.", site=site, name=name)
        )
    return folder


def set_aside(folder: Path, name: str, site: Path, scratch: Path) -> None:
    """Keep it as the skill's previous version, in place of any other."""
    previous = site / _PREVIOUS
    if not previous.exists():
        previous.mkdir()
        shutil.chown(previous, site.stat().st_uid, site.stat().st_gid)
    if (previous / name).exists():
        (previous / name).rename(tempfile.mkdtemp(dir=scratch))
    folder.rename(previous / name)


def restorable(layout: Layout) -> list[str]:
    return sorted(each.name for each in layout.site_skills.glob(f"{_PREVIOUS}/*"))


def remove_skill(name: str, layout: Layout) -> None:
    site = layout.site_skills
    with changing(site) as scratch:
        if folder := folder_of(name, site, scratch):
            set_aside(folder, name, site, scratch)
        elif name in (each.name for each in layout.content.glob("skills/*")):
            raise ConflictError(
                t(
                    "{name} came with the bundle. To switch it off, set enabled = false under [skills.settings.{name}] "
                    "in site.toml.",
                    name=name,
                )
            )
        else:
            raise NotFoundError(t("The site has added no skill {name!r}.", name=name[:200]))


def restore_skill(name: str, layout: Layout) -> None:
    """What the site has under that name now becomes the previous version, so a second restore undoes the first."""
    site = layout.site_skills
    if name not in restorable(layout):
        raise NotFoundError(t("No earlier version of a skill {name!r} is kept.", name=name[:200]))
    with changing(site) as scratch:
        present = folder_of(name, site, scratch) or site / name
        if present != site / name and (site / name).exists():
            raise ConflictError(t("{folder} is in the way. Move it first.", folder=site / name))
        # Not into the scratch folder, which a failure would delete.
        wanted = (site / _PREVIOUS / name).rename(site / f".restoring-{scratch.name}")
        if present.exists():
            set_aside(present, name, site, scratch)
        wanted.rename(site / name)
