"""Walking and removing folders that a sandbox has written in, where any name, mode, depth or link may turn up."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from ferry.i18n import t
from ferry.process import run

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# A walk holds a descriptor for each level.
DEEPEST = 100

Open = Callable[[str, int, int], int]


class Found(NamedTuple):
    path: str  # From the root of the walk.
    parent: int  # A descriptor, good until the walk leaves that folder.
    name: str
    info: os.stat_result


def open_in(name: str, flags: int, parent: int) -> int:
    return os.open(name, flags, dir_fd=parent)


def open_under(root: Path, path: str) -> int:
    """A descriptor of the regular file at `path`, reached through no link and no hidden name."""
    *folders, name = steps = path.split("/")
    if any(not step or step.startswith(".") for step in steps):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    with ExitStack() as opened:
        opened.callback(os.close, parent := os.open(root, os.O_RDONLY | os.O_DIRECTORY))
        for folder in folders:
            opened.callback(os.close, parent := open_in(folder, FOLDER, parent))
        # Without O_NONBLOCK a named pipe would hold its reader for ever.
        file = open_in(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, parent)
    if not stat.S_ISREG(os.fstat(file).st_mode):
        os.close(file)
        raise FileNotFoundError(errno.ENOENT, t("It is not a file"))
    return file


def walk(folder: int, skipped: Callable[[str, str], None], opener: Open = open_in, under: str = "") -> Iterator[Found]:
    """All that is in an open folder, at any depth. No link is followed. `skipped` is told a path and the reason."""
    for name in sorted(os.listdir(folder)):
        path = under + name
        try:
            info = os.stat(name, dir_fd=folder, follow_symlinks=False)
            is_folder = stat.S_ISDIR(info.st_mode)
            if is_folder and path.count("/") >= DEEPEST:
                skipped(path, t("more than {deepest} folders deep", deepest=DEEPEST))
                continue
            inner = opener(name, FOLDER, folder) if is_folder else None
        except FileNotFoundError:
            continue
        except OSError as error:
            skipped(path, error.strerror or str(error))
            continue
        try:
            yield Found(path, folder, name, info)
            if inner is not None:
                yield from walk(inner, skipped, opener, f"{path}/")
        finally:
            if inner is not None:
                os.close(inner)


def remove_folder(folder: Path) -> None:
    """Raises: FerryError if anything is left of it."""
    if not os.path.lexists(folder):
        return
    # Unlike shutil.rmtree, coreutils goes to any depth.
    if not folder.is_symlink():
        run(["chmod", "-R", "u+rwX", "--", folder], check=False)
    run(["rm", "-rf", "--", folder], hint=t("Delete {folder} as root.", folder=folder))
