"""Taking a skill out of the site's folder, and putting back the one that was last removed or replaced."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    # One that does not load is known only by its folder's name.
    others = {skill.folder for skill in shelf.found.skills}
    named = (each for each in site.glob("[!.]*") if each.name == name)
    return folder or next((each for each in named if not any(other.is_relative_to(each) for other in others)), None)


def exchange(name: str, site: Path, scratch: Path, *, leaving: Path | None, coming: Path | None) -> None:
    """`leaving` becomes the skill's previous version, and `coming` takes its name. A failure changes nothing."""
    previous, waiting = site / _PREVIOUS / name, Path(tempfile.mkdtemp(dir=scratch))
    moves = [(coming, waiting / "coming")] if coming else []
    if leaving:
        if not leaving.parent.resolve().is_relative_to(site.resolve()):
            raise ConflictError(
                t("{folder} lies behind a link, outside the site's folder. Change it there.", folder=leaving)
            )
        if not previous.parent.exists():
            previous.parent.mkdir()
            shutil.chown(previous.parent, site.stat().st_uid, site.stat().st_gid)
        if previous != coming and os.path.lexists(previous):
            moves.append((previous, waiting / "dropped"))
        moves.append((leaving, previous))
    if coming:
        if leaving != site / name and os.path.lexists(site / name):
            raise ConflictError(t("{folder} is in the way. Move it first.", folder=site / name))
        moves.append((waiting / "coming", site / name))
    with ExitStack() as undoing:
        for source, target in moves:
            source.rename(target)
            undoing.callback(target.rename, source)
        undoing.pop_all()


def restorable(layout: Layout) -> list[str]:
    return sorted(each.name for each in layout.site_skills.glob(f"{_PREVIOUS}/*"))


def remove_skill(name: str, layout: Layout) -> None:
    site = layout.site_skills
    with changing(site) as scratch:
        if folder := folder_of(name, site, scratch):
            exchange(name, site, scratch, leaving=folder, coming=None)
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
        exchange(name, site, scratch, leaving=folder_of(name, site, scratch), coming=site / _PREVIOUS / name)
