"""Virtual environments, made at the paths that they have in the image."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from ferry_builder import trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.groups import system_root
from ferry_builder.lockfile import SectionKey
from ferry_builder.python.resolving import uv_platform
from ferry_builder.python.wheels import UV, UV_FLAGS, wheel_inputs, wheels_of
from ferry_builder.target import PYTHON_VERSION, SITE_PACKAGES


def venv_recipe(context: BuildContext, name: str, key: SectionKey, path: str, local: Mapping[str, Path]) -> Recipe:
    pins = context.pins(key)

    def fill(tree: Path) -> None:
        wheels = wheels_of(context, key, local)
        system = system_root(context)
        settings = f"home = /usr/bin\ninclude-system-site-packages = false\nversion = {PYTHON_VERSION}\n"
        trees.write(tree, f"{path}/pyvenv.cfg", settings)
        (tree / path / SITE_PACKAGES).mkdir(parents=True)
        for program in ("python", "python3"):
            trees.link(tree, f"{path}/bin/{program}", f"/usr/bin/python{PYTHON_VERSION}")
        if not pins:
            return
        with context.cache.scratch() as folder:
            for file, wheel in wheels.items():
                trees.share(wheel, folder / file)
            install = ["/opt/uv", "pip", "install", *UV_FLAGS, "--no-deps", "--python", f"/{path}/bin/python"]
            install += ["--python-platform", uv_platform(context)] if context.is_cross else []
            system.run(
                [*install, "--link-mode", "copy", *(f"{pin.name}=={pin.version}" for pin in pins)],
                what=f"Installing the packages of {key.owner}",
                read={**UV, "/wheels": folder},
                write={"/ferry": tree / "ferry", "/var/tmp": _emptied(folder / "tmp")},
                # Two packages may hold one path, and then the order of installing decides.
                env={"UV_NO_INSTALLER_METADATA": "1", "UV_CONCURRENT_INSTALLS": "1", "TMPDIR": "/var/tmp"},
            )
        (tree / path / ".lock").unlink(missing_ok=True)
        system.compile_python(tree, f"{path}/lib")

    return Recipe(name, [path, PYTHON_VERSION, wheel_inputs(context, pins)], fill)


def loan_recipe(name: str, venv: str, borrowed: str) -> Recipe:
    """Lets one venv import from another, after its own packages."""
    own = f"{venv}/{SITE_PACKAGES}"
    way = posixpath.relpath(f"/{borrowed}/{SITE_PACKAGES}", f"/{own}")
    return Recipe(name, [own, way], lambda tree: trees.write(tree, f"{own}/ferry-loan.pth", f"{way}\n"))


def _emptied(folder: Path) -> Path:
    """Room on disk for uv to unpack in: the sandbox's own /tmp is memory."""
    folder.mkdir()
    return folder
