"""The image's bubblewrap: Debian's source and patches, compiled with the fallback for kernels before 5.6.

Debian builds with -Dassume_kernel=5.10.0, which leaves that fallback out (see safe_openat.c), so its binary fails
wherever openat2 does. That binary stays in the system part, where only the build runs it.
"""

import tarfile
from pathlib import Path

from ferry.release.format.manifest import BUBBLEWRAP
from ferry_builder import trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian import groups
from ferry_builder.lockfile import Pin, SectionKey
from ferry_builder.target import CROSS_TRIPLET

PACKAGE = "bubblewrap"
SOURCE = SectionKey("debian", f"source.{PACKAGE}")
# Its meson.build only lists the C files and writes one line of config.h, which is not worth a Python among the tools.
_SCRIPT = """
set -e
for name in $(sed 's/#.*//' debian/patches/series); do patch --strip=1 --input="debian/patches/$name"; done
gcc -O2 -fhardened -s -D_GNU_SOURCE -I. -o bwrap *.c -lcap
"""
# The cross compiler brings its own C library, and takes only libcap from the target's packages.
_CROSS_SCRIPT = _SCRIPT.replace("gcc", f"{CROSS_TRIPLET}-gcc -idirafter /target/include").replace(
    "-lcap", f"/target/lib/{CROSS_TRIPLET}/libcap.so"
)


def upstream_archive(context: BuildContext) -> Pin:
    return next(pin for pin in context.pins(SOURCE) if ".orig." in pin.file)


def bubblewrap_recipe(context: BuildContext) -> Recipe:
    """Where the lock pins no source, the part holds Debian's binary."""
    if SOURCE not in context.lock:
        system = groups.group_recipe(context, groups.SYSTEM)
        return Recipe(
            PACKAGE,
            [BUBBLEWRAP, system.inputs],
            lambda tree: trees.share(context.tree(system) / "usr/bin/bwrap", tree / BUBBLEWRAP),
        )

    def fill(tree: Path) -> None:
        with context.cache.scratch() as folder:
            _compile(context, folder)
            files = (folder / "bwrap", folder / "COPYING", folder / "debian/copyright")
            trees.copy({file.name: file for file in files}, (tree / BUBBLEWRAP).parent)

    tools, script = _toolchain(context)
    libraries = context.pins(groups.CROSS_LIBRARIES) if context.is_cross else ()
    pins = (*context.pins(SOURCE), *context.host.pins(tools), *libraries)
    return Recipe(PACKAGE, [BUBBLEWRAP, script, [pin.hash for pin in pins]], fill)


def _toolchain(context: BuildContext) -> tuple[SectionKey, str]:
    return (groups.CROSS_COMPILER, _CROSS_SCRIPT) if context.is_cross else (groups.BUBBLEWRAP_TOOLS, _SCRIPT)


def _compile(context: BuildContext, folder: Path) -> None:
    pins, upstream = context.pins(SOURCE), upstream_archive(context)
    for pin, file in zip(pins, groups.fetch(context, SOURCE, pins), strict=True):
        with tarfile.open(file) as archive:
            trees.extract(archive, folder, trees.below_top if pin == upstream else str)
    if not (folder / "debian/patches/series").exists():
        trees.write(folder, "debian/patches/series", "")
    trees.write(folder, "config.h", f'#define PACKAGE_STRING "{PACKAGE} {upstream.version}"\n')
    tools, script = _toolchain(context)
    groups.tool_root(context, tools).run(
        ["sh", "-c", script],
        what=f"Compiling {PACKAGE} {upstream.version}",
        read={"/target": groups.unpacked(context, groups.CROSS_LIBRARIES) / "usr"} if context.is_cross else {},
        write={"/source": folder},
        cwd="/source",
        hint="Upgrade Ferry, or take bundle.lock's sections for bubblewrap from a new `ferry init`.",
    )
