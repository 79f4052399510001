import io
import struct
from dataclasses import replace

import pytest
from rich.console import Console

from ferry_builder.context import Recipe
from ferry_builder.elf import needs_small_pages, warn_of_unloadable
from ferry_builder.progress import BuildProgress

CODE, DATA = 5, 6
# As GNU ld lays a library out with max-page-size of 64 KB, and of 4 KB: permissions, offset, address and size.
LARGE = [(CODE, 0, 0, 0x5E4), (DATA, 0xFE30, 0x1FE30, 0x1E0)]
SMALL = [(CODE, 0, 0, 0x5E4), (DATA, 0xE30, 0x1E30, 0x1E0)]


def elf(segments, machine=183):
    header = struct.pack("<6s10xHHIQQQIHHH6x", b"\x7fELF\x02\x01", 3, machine, 1, 0, 64, 0, 0, 64, 56, len(segments))
    return header + b"".join(
        struct.pack("<IIQQQQQQ", 1, flags, offset, address, address, size, size, 0x1000)
        for flags, offset, address, size in segments
    )


@pytest.mark.parametrize(
    ("content", "refused"),
    [
        (elf(LARGE), False),
        (elf(SMALL), True),
        # Mapping the data would take the right to run from the code in the same page.
        (elf([(CODE, 0, 0, 0x800), (DATA, 0x1000, 0x1000, 0x100)]), True),
        (elf(SMALL, machine=62), False),
        (elf(SMALL)[:70], False),
        (b"#!/bin/sh\n", False),
    ],
)
def test_a_file_needs_small_pages_if_its_segments_do_not_fall_on_large_ones(tmp_path, content, refused):
    (tmp_path / "file").write_bytes(content)
    assert needs_small_pages(tmp_path / "file") == refused


def test_the_build_names_each_such_file_with_its_part(context):
    def fill(tree):
        (tree / "good.so").write_bytes(elf(LARGE))
        (tree / "bad.so").write_bytes(elf(SMALL))
        (tree / "tool").write_bytes(elf(SMALL, machine=62))

    said, part = io.StringIO(), context.part(Recipe("server:a:venv", [], fill))
    warn_of_unloadable(replace(context, architecture="aarch64", progress=BuildProgress(Console(file=said))), [part])
    assert "/bad.so (server:a:venv)" in said.getvalue() and "good.so" not in said.getvalue()
    assert "will not run on the server:\n  /tool (server:a:venv)" in said.getvalue()
