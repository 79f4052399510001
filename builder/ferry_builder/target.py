"""What every image is built on, and for."""

import platform
from pathlib import Path

from ferry.errors import FerryError

SUITE = "trixie"
PYTHON = (3, 13)
GLIBC = (2, 41)
PYTHON_VERSION = f"{PYTHON[0]}.{PYTHON[1]}"
SITE_PACKAGES = f"lib/python{PYTHON_VERSION}/site-packages"
DATA = Path(__file__).parent / "data"

_DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def architecture() -> str:
    """A bundle is for its builder's architecture."""
    machine = platform.machine()
    if platform.system() != "Linux" or machine not in _DEBIAN_ARCHITECTURES:
        known = " or ".join(_DEBIAN_ARCHITECTURES)
        raise FerryError(f"Ferry builds on Linux (WSL counts) for {known}, and this is {platform.system()} {machine}.")
    return machine


def debian_architecture() -> str:
    return _DEBIAN_ARCHITECTURES[architecture()]
