"""Comparing an installed release, file by file, with what was signed."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.release.format.manifest import MANIFEST, SIGNATURE, Manifest, Part, release_id
from ferry.release.format.parts import FILE_LIST, FileEntry, describe, walk
from ferry.release.format.signatures import TrustedKeys, signer_of
from ferry.release.host.installation import Installation
from ferry.release.host.launcher import release_script
from ferry.release.install.storing import load_manifest, stored_entries


@dataclass(frozen=True)
class Fault:
    path: Path
    what: str
    # The part to unpack afresh, if any.
    part: Part | None = None


def verify_installed(installation: Installation, release: str) -> list[Fault]:
    folder = installation.releases / release
    text = (folder / MANIFEST).read_bytes()
    try:
        signer = signer_of(text, (folder / SIGNATURE).read_bytes())
    except ValueError:
        return [Fault(folder / MANIFEST, t("does not match its signature"))]
    manifest = load_manifest(installation, release)
    if not TrustedKeys.load(installation.trust_file).knows(signer) or release_id(manifest, text) != release:
        return [Fault(folder / MANIFEST, t("is not the one that was installed"))]
    faults = faults_in_tree(installation, manifest, folder / "root")
    if (folder / "ferry").read_bytes() != release_script(folder / "root", manifest.interpreter).encode():
        faults.append(Fault(folder / "ferry", "changed"))
    return faults


def faults_in_tree(installation: Installation, manifest: Manifest, root: Path) -> list[Fault]:
    faults: list[Fault] = []
    expected: dict[str, tuple[FileEntry, Part]] = {}
    for part in manifest.distinct_parts():
        try:
            expected |= {entry.path: (entry, part) for entry in stored_entries(installation, part)}
        except (ValueError, FileNotFoundError):
            faults.append(Fault(installation.parts / part.id / FILE_LIST, "changed", part))
    if not faults and root.is_dir():
        faults += [Fault(root / path, "added") for path in walk(root) if path not in expected]
    with ThreadPoolExecutor(2) as threads:
        large = [each for each in expected.values() if each[0].size > 1 << 20]
        hashed = threads.map(partial(_compare, installation, root), large)
        small = [_compare(installation, root, each) for each in expected.values() if each[0].size <= 1 << 20]
        return faults + [fault for fault in (*small, *hashed) if fault]


def _compare(installation: Installation, root: Path, expected: tuple[FileEntry, Part]) -> Fault | None:
    entry, part = expected
    path = root / entry.path
    try:
        if describe(root, entry.path) != entry:
            return Fault(path, "changed", part)
        if entry.kind in ("file", "program"):
            found = path.stat()
            if found.st_mode & 0o6022:
                return Fault(path, t("has a wider mode"), part)
            # The next release links to the part's copy, so where the two have parted, both must be right.
            tree = installation.parts / part.id / "tree"
            if not os.path.samestat(found, (tree / entry.path).lstat()) and describe(tree, entry.path) != entry:
                return Fault(tree / entry.path, "changed", part)
    except (FileNotFoundError, NotADirectoryError):
        return Fault(path, "missing", part)
    except FerryError:
        return Fault(path, "changed", part)
    return None
