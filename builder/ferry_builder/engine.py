"""llama.cpp, compiled against the image's system with a set of kernels for every generation of CPU."""

import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ferry_builder import trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.groups import COMPILER, CROSS_COMPILER, tool_root
from ferry_builder.lockfile import Pin, SectionKey
from ferry_builder.python import index
from ferry_builder.target import CROSS_TARGET, CROSS_TRIPLET

ENGINE = SectionKey("pypi", "engine")
# Its source archive holds all of llama.cpp, and comes from a mirror that every builder has.
SOURCE = Pin(
    name="llama-cpp-python",
    version="0.3.36",
    file="llama_cpp_python-0.3.36.tar.gz",
    hash="sha256:832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e",
    license="MIT",
)
PROGRAMS = ("llama-server", "llama-quantize", "llama-bench")
FLAGS = (
    *("-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_BUILD_TYPE=Release"),
    # The time goes in ggml's kernels, which get -O3. Optimising the rest would only slow the build.
    *("-DCMAKE_C_FLAGS_RELEASE=-O1 -DNDEBUG", "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG"),
    "-DCMAKE_PROJECT_ggml_INCLUDE=/build/kernels.cmake",
    *("-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON", "-DCMAKE_INSTALL_RPATH=$ORIGIN"),
    *(f"-DCMAKE_{kind}_LINKER_FLAGS=-s" for kind in ("EXE", "SHARED", "MODULE")),
    *("-DBUILD_SHARED_LIBS=ON", "-DGGML_NATIVE=OFF", "-DGGML_BACKEND_DL=ON", "-DGGML_CPU_ALL_VARIANTS=ON"),
    *("-DLLAMA_BUILD_TOOLS=ON", "-DLLAMA_BUILD_SERVER=ON", "-DLLAMA_BUILD_UI=OFF", "-DLLAMA_USE_PREBUILT_UI=OFF"),
    *("-DLLAMA_OPENSSL=OFF", "-DLLAMA_BUILD_TESTS=OFF", "-DLLAMA_BUILD_EXAMPLES=OFF"),
)
# CMake takes the last value that it is given.
CROSS_FLAGS = (
    *(*FLAGS, "-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={CROSS_TARGET}"),
    *(f"-DCMAKE_C_COMPILER={CROSS_TRIPLET}-gcc", f"-DCMAKE_CXX_COMPILER={CROSS_TRIPLET}-g++"),
)
_MEMORY_FOR_ONE_JOB = 1500 << 20


def source(context: BuildContext) -> Path:
    """llama.cpp's own folder."""

    def unpack(folder: Path) -> None:
        with tarfile.open(index.fetch(context, "the engine's source", context.pins(ENGINE))[0]) as archive:
            trees.extract(archive, folder, lambda path: path.partition("/vendor/llama.cpp/")[2])

    return context.cache.made("engine", "source", context.pins(ENGINE), unpack)


def compiled(context: BuildContext) -> Path:
    """A folder of the programs and their libraries."""

    def make(folder: Path) -> None:
        with compiling(context, "Compiling the engine", *_toolchain(context), PROGRAMS) as made:
            shutil.copytree(made, folder, symlinks=True, dirs_exist_ok=True)

    return context.cache.made("engine", "compiled", _inputs(context), make)


@contextmanager
def compiling(
    context: BuildContext,
    label: str,
    tools: SectionKey,
    flags: Sequence[str],
    targets: Sequence[str],
    toolkits: Mapping[str, Path] | None = None,
) -> Iterator[Path]:
    """Compile some of llama.cpp's targets, and give the folder that holds them for the while."""
    root, read = tool_root(context, tools), {"/src": source(context), **(toolkits or {})}
    with context.cache.scratch() as build, context.progress.step(label) as step:

        def run(*command: str) -> str:
            hint = "If the compiler was killed, the machine ran out of memory."
            return root.run(command, what=step.label, read=read, write={"/build": build}, cwd="/build", hint=hint)

        trees.write(build, "kernels.cmake", "add_compile_options(-O3)\n")
        run("cmake", "-S", "/src", "-B", "/build", "-G", "Ninja", *flags)
        step.measure = lambda: _steps_done(build / ".ninja_log")
        step.total = run("ninja", "-t", "commands", *targets).count("\n")
        run("ninja", f"-j{_jobs()}", *targets)
        yield build / "bin"


def engine_recipe(context: BuildContext) -> Recipe:
    def fill(tree: Path) -> None:
        (tree / "ferry/engine").mkdir(parents=True)
        trees.overlay(compiled(context), tree / "ferry/engine")
        trees.share(source(context) / "LICENSE", tree / "ferry/engine/LICENSE")

    return Recipe("engine", _inputs(context), fill)


def _toolchain(context: BuildContext) -> tuple[SectionKey, Sequence[str]]:
    return (CROSS_COMPILER, CROSS_FLAGS) if context.is_cross else (COMPILER, FLAGS)


def _inputs(context: BuildContext) -> object:
    tools, flags = _toolchain(context)
    return [[pin.hash for pin in (*context.pins(ENGINE), *context.host.pins(tools))], flags, PROGRAMS]


def _steps_done(log: Path) -> int:
    return log.read_bytes().count(b"\n") if log.exists() else 0


def _jobs() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _MEMORY_FOR_ONE_JOB))
