"""Finding the programs and libraries that an arm64 kernel with 64 KB pages, such as Kylin's, cannot load."""

import json
import struct
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ferry.release.format.parts import walk
from ferry_builder.context import BuildContext, BuiltPart

PAGE = 64 << 10
_LITTLE_ENDIAN_64 = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<6s12xH12xQ14xHH6x")
_SEGMENT = struct.Struct("<IIQQ16xQ8x")
_AARCH64, _LOAD = 183, 1


class _Segment(NamedTuple):
    kind: int
    permissions: int
    offset: int
    address: int
    size: int


def warn_of_unloadable(context: BuildContext, parts: Sequence[BuiltPart]) -> None:
    """Only a warning, since most arm64 hosts have pages of 4 KB."""
    if context.architecture != "aarch64":
        return
    if files := [f"  /{path} ({part.name})" for part in parts for path in _unloadable_in(context, part)]:
        lines = ["Warning: these files cannot load on a host with 64 KB pages, such as Kylin V10:", *files]
        lines.append("Choose other versions of their packages, or link them with -Wl,-z,max-page-size=65536.")
        context.progress.notice("\n".join(lines))


def needs_small_pages(file: Path) -> bool:
    """Whether it is an arm64 ELF file whose segments cannot each be mapped to whole pages of 64 KB."""
    segments = _segments(file)
    return any((each.address - each.offset) % PAGE for each in segments) or any(
        _spoils(first, second) for first, second in pairwise(segments)
    )


def _spoils(first: _Segment, second: _Segment) -> bool:
    """A page that two segments share is mapped as the second asks."""
    shared = (first.address + first.size - 1) // PAGE == second.address // PAGE
    moved = first.address - first.offset != second.address - second.offset
    return shared and (moved or bool(first.permissions & ~second.permissions))


def _segments(file: Path) -> list[_Segment]:
    with file.open("rb") as content:
        try:
            magic, machine, start, width, count = _HEADER.unpack(content.read(_HEADER.size))
            if (magic, machine, width) != (_LITTLE_ENDIAN_64, _AARCH64, _SEGMENT.size):
                return []
            content.seek(start)
            found = [_Segment(*fields) for fields in _SEGMENT.iter_unpack(content.read(width * count))]
        except (struct.error, ValueError):
            return []
    return [each for each in found if each.kind == _LOAD and each.size]


def _unloadable_in(context: BuildContext, part: BuiltPart) -> list[str]:
    def make(entry: Path) -> None:
        files = (part.tree / path for path in walk(part.tree))
        found = [file for file in files if file.is_file() and not file.is_symlink() and needs_small_pages(file)]
        (entry / "paths").write_text(json.dumps([str(file.relative_to(part.tree)) for file in found]), "ascii")

    return list(json.loads((context.cache.made("hashes", "pages", part.file.part.id, make) / "paths").read_bytes()))
