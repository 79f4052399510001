"""From finished parts to the file that crosses the gap."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ferry.errors import FerryError, UsageError
from ferry.files import write_atomically
from ferry.release.format.archive import BASE, BASE_SIGNATURE, UpdateBase, open_release
from ferry.release.format.manifest import MANIFEST, SIGNATURE, Manifest, release_id
from ferry.release.format.parts import FileEntry, PartFile, read_entries
from ferry.settings.checks import CheckResult
from ferry_builder.pack_files import Member, part_members, stream, write_file
from ferry_builder.pack_installer import Installer, extract, find_interpreter, make_installer
from ferry_builder.rehearse import rehearse as run_rehearsal
from ferry_builder.signing import SigningKey, key_path, load_key
from ferry_builder.virtual_machine import VirtualMachine

_BUNDLE = "ferry/bundle.json"
_SMALLEST_VOLUME = 1_000_000


@dataclass(frozen=True)
class Packed:
    # The .run or .update file, or its volumes.
    files: list[Path]
    # The same without a volume's number.
    stem_path: Path
    manifest: Manifest
    sha256: str
    fingerprint: str
    # Where the signing key was put, if this build made it.
    new_key: Path | None
    checks: list[CheckResult]


def parse_size(text: str) -> int:
    """As in `split`: 700M and 700MiB count in 1024s, 700MB in 1000s. 4G is one byte short, as FAT32 needs."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMG])(I?B)?|B)?", text.strip().upper())
    if found is None:
        raise UsageError(f'--split takes a size such as 700M or 4G, not "{text}".')
    size = int(float(found[1]) * (1000 if found[3] == "B" else 1024) ** " KMG".index(found[2] or " "))
    if size < _SMALLEST_VOLUME:
        raise UsageError(f"--split {text} is too small. A volume holds at least 1MB.")
    return size - 1 if size == 1 << 32 else size


def read_base(path: Path) -> tuple[Manifest, str]:
    """The manifest and the name of the release in a .run, a .update or a .manifest.json file."""
    if path.suffix != ".json":
        with open_release(path) as file:
            return file.manifest, file.release
    try:
        text = path.read_bytes()
        manifest = Manifest.decode(text)
    except (OSError, ValueError):
        raise UsageError(f"{path} is not a manifest. Give --since the old .run file, or its .manifest.json.") from None
    # A copy that came back through Windows may have other line ends, which the release's name must not depend on.
    return manifest, release_id(manifest, text.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf"))


def pack(
    parts: Sequence[PartFile],
    images: Path,
    cache: Path,
    *,
    since: Path | None = None,
    split: int | None = None,
    rehearse: bool = True,
    architecture: str | None = None,
    machine: VirtualMachine | None = None,
) -> Packed:
    """Sign the parts, rehearse them, on `machine` if there is one, and only then put the file in `images`.

    Raises:
        FerryError: a check of the rehearsal failed, naming it and saying why.
    """
    path = key_path()
    key, is_new = load_key(path)
    own = os.uname().machine
    manifest, installer = describe_release(parts, cache, architecture or own)
    whole = images / f"{manifest.name}-{manifest.version}-{manifest.architecture}.run"
    final = whole.with_suffix(".update") if since else whole
    base = _base(manifest, *read_base(since)) if since else None
    images.mkdir(parents=True, exist_ok=True)
    for leftover in images.glob(".packing.*"):
        if not Path("/proc", leftover.suffix[1:]).exists():
            shutil.rmtree(leftover)
    scratch = images / f".packing.{os.getpid()}"
    scratch.mkdir()
    try:
        if rehearse or not base:
            content = stream(installer.header, run_members(manifest, installer, parts, key))
            written, sha256 = write_file(scratch / whole.name, content, None if base else split)
        try:
            checks = run_rehearsal(next(iter(written)), installer, manifest, scratch, machine) if rehearse else []
        except FerryError:
            # What an earlier build left under this name would pass for the result of this one.
            _remove(final)
            raise
        if base:
            content = stream(b"", update_members(manifest, base, parts, key))
            written, sha256 = write_file(scratch / final.name, content, split)
        _remove(final)
        files = [file.rename(images / file.name) for file in written]
    finally:
        shutil.rmtree(scratch)
    write_atomically(Path(f"{final}.sha256"), "".join(f"{digest}  {file.name}\n" for file, digest in written.items()))
    write_atomically(Path(f"{final}.manifest.json"), manifest.encode())
    # The Containerfile starts from nothing, and needs a shell to run the file with.
    shell = "busybox" if manifest.architecture == own else f"busybox-{manifest.architecture}"
    write_atomically(images / shell, installer.busybox.read_bytes(), 0o755)
    return Packed(files, final, manifest, sha256, key.fingerprint, path if is_new else None, checks)


def _remove(final: Path) -> None:
    """The manifest stays: a server may be running that release, and `--since` needs it."""
    for file in final.parent.iterdir():
        if re.fullmatch(rf"{re.escape(final.name)}(\.\d{{3}}|\.sha256)?", file.name):
            file.unlink()


def describe_release(parts: Sequence[PartFile], cache: Path, architecture: str) -> tuple[Manifest, Installer]:
    listed = [(built, read_entries(built)) for built in sorted(parts, key=lambda built: built.part.name)]
    entries = _merged(listed)
    interpreter = find_interpreter(entries)
    installer = make_installer(listed, interpreter, architecture, cache)
    settings = next(built for built, held in listed if any(entry.path == _BUNDLE for entry in held))
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        extract(settings, {_BUNDLE}, Path(scratch))
        bundle = json.loads(Path(scratch, _BUNDLE).read_bytes())
    manifest = Manifest(
        name=bundle["bundle"]["name"],
        version=bundle["bundle"]["version"],
        architecture=architecture,
        interpreter=interpreter,
        installer=installer.blobs,
        parts=tuple(built.part for built, _ in listed),
        weights=sum(entry.size for entry in entries if entry.path.startswith("ferry/models/")),
        skills=tuple(sorted(found[1] for e in entries if (found := re.fullmatch(r"ferry/skills/([^/]+)", e.path)))),
        bundle=bundle,
    )
    return manifest, installer


def _merged(listed: Sequence[tuple[PartFile, list[FileEntry]]]) -> list[FileEntry]:
    seen: dict[str, tuple[FileEntry, PartFile]] = {}
    for built, entries in listed:
        for entry in entries:
            earlier, holder = seen.setdefault(entry.path, (entry, built))
            if holder.part.id != built.part.id and not earlier.kind == entry.kind == "folder":
                raise FerryError(f"/{entry.path} is in two parts, {holder.part.name} and {built.part.name}.")
    return [entry for entry, _ in seen.values()]


def _base(new: Manifest, old: Manifest, release: str) -> UpdateBase:
    if (old.name, old.architecture) != (new.name, new.architecture):
        raise UsageError(
            f'--since names a release of "{old.name}" for {old.architecture}, '
            f'and this is "{new.name}" for {new.architecture}. Name an earlier build of this bundle.'
        )
    had, has = {part.id for part in old.parts}, {(part.name, part.id) for part in new.parts}
    return UpdateBase(
        release=release,
        version=old.version,
        bundle=old.bundle,
        skills=old.skills,
        replaced=tuple(part.name for part in old.parts if (part.name, part.id) not in has),
        carried=tuple(part.id for part in new.distinct_parts() if part.id not in had),
    )


def _signed(manifest: Manifest, key: SigningKey) -> list[Member]:
    return [(MANIFEST, manifest.encode()), (SIGNATURE, key.sign(manifest.encode()))]


def run_members(manifest: Manifest, installer: Installer, parts: Sequence[PartFile], key: SigningKey) -> list[Member]:
    by_part, (_, busybox, bootstrap) = {built.part: built for built in parts}, installer.blobs
    return [
        (busybox.name, (installer.busybox, busybox)),
        (bootstrap.name, (installer.bootstrap, bootstrap)),
        *_signed(manifest, key),
        *part_members(by_part[part] for part in manifest.distinct_parts()),
    ]


def update_members(manifest: Manifest, base: UpdateBase, parts: Sequence[PartFile], key: SigningKey) -> list[Member]:
    by_part = {built.part: built for built in parts}
    return [
        *_signed(manifest, key),
        (BASE, base.encode()),
        (BASE_SIGNATURE, key.sign(manifest.encode() + base.encode())),
        *part_members(by_part[part] for part in manifest.distinct_parts() if part.id in base.carried),
    ]
