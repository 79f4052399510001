"""A part: a tree of the image's files as a zstd-compressed tar, whose first member lists all the others."""

import hashlib
import io
import json
import os
import stat
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, NamedTuple, cast

import zstandard

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.release.format.manifest import Part

FILE_LIST = "files.json"
CHUNK = 1 << 20
_LEVEL = 9
# Weights do not compress, and at this level zstd hardly tries.
_LEVEL_FOR_WEIGHTS = -1000


class FileEntry(NamedTuple):
    path: str
    kind: Literal["folder", "file", "program", "link"]
    size: int = 0
    # A file's SHA-256, or a link's target.
    content: str = ""

    @property
    def mode(self) -> int:
        return 0o644 if self.kind == "file" else 0o755


@dataclass(frozen=True)
class PartFile:
    """A finished part on the builder's disk. Its description lies beside it, and is written last."""

    part: Part
    path: Path

    @classmethod
    def load(cls, path: Path) -> "PartFile | None":
        """The part that `write_part` left at `path`, or None if it never finished."""
        if not (path.exists() and _description(path).exists()):
            return None
        return cls(Part.model_validate_json(_description(path).read_bytes()), path)


def _description(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def describe(tree: Path, path: str) -> FileEntry:
    """What is at `path` in `tree`. Owners, times and all mode bits but "executable" do not count."""
    file = tree / path
    found = file.lstat()
    if stat.S_ISDIR(found.st_mode):
        return FileEntry(path, "folder")
    if stat.S_ISLNK(found.st_mode):
        return FileEntry(path, "link", 0, os.readlink(file))  # noqa: PTH115 (a Path would respell the target)
    if not stat.S_ISREG(found.st_mode):
        raise FerryError(t("{file} is a device, a pipe or a socket, which an image cannot hold. Remove it.", file=file))
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return FileEntry(path, "program" if found.st_mode & stat.S_IXUSR else "file", found.st_size, digest)


def walk(tree: Path, within: str = "") -> Iterator[str]:
    """Every path in `tree`, sorted, each folder before its content. Links are not followed."""
    with os.scandir(tree / within) as found:
        children = sorted(found, key=lambda child: os.fsencode(child.name))
    for child in children:
        yield within + child.name
        if child.is_dir(follow_symlinks=False):
            yield from walk(tree, f"{within}{child.name}/")


def write_part(name: str, tree: Path, destination: Path) -> PartFile:
    """Pack `tree`, which stands for the image's root. The same files always give the same bytes."""
    entries = [describe(tree, path) for path in walk(tree)]
    listing = ("[\n" + ",\n".join(json.dumps(entry) for entry in entries) + "\n]\n").encode()
    level = _LEVEL_FOR_WEIGHTS if any(entry.path.endswith(".gguf") for entry in entries) else _LEVEL
    destination.parent.mkdir(parents=True, exist_ok=True)
    _description(destination).unlink(missing_ok=True)
    # With any number of threads above none, zstd writes the same bytes.
    compressor = zstandard.ZstdCompressor(level=level, threads=min(os.cpu_count() or 1, 8))
    with (
        compressor.stream_writer(destination.open("wb")) as stream,
        tarfile.TarFile(fileobj=cast("IO[bytes]", stream), mode="w", format=tarfile.GNU_FORMAT) as archive,
    ):
        archive.addfile(tar_header(FileEntry(FILE_LIST, "file", len(listing))), io.BytesIO(listing))
        for entry in entries:
            if entry.size:
                with (tree / entry.path).open("rb") as content:
                    archive.addfile(tar_header(entry), content)
            else:
                archive.addfile(tar_header(entry))
    with destination.open("rb") as packed:
        sha256 = hashlib.file_digest(packed, "sha256").hexdigest()
    part = Part(
        name=name,
        size=destination.stat().st_size,
        sha256=sha256,
        id=hashlib.sha256(listing).hexdigest(),
        unpacked=sum(entry.size for entry in entries),
        files=len(entries),
    )
    write_atomically(_description(destination), part.encode())
    return PartFile(part, destination)


def tar_header(entry: FileEntry) -> tarfile.TarInfo:
    header = tarfile.TarInfo(entry.path)
    header.mode, header.size = entry.mode, entry.size
    if entry.kind == "folder":
        header.type = tarfile.DIRTYPE
    elif entry.kind == "link":
        header.type, header.linkname = tarfile.SYMTYPE, entry.content
    return header


def decode_listing(listing: bytes, part: Part) -> list[FileEntry]:
    """Raises: ValueError unless this is the part's list, and each path lies in a folder listed before it."""
    if hashlib.sha256(listing).hexdigest() != part.id:
        raise ValueError(t("its file list is not the signed one"))
    entries = [FileEntry(*row) for row in json.loads(listing)]
    folders = {""}
    for entry in entries:
        parent, _, name = entry.path.rpartition("/")
        if parent not in folders or name in ("", ".", "..") or entry.path.startswith("/"):
            raise ValueError(t("{path} lies outside its tree", path=entry.path))
        if entry.kind == "folder":
            folders.add(entry.path)
    return entries


def _next_member(stream: IO[bytes]) -> int:
    """Move to the next member's content and return its size. Parsing whole headers would slow an install."""
    while True:
        header = stream.read(-stream.tell() % tarfile.BLOCKSIZE + tarfile.BLOCKSIZE)[-tarfile.BLOCKSIZE :]
        field = header[124:136]
        size = int.from_bytes(field[1:]) if field[:1] == b"\x80" else int(field[:11], 8)
        if header[156:157] not in (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK):
            return size
        stream.read(min(size, CHUNK))


def _open(source: IO[bytes], part: Part) -> tuple[IO[bytes], bytes]:
    stream = cast("IO[bytes]", zstandard.ZstdDecompressor().stream_reader(source, read_size=CHUNK, closefd=False))
    size = _next_member(stream)
    # No row is longer than a path and a link's target, both escaped.
    if not 0 < size <= 64 + part.files * 50_000:
        raise ValueError(t("it has no file list"))
    return stream, stream.read(size)


def read_entries(built: PartFile) -> list[FileEntry]:
    with built.path.open("rb") as source:
        return decode_listing(_open(source, built.part)[1], built.part)


def unpack_part(source: IO[bytes], part: Part, tree: Path, wanted: Callable[[FileEntry], bool] | None = None) -> bytes:
    """Write the part's files under `tree`, and return its file list. The caller checks the hash of `source`.

    Names, kinds and sizes come from the list, which is checked first, so damaged bytes can only spoil content.

    Raises:
        ValueError: the part is damaged.
    """
    try:
        stream, listing = _open(source, part)
        tree.mkdir(parents=True, exist_ok=True)
        for entry in decode_listing(listing, part):
            if _next_member(stream) != entry.size:
                raise ValueError(t("{path} has the wrong size", path=entry.path))
            if wanted is None or wanted(entry):
                _create(f"{tree}/{entry.path}", entry, stream)
            else:
                stream.seek(entry.size, os.SEEK_CUR)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
    return listing


def _create(path: str, entry: FileEntry, stream: IO[bytes]) -> None:
    if entry.kind == "folder":
        Path(path).mkdir(entry.mode, exist_ok=True)
    elif entry.kind == "link":
        Path(path).symlink_to(entry.content)
    else:
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, entry.mode)
        try:
            for done in range(0, entry.size, CHUNK):
                chunk = stream.read(min(CHUNK, entry.size - done))
                while chunk:
                    chunk = chunk[os.write(file, chunk) :]
        finally:
            os.close(file)
