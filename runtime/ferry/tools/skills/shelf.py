"""A folder of skills that may change while the service runs."""

import os
import time
from pathlib import Path

from ferry.tools.skills.finding import Found, collect, load_source, sources_under
from ferry.tools.skills.loading import is_litter
from ferry.tools.skills.skill import Problem, Skill

# Looking at this many skills takes a few milliseconds. Past it, edits inside a skill are looked for once a second.
_ALWAYS_LOOK = 50

Stamp = tuple[tuple[str, int, int], ...]


class Shelf:
    def __init__(self, folder: Path, unpack_to: Path) -> None:
        self.found = Found()
        self._folder, self._unpack_to = folder, unpack_to
        self._loaded: dict[Path | Problem, tuple[Stamp, list[Skill | Problem]]] = {}
        self._looked = 0.0
        self._listing: Stamp = ()

    def refresh(self) -> bool:
        """Load again whatever has changed on disk, and say whether anything had."""
        listing = _stamp_of([str(self._folder)])
        if len(self._loaded) > _ALWAYS_LOOK and listing == self._listing and time.monotonic() < self._looked + 1:
            return False
        loaded = {}
        for source in sources_under(self._folder, of_many=True) if listing else ():
            stamp, before = _stamp(source), self._loaded.get(source)
            loaded[source] = before if before and before[0] == stamp else (stamp, load_source(source, self._unpack_to))
        changed = loaded != self._loaded
        if changed:
            self.found = collect(result for _, results in loaded.values() for result in results)
        self._loaded, self._listing, self._looked = loaded, listing, time.monotonic()
        return changed


def _stamp(source: Path | Problem) -> Stamp:
    if isinstance(source, Problem):
        return ()
    if source.name.lower() != "skill.md":
        return _stamp_of([str(source)])
    paths: list[str] = []
    for parent, folders, names in os.walk(source.parent):
        folders[:] = [name for name in folders if not is_litter(name)]
        paths += (f"{parent}/{name}" for name in names)
    return _stamp_of(paths)


def _stamp_of(paths: list[str]) -> Stamp:
    stamps = []
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116 - this runs at every step, and Path costs more than the call
        except OSError:
            continue
        # Unlike the time of modification, this one is not kept by `cp -p`, and moves with `chmod`.
        stamps.append((path, status.st_ctime_ns, status.st_size))
    return tuple(stamps)
