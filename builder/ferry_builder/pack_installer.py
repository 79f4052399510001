"""The start of a .run file: the shell header, busybox, and as much of the image as checking and installing need."""

import fnmatch
import gzip
import hashlib
import re
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from ferry.errors import FerryError
from ferry.release.format.archive import BLOCK, HEADER_SIZE, padding
from ferry.release.format.manifest import BUBBLEWRAP, Blob, Interpreter
from ferry.release.format.parts import FileEntry, PartFile, describe, tar_header, unpack_part, walk
from ferry_builder.cache import Cache

BUSYBOX = "usr/bin/busybox"
_LIBRARIES = (
    *("ld-linux*", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"),
    *("libgcc_s.so.*", "libz.so.*", "libzstd.so.*", "libexpat.so.*", "libffi.so.*", "libcrypto.so.*"),
    *("libcap.so.*", "libselinux.so.*", "libpcre2-8.so.*"),
)
_PACKAGES = (
    *("ferry/__*", "ferry/errors.py", "ferry/files.py", "ferry/process.py"),
    *("ferry/i18n/*", "ferry/release/*", "ferry/settings/*"),
    *("pydantic/*", "pydantic_core/*", "annotated_types/*", "typing_inspection/*", "typing_extensions.py"),
    *("__pycache__/typing_extensions.*", "dotenv/*", "zstandard/*", "cryptography/*", "_cffi_backend.*"),
)
_UNUSED = (
    *("*/pydantic/v1/*", "*/zstandard/_cffi*", "*/zstandard/*backend_cffi*", "*.pyi", "*/lib-dynload/_test*"),
    *("*/config-3*", "*/pydoc*", "*/_pyrepl/*", "*/unittest/*", "*/xml*", "*/test/*"),
    *("*/multiprocessing/*", "*/turtle*", "*/doctest*", "*/zoneinfo/right/*", "*/zoneinfo/posix/*"),
)


@dataclass(frozen=True)
class Installer:
    header: bytes
    busybox: Path
    bootstrap: Path
    blobs: tuple[Blob, Blob, Blob]


def find_interpreter(entries: Sequence[FileEntry]) -> Interpreter:
    def one(pattern: str) -> str:
        found = next((entry.path for entry in entries if re.fullmatch(pattern, entry.path)), None)
        if found is None:
            raise FerryError(f"The image has nothing like /{pattern}, so it could not install itself.")
        return found

    loader = one(r"usr/lib/[^/]+-linux-gnu[^/]*/ld-linux[^/]*\.so\.\d+")
    return Interpreter(
        loader=loader,
        libraries=loader.rpartition("/")[0],
        python=one(r"usr/bin/python3\.\d+"),
        packages=one(r"ferry/runtime/lib/python3\.\d+/site-packages"),
    )


def make_installer(
    listed: Sequence[tuple[PartFile, list[FileEntry]]], interpreter: Interpreter, architecture: str, cache: Path
) -> Installer:
    patterns = [
        *(BUSYBOX, BUBBLEWRAP, interpreter.python, "usr/share/zoneinfo/*"),
        f"usr/lib/{Path(interpreter.python).name}/*",
        *(f"{interpreter.libraries}/{name}" for name in _LIBRARIES),
        *(f"{interpreter.packages}/{name}" for name in _PACKAGES),
    ]
    used, unused = (re.compile("|".join(map(fnmatch.translate, each))) for each in (patterns, _UNUSED))
    chosen = {
        built: {each for each in entries if each.kind != "folder" and used.match(each.path)}
        - {each for each in entries if unused.match(each.path)}
        for built, entries in listed
    }
    key = hashlib.sha256(repr(sorted(set().union(*chosen.values()))).encode()).hexdigest()
    folder = Cache(cache).used(cache / "installers" / key)
    if not folder.exists():
        _build(chosen, folder)
    busybox, bootstrap = folder / "busybox", folder / "bootstrap.tar.gz"
    tools = _blob(busybox.name, busybox.read_bytes()), _blob(bootstrap.name, bootstrap.read_bytes())

    values, offset = {"architecture": architecture, **interpreter.model_dump()}, HEADER_SIZE
    for name, blob in zip(("busybox", "bootstrap"), tools, strict=True):
        values[name] = f"{offset + BLOCK} {blob.size} {blob.sha256}"
        offset += BLOCK + blob.size + len(padding(blob.size))
    template = resources.files("ferry_builder").joinpath("data/header.sh").read_text(encoding="ascii")
    header = re.sub(r"@(\w+)@", lambda found: values[found[1]], template).encode().ljust(HEADER_SIZE, b"\n")
    assert len(header) == HEADER_SIZE
    return Installer(header, busybox, bootstrap, (_blob("header", header), *tools))


def _blob(name: str, content: bytes) -> Blob:
    return Blob(name=name, size=len(content), sha256=hashlib.sha256(content).hexdigest())


def _build(chosen: dict[PartFile, set[FileEntry]], folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        made = Path(scratch, "made")
        tree = made / "tree"
        for built, entries in chosen.items():
            if entries:
                extract(built, {entry.path for entry in entries}, tree)
        (tree / BUSYBOX).rename(made / "busybox")
        with (
            gzip.GzipFile(made / "bootstrap.tar.gz", "wb", compresslevel=6, mtime=0) as packed,
            tarfile.TarFile(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive,
        ):
            for entry in (describe(tree, path) for path in walk(tree)):
                if entry.size:
                    with (tree / entry.path).open("rb") as content:
                        archive.addfile(tar_header(entry), content)
                else:
                    archive.addfile(tar_header(entry))
        shutil.rmtree(tree)
        try:
            made.rename(folder)
        except OSError:
            # Another build made the same one meanwhile.
            if not folder.exists():
                raise


def extract(built: PartFile, paths: set[str], tree: Path) -> None:
    """Take those files out of a part, with the folders that hold them."""
    wanted = paths | {str(folder) for path in paths for folder in Path(path).parents}
    with built.path.open("rb") as source:
        unpack_part(source, built.part, tree, lambda entry: entry.path in wanted)
