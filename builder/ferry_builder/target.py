"""What every image is built on, and for."""

import platform
from pathlib import Path

from ferry.errors import FerryError, UsageError

SUITE = "trixie"
PYTHON = (3, 13)
GLIBC = (2, 41)
PYTHON_VERSION = f"{PYTHON[0]}.{PYTHON[1]}"
SITE_PACKAGES = f"lib/python{PYTHON_VERSION}/site-packages"
DATA = Path(__file__).parent / "data"
# The one architecture that another can build for, and the prefix of its compilers.
CROSS_TARGET = "aarch64"
CROSS_TRIPLET = f"{CROSS_TARGET}-linux-gnu"

_DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def host_architecture() -> str:
    """The builder's own, which a bundle is for unless --arch names another."""
    machine = platform.machine()
    if platform.system() != "Linux" or machine not in _DEBIAN_ARCHITECTURES:
        known = " or ".join(_DEBIAN_ARCHITECTURES)
        raise FerryError(f"Ferry builds on Linux (WSL counts) for {known}, and this is {platform.system()} {machine}.")
    return machine


def target_architecture(asked: str | None) -> str:
    """What --arch means. Debian's names count too."""
    host = host_architecture()
    wanted = (asked or host).lower()
    target = next((name for name, debian in _DEBIAN_ARCHITECTURES.items() if wanted in (name, debian)), None)
    if target is None:
        raise UsageError(f'--arch takes {" or ".join(_DEBIAN_ARCHITECTURES)}, not "{asked}".')
    if target not in (host, CROSS_TARGET):
        raise UsageError(f"A file for {target} cannot be built on {host}. Build it on an {target} machine.")
    return target


def debian_architecture(architecture: str) -> str:
    return _DEBIAN_ARCHITECTURES[architecture]
