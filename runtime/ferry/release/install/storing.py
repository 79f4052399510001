"""The parts and releases on the target's disk. Each appears by one rename, so a crash never leaves half of one."""

import errno
import fcntl
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from ferry.errors import FerryError, ForbiddenError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.release.format.archive import ReleaseFile
from ferry.release.format.manifest import MANIFEST, SIGNATURE, Manifest, Part
from ferry.release.format.parts import FILE_LIST, FileEntry, decode_listing, walk
from ferry.release.host.installation import Installation
from ferry.release.host.launcher import write_release_script

Say = Callable[[str], None]


@contextmanager
def exclusively(installation: Installation, say: Say) -> Iterator[None]:
    """Be the only one who changes the releases, with nothing left over from one who was killed."""
    if not os.access(installation.home, os.W_OK):
        raise ForbiddenError(t("This account cannot change {home}. Use sudo.", home=installation.home))
    folder = os.open(installation.home, os.O_RDONLY | os.O_DIRECTORY)
    umask = os.umask(0o022)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(t("Another install, upgrade or rollback is under way here. Waiting for it to end."))
            fcntl.flock(folder, fcntl.LOCK_EX)
        _sweep(installation)
        try:
            yield
        finally:
            _sweep(installation)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise FerryError(
            t(
                "The disk that holds {filename} is full. Nothing is lost. Free some space and run the same command "
                "again.",
                filename=error.filename or installation.home,
            )
        ) from None
    finally:
        os.umask(umask)
        os.close(folder)


def _sweep(installation: Installation) -> None:
    shutil.rmtree(installation.home / ".staging", ignore_errors=True)
    layout = installation.layout
    written = [installation.launcher, installation.trust_file, installation.pending_file]
    written += [layout.site_file, layout.secrets_file]
    written += [installation.releases / "current" / name for name in (MANIFEST, SIGNATURE, "ferry")]
    for path in written:
        # What `write_atomically` leaves when it is killed.
        for scratch in path.parent.glob(f".{path.name}.{'[a-z0-9_]' * 8}"):
            scratch.unlink()
    for scratch in installation.home.glob(".unpack.*"):
        # The shell header names its scratch folder after its own process.
        if not Path("/proc", scratch.suffix[1:]).exists():
            shutil.rmtree(scratch, ignore_errors=True)


def _staging(installation: Installation) -> Path:
    (installation.home / ".staging").mkdir(exist_ok=True)
    return installation.home / ".staging" / uuid.uuid4().hex


def _discard(installation: Installation, folder: Path) -> None:
    if folder.exists():
        folder.rename(_staging(installation))


def load_manifest(installation: Installation, release: str) -> Manifest:
    path = installation.releases / release / MANIFEST
    try:
        return Manifest.decode(path.read_bytes())
    except ValueError:
        raise FerryError(
            t("{path} is damaged. Run `sh FILE.run install` with that release's file.", path=path)
        ) from None


def missing_parts(installation: Installation, manifest: Manifest) -> list[Part]:
    return [part for part in manifest.distinct_parts() if not (installation.parts / part.id).exists()]


def store(installation: Installation, file: ReleaseFile, spoiled: Iterable[Part] = (), relink: bool = False) -> None:
    """Check every byte of `file`, and put its release beside the others. `spoiled` parts are unpacked afresh."""
    wanted = {part.id: part for part in (*missing_parts(installation, file.manifest), *spoiled)}
    if absent := [part.name for part in wanted.values() if part not in file.parts]:
        raise FerryError(
            t(
                "{path} lacks {absent}, and so does this host. Bring the whole .run file.",
                path=file.path,
                absent=", ".join(absent),
            )
        )
    staged = {key: _staging(installation) for key in wanted}

    def take(part: Part) -> None:
        if part.id in staged:
            (staged[part.id] / FILE_LIST).write_bytes(file.unpack(part, staged[part.id] / "tree"))
        else:
            file.check(part)

    for blob in file.installer:
        file.check(blob)
    # Hashing, decompressing and writing all let other threads run.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4)) as threads:
        list(threads.map(take, sorted(file.parts, key=lambda part: -part.unpacked)))

    # A first install has nothing to lose, and running it again repairs it.
    if installation.current():
        _flush(staged.values())
    installation.parts.mkdir(exist_ok=True)
    for key, folder in staged.items():
        _discard(installation, installation.parts / key)
        folder.rename(installation.parts / key)
    if staged or relink or file.release != installation.current():
        _assemble(installation, file)
    else:
        _write_documents(installation.releases / file.release, installation.releases / file.release, file)


def _write_documents(folder: Path, final: Path, file: ReleaseFile) -> None:
    write_atomically(folder / MANIFEST, file.text)
    write_atomically(folder / SIGNATURE, file.signature)
    write_release_script(folder, final / "root", file.manifest.interpreter)


def _assemble(installation: Installation, file: ReleaseFile) -> None:
    folder, final = _staging(installation), installation.releases / file.release
    (folder / "root").mkdir(parents=True)
    _link_tree(installation, file.manifest, folder / "root")
    _write_documents(folder, final, file)
    if previous := installation.previous(file.release):
        (folder / "previous").symlink_to(f"../{previous}")
    installation.releases.mkdir(exist_ok=True)
    _discard(installation, final)
    folder.rename(final)


def stored_entries(installation: Installation, part: Part) -> list[FileEntry]:
    """Raises: ValueError if the list is not the signed one, OSError if it is gone."""
    return decode_listing((installation.parts / part.id / FILE_LIST).read_bytes(), part)


def _link_tree(installation: Installation, manifest: Manifest, root: Path) -> None:
    made: set[str] = set()
    for part in manifest.distinct_parts():
        tree = f"{installation.parts}/{part.id}/tree"
        try:
            for entry in stored_entries(installation, part):
                target = f"{root}/{entry.path}"
                if entry.kind == "link":
                    Path(target).symlink_to(entry.content)
                elif entry.kind != "folder":
                    os.link(f"{tree}/{entry.path}", target)
                elif entry.path not in made:
                    # This fails where another part put a link, so nothing is ever written through one.
                    Path(target).mkdir()
                    made.add(entry.path)
        except (ValueError, FileNotFoundError) as error:
            raise FerryError(
                t(
                    "The installed part {part} is damaged: {error}. Run `sh FILE.run install` with the installed "
                    "release's file to repair it.",
                    part=part.name,
                    error=error,
                )
            ) from None


def _flush(folders: Iterable[Path]) -> None:
    """Wait for the disk, so that a power cut cannot leave `current` naming files that were never written."""

    def flush(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    paths = (folder / path for folder in folders for path in walk(folder))
    # Many at once share each commit of the file system's journal.
    with ThreadPoolExecutor(32) as threads:
        list(threads.map(flush, (path for path in paths if not path.is_symlink())))


def replace_symlink(link: Path, target: str) -> None:
    scratch = link.with_name(f".{link.name}")
    scratch.unlink(missing_ok=True)
    scratch.symlink_to(target)
    scratch.replace(link)


def history(installation: Installation) -> list[str]:
    """The current release, then the one that it replaced, and so on."""
    releases: list[str] = []
    release = installation.current()
    while release and release not in releases:
        releases.append(release)
        release = installation.previous(release)
    return releases


def prune(installation: Installation, keep: list[str]) -> None:
    """Remove every other release, and each part that those in `keep` do not use."""
    for folder in list(installation.releases.iterdir()):
        if not folder.is_symlink() and folder.name not in keep:
            _discard(installation, folder)
    # A release in a later format, left by a rollback, cannot say which parts it needs.
    with suppress(FerryError):
        used = {part.id for release in keep for part in load_manifest(installation, release).parts}
        for folder in list(installation.parts.iterdir()):
            if folder.name not in used:
                _discard(installation, folder)
