"""Finding the programs and libraries that an arm64 server cannot load: x86-64's, and those that need small pages."""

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
_X86_64, _AARCH64, _LOAD = 62, 183, 1
_WARNINGS = {
    "foreign": (
        "Warning: these files are for x86-64, and will not run on the server:",
        "Put their arm64 builds in their place, unless nothing uses them there.",
    ),
    "pages": (
        "Warning: these files cannot load on a host with 64 KB pages, such as Kylin V10:",
        "Choose other versions of their packages, or link them with -Wl,-z,max-page-size=65536.",
    ),
}


class _Segment(NamedTuple):
    kind: int
    permissions: int
    offset: int
    address: int
    size: int


def warn_of_unloadable(context: BuildContext, parts: Sequence[BuiltPart]) -> None:
    """Only warnings: most arm64 hosts have pages of 4 KB, and many a package carries files for every platform."""
    if context.architecture != "aarch64":
        return
    found = [(part.name, _unloadable_in(context, part)) for part in parts]
    for kind, (heading, fix) in _WARNINGS.items():
        if files := [f"  /{path} ({name})" for name, faults in found for path in faults if faults[path] == kind]:
            context.progress.notice("\n".join([heading, *files, fix]))


def needs_small_pages(file: Path) -> bool:
    """Whether it is an arm64 ELF file whose segments cannot each be mapped to whole pages of 64 KB."""
    segments = _segments(file, _AARCH64)
    return any((each.address - each.offset) % PAGE for each in segments) or any(
        _spoils(first, second) for first, second in pairwise(segments)
    )


def _spoils(first: _Segment, second: _Segment) -> bool:
    """A page that two segments share is mapped as the second asks."""
    shared = (first.address + first.size - 1) // PAGE == second.address // PAGE
    moved = first.address - first.offset != second.address - second.offset
    return shared and (moved or bool(first.permissions & ~second.permissions))


def _segments(file: Path, wanted: int) -> list[_Segment]:
    with file.open("rb") as content:
        try:
            magic, machine, start, width, count = _HEADER.unpack(content.read(_HEADER.size))
            if (magic, machine, width) != (_LITTLE_ENDIAN_64, wanted, _SEGMENT.size):
                return []
            content.seek(start)
            found = [_Segment(*fields) for fields in _SEGMENT.iter_unpack(content.read(width * count))]
        except (struct.error, ValueError):
            return []
    return [each for each in found if each.kind == _LOAD and each.size]


def _fault_of(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file():
        return None
    return "foreign" if _segments(file, _X86_64) else "pages" if needs_small_pages(file) else None


def _unloadable_in(context: BuildContext, part: BuiltPart) -> dict[str, str]:
    def make(entry: Path) -> None:
        found = {str(path): fault for path in walk(part.tree) if (fault := _fault_of(part.tree / path))}
        (entry / "faults").write_text(json.dumps(found), "ascii")

    return dict(json.loads((context.cache.made("hashes", "elf", part.file.part.id, make) / "faults").read_bytes()))
