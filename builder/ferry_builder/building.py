"""The connected side's work in order: lock, gather and assemble. Packing and rehearsing follow."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from ferry.errors import FerryError
from ferry_builder import trees
from ferry_builder.assembling import assemble
from ferry_builder.context import BuildContext, BuiltPart
from ferry_builder.debian.groups import LeftMirrorError
from ferry_builder.elf import warn_of_unloadable
from ferry_builder.lockfile import Lock, SectionKey, architectures_in, changes, read_lock, write_lock
from ferry_builder.locking import Locker, hosted
from ferry_builder.project import Project
from ferry_builder.python.wheels import wheels_of
from ferry_builder.runtime import RUNTIME
from ferry_builder.target import host_architecture

T = TypeVar("T")


@dataclass(frozen=True)
class BuiltImage:
    project: Project
    # Its lock is the one that the parts were made from.
    context: BuildContext
    parts: list[BuiltPart]


def lock_project(project: Project, context: BuildContext, *, upgrade: bool = False) -> list[str]:
    """Write the project's lock, and return what moved."""
    before = read_lock(project.lock_file, context.architecture)
    native = _native_lock(project, context)
    if upgrade:
        native = {key: section for key, section in native.items() if key.kind == "debian" or key.is_tool}
    after = _with_lock(project, context, {} if upgrade else before, native, lambda locked: locked.lock, frozen=False)
    write_lock(project.lock_file, after, context.architecture)
    for other in architectures_in(project.lock_file) if upgrade else ():
        if other != context.architecture:
            context.progress.notice(
                f"Notice: {other} keeps its pins. To move them: ferry lock --upgrade --arch {other}"
            )
    return changes(before, after)


def make_image(project: Project, context: BuildContext, *, frozen: bool = False, save: bool = True) -> BuiltImage:
    """With `frozen` the lock must already fit. Otherwise it is brought up to date, and with `save` written."""
    saved = read_lock(project.lock_file, context.architecture)

    def make(locked: BuildContext) -> BuiltImage:
        nonlocal saved
        if save and not frozen and locked.lock != saved:
            write_lock(project.lock_file, locked.lock, context.architecture)
            for line in changes(saved, locked.lock) if saved else []:
                context.progress.notice(f"bundle.lock: {line}")
            saved = locked.lock
        parts = assemble(project, locked)
        warn_of_unloadable(locked, parts)
        return BuiltImage(project, locked, parts)

    return _with_lock(project, context, saved, _native_lock(project, context), make, frozen=frozen)


def gather_wheels(image: BuiltImage) -> None:
    """Put the wheels of each venv in a folder under wheels/, for those who scan or archive them."""
    venvs = [(code.pypi_key, code.local) for code in image.project.code if code.pypi_key]
    users_own = {file.parent.resolve() for _, local in venvs for file in local.values()}
    for key, local in [(RUNTIME, {}), *venvs]:
        name = f"{key.owner}-{image.context.architecture}" if image.context.is_cross else key.owner
        wheels, folder = wheels_of(image.context, key, local), image.project.folder / "wheels" / name
        if folder.resolve() in users_own:
            continue
        with image.context.cache.held("wheels"):
            shutil.rmtree(folder, ignore_errors=True)
            for file, wheel in wheels.items():
                trees.share(wheel, folder / file)


def _native_lock(project: Project, context: BuildContext) -> Lock:
    return read_lock(project.lock_file, host_architecture()) if context.is_cross else {}


def _with_lock(
    project: Project,
    context: BuildContext,
    previous: Lock,
    native: Lock,
    work: Callable[[BuildContext], T],
    *,
    frozen: bool,
) -> T:
    """Debian drops a version soon after the next one, so only downloading shows that a group must be locked again."""
    relocked: set[SectionKey] = set()
    while True:
        locked = replace(context, lock={}, host_lock={})
        try:
            Locker(project, locked, previous, frozen=frozen, native=native).run()
            # A cached part asks for no download, but Debian's may be the last copy to be had.
            for pin in (pin for section in (*locked.lock.values(), *locked.host_lock.values()) for pin in section.pins):
                locked.downloads.path(pin)
            return work(locked)
        except LeftMirrorError as gone:
            stale = gone.key
            if stale in locked.host_lock and gone.pin in locked.host.pins(stale):
                native, stale = {key: section for key, section in native.items() if key != stale}, hosted(stale)
            if stale in relocked:
                raise FerryError(f"The Debian mirror lists a file that it does not have: {gone}") from None
            if frozen:
                raise FerryError(
                    f"{gone.pin.name} {gone.pin.version} has left the Debian mirror, and the cache has no copy. "
                    "Set `debian` under [mirrors] to a snapshot from the day of the lock, or build without --locked."
                ) from None
            context.progress.notice(
                f"Notice: {gone.pin.name} {gone.pin.version} has left the Debian mirror, so {stale} is locked again."
            )
            relocked.add(stale)
            previous = {key: section for key, section in (previous | locked.lock).items() if key != stale}
