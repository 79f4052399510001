"""Reading a .run or .update file. Each byte is either signed, or the only value that the format allows there."""

import hashlib
import io
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from ferry.errors import FerryError
from ferry.i18n import t
from ferry.release.format.manifest import (
    MANIFEST,
    SIGNATURE,
    Blob,
    Digest,
    JsonRecord,
    Manifest,
    Part,
    Word,
    release_id,
)
from ferry.release.format.parts import CHUNK, FileEntry, tar_header, unpack_part
from ferry.release.format.signatures import signer_of
from ferry.release.format.volumes import Volumes

HEADER_SIZE = 8192
BLOCK = tarfile.BLOCKSIZE
END = bytes(2 * BLOCK)
BASE, BASE_SIGNATURE = "base.json", "base.sig"
_LARGEST_DOCUMENT = 16 << 20


class UpdateBase(JsonRecord):
    """The release that an update applies to, and how the new one differs from it."""

    release: str
    version: Word
    bundle: dict[str, Any]
    skills: tuple[str, ...]
    # The names of its parts that the new release changes or drops.
    replaced: tuple[str, ...]
    carried: tuple[Digest, ...]


def member_header(name: str, size: int) -> bytes:
    return tar_header(FileEntry(name, "file", size)).tobuf(tarfile.GNU_FORMAT)


def padding(size: int) -> bytes:
    return bytes(-size % BLOCK)


class _Member(io.RawIOBase):
    """One member's bytes, hashed as they are read."""

    def __init__(self, volumes: Volumes, offset: int, blob: Blob) -> None:
        self._volumes, self._offset, self._end, self._blob = volumes, offset, offset + blob.size, blob
        self._digest = hashlib.sha256()

    def read(self, size: int = CHUNK) -> bytes:
        chunk = self._volumes.read(self._offset, min(size, self._end - self._offset))
        self._offset += len(chunk)
        self._digest.update(chunk)
        return chunk

    def finish(self) -> None:
        while self.read():
            pass
        if self._digest.hexdigest() != self._blob.sha256:
            raise ValueError(t("its hash does not match"))


class ReleaseFile:
    """Opening one checks its signature and its framing. `check` and `unpack` check what lies between."""

    def __init__(self, volumes: Volumes) -> None:
        self.path = volumes.whole
        self._volumes = volumes
        self._offsets: dict[str, int] = {}
        self.base: UpdateBase | None = None
        volumes.check_even()
        is_update = volumes.read(0, len(MANIFEST)) == MANIFEST.encode()
        self._at = 0 if is_update else HEADER_SIZE
        if not is_update and volumes.read(0, 10) != b"#!/bin/sh\n":
            raise FerryError(
                t("{path} is damaged at its start, or is not a .run or .update file of Ferry's.", path=self.path)
            )
        tools = [] if is_update else [self._next(), self._next()]
        self.text, self.signature = self._document(MANIFEST), self._document(SIGNATURE)
        self.signer = signer_of(self.text, self.signature)
        self.manifest = Manifest.decode(self.text)
        self.release = release_id(self.manifest, self.text)
        self.parts = self.manifest.distinct_parts()
        self.installer: tuple[Blob, ...] = () if is_update else self.manifest.installer
        if is_update:
            text = self._document(BASE)
            if signer_of(self.text + text, self._document(BASE_SIGNATURE)) != self.signer:
                raise ValueError(t("it is signed by two keys"))
            self.base = UpdateBase.model_validate_json(text)
            self.parts = [part for part in self.parts if part.id in self.base.carried]
        else:
            self._offsets[self.manifest.installer[0].name] = 0
            if tools != [(blob.name, blob.size) for blob in self.installer[1:]]:
                raise ValueError(t("its installer is not the signed one"))
        self._check_framing()

    def _check_framing(self) -> None:
        lengths = (BLOCK + part.size + len(padding(part.size)) for part in self.parts)
        self._volumes.check_length(self._at + sum(lengths) + len(END))
        for part in self.parts:
            if self._next() != (part.member, part.size):
                raise ValueError(t("the part {part} is not in its place", part=part.name))
        if self._volumes.read(self._at, len(END)) != END:
            raise ValueError(t("its end mark is spoiled"))

    def _next(self) -> tuple[str, int]:
        block = self._volumes.read(self._at, BLOCK)
        header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        if header.size < 0 or block != member_header(header.name, header.size):
            raise ValueError(t("the tar header at byte {at:,} is spoiled", at=self._at))
        start = self._offsets[header.name] = self._at + BLOCK
        zeros = padding(header.size)
        if self._volumes.read(start + header.size, len(zeros)) != zeros:
            raise ValueError(t("there are stray bytes after {header}", header=header.name))
        self._at = start + header.size + len(zeros)
        return header.name, header.size

    def _document(self, expected: str) -> bytes:
        name, size = self._next()
        if name != expected or size > _LARGEST_DOCUMENT:
            raise ValueError(t("{expected} is not in its place", expected=expected))
        return self._volumes.read(self._offsets[name], size)

    @contextmanager
    def _reading(self, blob: Blob) -> Iterator[IO[bytes]]:
        member = _Member(self._volumes, self._offsets[blob.member if isinstance(blob, Part) else blob.name], blob)
        try:
            yield cast("IO[bytes]", member)
            member.finish()
        except ValueError:
            raise self._volumes.damage(t("its part {blob} is not as it was signed", blob=blob.name)) from None

    def check(self, blob: Blob) -> None:
        with self._reading(blob):
            pass

    def check_all(self) -> None:
        for blob in (*self.installer, *self.parts):
            self.check(blob)

    def unpack(self, part: Part, tree: Path) -> bytes:
        """Write the part under `tree` and return its file list. After an error, `tree` must be thrown away."""
        with self._reading(part) as source:
            return unpack_part(source, part, tree)


@contextmanager
def open_release(path: Path) -> Iterator[ReleaseFile]:
    """Raises: FerryError naming the file or volume that is missing, cut short or damaged."""
    with ExitStack() as files:
        volumes = Volumes(path, files)
        try:
            release = ReleaseFile(volumes)
        except (ValueError, tarfile.HeaderError) as error:
            raise volumes.damage(str(error)) from None
        yield release
