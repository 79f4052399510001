"""The CUDA back end, compiled with NVIDIA's wheels. Its part holds cudart and cuBLAS, and never the compiler."""

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from ferry.settings.layout import BACKENDS
from ferry_builder import engine, trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.groups import COMPILER, tool_root
from ferry_builder.lockfile import SectionKey
from ferry_builder.python import index

LIBRARIES, TOOLS = SectionKey("pypi", "engine.cuda"), SectionKey("pypi", "tools.cuda")
_CUDART = "nvidia-cuda-runtime==13.0.96"
# CUDA 13.0, and not the newest: a driver cannot compile the PTX of a later toolkit than its own.
REQUIREMENTS = {
    LIBRARIES: ("nvidia-cublas==13.1.0.3", _CUDART),
    TOOLS: (
        *("nvidia-cuda-cccl==13.0.85", "nvidia-cuda-crt==13.0.88", "nvidia-cuda-nvcc==13.0.88"),
        *(_CUDART, "nvidia-nvvm==13.0.88"),
    ),
}
PART = "engine:cuda"
FOLDER = f"ferry/{BACKENDS}/cuda"
# As the wheels name it. Its Attachment A lets an application carry these three libraries.
LICENCE = "LicenseRef-NVIDIA-Proprietary"
_SHIPPED = ("libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13")
_TARGET = "ggml-cuda"
_FLAGS = (
    *(*engine.FLAGS, "-DGGML_CUDA=ON", "-DGGML_CUDA_NCCL=OFF"),
    *("-DCMAKE_CUDA_COMPILER=/cuda/bin/nvcc", "-DCMAKE_CUDA_HOST_COMPILER=g++", "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared"),
    # The stand-in for libcuda defines nothing, so the linker would drop it.
    "-DCMAKE_MODULE_LINKER_FLAGS=-s -Wl,--no-as-needed",
)


def cuda_recipe(context: BuildContext, architectures: Sequence[str]) -> Recipe:
    """`architectures` are as CMAKE_CUDA_ARCHITECTURES takes them."""
    flags = (*_FLAGS, f"-DCMAKE_CUDA_ARCHITECTURES={';'.join(architectures)}")
    inputs = [[pin.hash for key in (engine.ENGINE, COMPILER, LIBRARIES, TOOLS) for pin in context.pins(key)], flags]

    def make(folder: Path) -> None:
        toolkits = {"/cuda": _toolkit(context)}
        with engine.compiling(context, "Compiling the CUDA back end", COMPILER, flags, [_TARGET], toolkits) as made:
            shutil.copy(made / f"lib{_TARGET}.so", folder)

    def fill(tree: Path) -> None:
        library, toolkit = context.cache.made("engine", "cuda", inputs, make) / f"lib{_TARGET}.so", _toolkit(context)
        for file in (library, *(toolkit / "lib" / name for name in _SHIPPED)):
            trees.share(file, tree / FOLDER / file.name)
        for pin in context.pins(LIBRARIES):
            trees.share(toolkit / "licences" / pin.name, tree / FOLDER / f"LICENSE.{pin.name}")

    return Recipe(PART, inputs, fill)


def _toolkit(context: BuildContext) -> Path:
    """The wheels' files, laid out as nvcc and CMake expect a toolkit to be."""
    pins = list(dict.fromkeys((*context.pins(LIBRARIES), *context.pins(TOOLS))))

    def make(folder: Path) -> None:
        for pin, wheel in zip(pins, index.fetch(context, "NVIDIA's compiler and libraries", pins), strict=True):
            _unpack(pin.name, wheel, folder)
        trees.link(folder, "lib64", "lib")
        for name in _SHIPPED:
            trees.link(folder, f"lib/{name.rpartition('.')[0]}", name)
        # No wheel has the driver's library. Linking needs only its name, and the host's gives the functions.
        tool_root(context, COMPILER).run(
            ["gcc", "-shared", "-Wl,-soname,libcuda.so.1", "-xc", "/dev/null", "-o", "/cuda/lib/libcuda.so"],
            what="Making a stand-in for libcuda",
            write={"/cuda": folder},
        )

    return context.cache.made("engine", "toolkit", [pins, context.pins(COMPILER)], make)


def _unpack(name: str, wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if member.filename.startswith("nvidia/cu13/") and not member.is_dir():
                member.filename = member.filename.removeprefix("nvidia/cu13/")
            elif member.filename.endswith("/License.txt"):
                member.filename = f"licences/{name}"
            else:
                continue
            Path(archive.extract(member, folder)).chmod(0o755 if "bin/" in member.filename else 0o644)
