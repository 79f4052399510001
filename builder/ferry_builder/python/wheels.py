"""A wheel for each pin: downloaded, taken from the project, or built from source against the image."""

import re
import shutil
import tarfile
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from ferry.errors import FerryError
from ferry_builder import trees
from ferry_builder.context import BuildContext
from ferry_builder.debian.groups import WHEEL_TOOLS, tool_root
from ferry_builder.lockfile import Pin, SectionKey
from ferry_builder.python import index
from ferry_builder.python.resolving import best_wheel

UV = {"/opt/uv": Path(find_uv_bin())}
UV_FLAGS = ("--no-config", "--no-cache", "--offline", "--no-index", "--find-links", "/wheels")


def is_source(pin: Pin) -> bool:
    return not pin.file.endswith(".whl")


def build_key(pin: Pin) -> SectionKey:
    """The section that pins what building `pin` needs."""
    return SectionKey("pypi", f"tools.{pin.name}-{pin.version}")


def files_of(context: BuildContext, owner: str, pins: Sequence[Pin], local: Mapping[str, Path]) -> dict[Pin, Path]:
    remote = [pin for pin in pins if pin.name not in local]
    fetched = dict(zip(remote, index.fetch(context, f"Python packages for {owner}", remote), strict=True))
    return {pin: local.get(pin.name) or fetched[pin] for pin in pins}


def wheels_of(context: BuildContext, key: SectionKey, local: Mapping[str, Path]) -> dict[str, Path]:
    """The wheels of a section, by file name."""
    wheels = {}
    for pin, file in files_of(context, key.owner, context.pins(key), local).items():
        wheel = _built(context.host, pin, file) if is_source(pin) else None
        if wheel and context.is_cross and not best_wheel([wheel.name], context.architecture):
            raise FerryError(
                f"{key.owner}: {pin.name} {pin.version} has no wheel for {context.architecture}, and has code to "
                "compile. Choose a version that has one, or make one there with `pip wheel` and name it in `wheels`."
            )
        wheels[wheel.name if wheel else pin.file] = wheel or file
    return wheels


def wheel_inputs(context: BuildContext, pins: Sequence[Pin]) -> list[object]:
    """Everything that decides the bytes of those wheels."""
    host = context.host
    # What was built for the builder must not be taken from the cache for another target.
    target = [context.architecture] if context.is_cross else []
    return [
        [pin, host.pins(build_key(pin)), host.pins(WHEEL_TOOLS), *target] if is_source(pin) else pin for pin in pins
    ]


def build_requirements(context: BuildContext, pin: Pin, source: Path) -> list[str]:
    def read(entry: Path) -> None:
        with context.cache.scratch() as folder:
            _unpack(source, folder)
            texts = {
                name: (folder / name).read_text("utf-8-sig", "replace") if (folder / name).exists() else ""
                for name in ("pyproject.toml", "setup.py")
            }
        declared = tomllib.loads(texts["pyproject.toml"]).get("build-system", {}).get("requires", ["setuptools"])
        # setuptools would download these while it runs, and it has no network then.
        late = re.search(r"setup_requires\s*=\s*[\[(](.*?)[\])]\s*[,)]", texts["setup.py"], re.DOTALL)
        extra = re.findall(r"""["']([A-Za-z][^"']*)["']""", late[1]) if late else []
        trees.write(entry, "requirements", "\n".join(sorted({*declared, *extra, "wheel"})))

    entry = context.cache.made("wheels", "requirements", pin, read)
    return (entry / "requirements").read_text(encoding="utf-8").splitlines()


def _built(context: BuildContext, pin: Pin, source: Path) -> Path:
    def make(out: Path) -> None:
        root = tool_root(context, WHEEL_TOOLS)
        with context.cache.scratch() as folder, context.progress.step(f"Building a wheel of {pin.name}"):
            _unpack(source, folder / "source")
            for name, wheel in wheels_of(context, build_key(pin), {}).items():
                trees.share(wheel, folder / "wheels" / name)
            root.run(
                ["/opt/uv", "build", "--wheel", *UV_FLAGS, "--python", "/usr/bin/python3", "-o", "/out", "/source"],
                what=f"{pin.name} {pin.version} has no wheel for the image, and building one failed",
                read={**UV, "/wheels": folder / "wheels"},
                write={"/source": folder / "source", "/out": out},
                hint="Add the libraries and compilers it needs to [system] packages, or put a wheel in `wheels`.",
            )

    return next(context.cache.made("wheels", pin.name, wheel_inputs(context, [pin]), make).glob("*.whl"))


def _unpack(source: Path, folder: Path) -> None:
    if zipfile.is_zipfile(source) and not tarfile.is_tarfile(source):
        shutil.unpack_archive(source, folder / ".zip", "zip")
        shutil.copytree(next((folder / ".zip").iterdir()), folder, dirs_exist_ok=True)
        shutil.rmtree(folder / ".zip")
    else:
        with tarfile.open(source) as archive:
            trees.extract(archive, folder, trees.below_top)
