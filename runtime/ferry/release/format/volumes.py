"""A file that may have been cut into volumes, FILE.001, FILE.002 and so on, read as if it were whole.

The volumes' hashes follow the file's last byte. They vouch for nothing: they only say which volume to copy again.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ferry.errors import FerryError, UsageError
from ferry.i18n import t
from ferry.release.format.parts import CHUNK

MOST_VOLUMES = 999


def volume_path(whole: Path, number: int) -> Path:
    return whole.with_name(f"{whole.name}.{number:03}")


def hash_table(volume_size: int, hashes: list[str]) -> bytes:
    rows = "".join(f"{row}\n" for row in (f"ferry volumes of {volume_size}", *hashes)).encode()
    return rows + hashlib.sha256(rows).hexdigest().encode() + b"\n"


class Volumes:
    def __init__(self, path: Path, files: ExitStack) -> None:
        """Open `path`, which names the whole file or any volume of it. `files` closes them."""
        numbered = re.fullmatch(r"\.\d{3}", path.suffix) is not None
        self.whole = path.with_suffix("") if numbered else path
        self.is_split = numbered or (not path.exists() and volume_path(path, 1).exists())
        if not self.is_split and not path.is_file():
            raise UsageError(t("{path} is not a file. Name a .run or .update file, or its first volume.", path=path))
        self._files = files
        self._opened: dict[int, int] = {}
        self._volume_size = os.fstat(self._descriptor(0)).st_size

    def _path(self, index: int) -> Path:
        return volume_path(self.whole, index + 1) if self.is_split else self.whole

    def _descriptor(self, index: int) -> int:
        if index not in self._opened:
            try:
                self._opened[index] = self._files.enter_context(self._path(index).open("rb")).fileno()
            except FileNotFoundError:
                raise FerryError(
                    t("The volume {path} is missing. Copy it beside the others.", path=self._path(index))
                ) from None
        return self._opened[index]

    def read(self, offset: int, size: int) -> bytes:
        """Raises: FerryError naming the file or volume that ends too soon."""
        return b"".join(self.chunks(offset, size))

    def chunks(self, offset: int, size: int) -> Iterator[bytes]:
        end = offset + size
        while offset < end:
            index, within = divmod(offset, self._volume_size or 1) if self.is_split else (0, offset)
            chunk = os.pread(self._descriptor(index), min(end - offset, CHUNK), within)
            if not chunk:
                raise self._cut_short(index)
            offset += len(chunk)
            yield chunk

    def _cut_short(self, index: int, needed: int | None = None) -> FerryError:
        has = t(": it has {size:,} bytes of {needed:,}", size=self._size(index), needed=needed) if needed else ""
        return FerryError(t("{path} is cut short{has}. Copy it again.", path=self._path(index), has=has))

    def _size(self, index: int) -> int:
        return os.fstat(self._descriptor(index)).st_size

    def check_even(self) -> None:
        """Offsets are reckoned from the first volume's size, so a short one would put the blame on others."""
        if self.is_split and self._path(1).exists() and self._size(1) > self._volume_size:
            raise self._cut_short(0, self._size(1))

    def check_length(self, length: int) -> None:
        """Raises: FerryError if bytes are missing, ValueError if anything but a sound table of hashes follows."""
        if not self.is_split:
            if self._volume_size < length:
                raise self._cut_short(0, length)
            # Volumes that were joined with `cat` still end with their table.
            if self._volume_size > length:
                self._hashes(length, self._volume_size)
            return
        count = -(-length // self._volume_size)
        total = length + len(hash_table(self._volume_size, ["0" * 64] * count))
        for index, start in enumerate(range(0, total, self._volume_size)):
            needed = min(self._volume_size, total - start)
            if self._size(index) < needed:
                raise self._cut_short(index, needed)
            if self._size(index) > needed:
                raise FerryError(t("{path} is longer than it was written. Copy it again.", path=self._path(index)))
        self._hashes(length, total)

    def _hashes(self, start: int, end: int) -> tuple[int, list[str]]:
        table = self.read(start, min(end - start, CHUNK))
        found = re.match(rb"ferry volumes of ([1-9]\d{0,17})\n((?:[0-9a-f]{64}\n)+)", table)
        hashes = found[2].decode().split()[:-1] if found else []
        if not found or table != hash_table(int(found[1]), hashes):
            raise ValueError(t("it has stray bytes at its end"))
        return int(found[1]), hashes

    def damage(self, why: str) -> FerryError:
        """The error for content that is not as it was signed, naming the volumes at fault."""
        names = ", ".join(map(str, self._spoiled())) if self.is_split else self.whole
        return FerryError(t("{names} is damaged: {why}. Copy it again.", names=names or self.whole, why=why))

    def _spoiled(self) -> list[Path]:
        count = max(index + 1 for index in range(MOST_VOLUMES) if self._path(index).exists())
        total = (count - 1) * self._volume_size + self._size(count - 1)
        tail_start = max(0, total - 66 * (MOST_VOLUMES + 2))
        length = tail_start + self.read(tail_start, total - tail_start).rfind(b"ferry volumes of ")
        try:
            _, hashes = self._hashes(max(length, 0), total)
        except ValueError:
            return [self._path(count - 1)]
        spoiled = []
        for index, expected in enumerate(hashes):
            digest, start = hashlib.sha256(), index * self._volume_size
            for chunk in self.chunks(start, min(self._volume_size, length - start)):
                digest.update(chunk)
            if digest.hexdigest() != expected:
                spoiled.append(self._path(index))
        return spoiled
