"""The host's GPU driver, found at each start. Its libraries must match its kernel module, so no image holds them."""

import grp
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ferry.i18n import sentences, t
from ferry.settings.gateway import OLDEST_NVIDIA_DRIVER
from ferry.settings.layout import DRIVERS

_MANIFESTS = ("etc/vulkan/icd.d", "usr/local/share/vulkan/icd.d", "usr/share/vulkan/icd.d")
_NVIDIA_DEVICES, _OTHER_DEVICES = "dev/nvidia[0-9]*", "dev/dri/renderD*"
_NO_GPU = t("This host shows no GPU under /dev. If it has one, install its driver, or start nvidia-persistenced.")
_CACHED_LIBRARY = re.compile(rb"(?<=\0)/[^\0]+\.so[^\0/]*")


def vulkan_manifests(root: Path = Path("/")) -> list[Path]:
    return [file for folder in _MANIFESTS for file in sorted(root.glob(f"{folder}/*.json"))]


def gpu_groups() -> dict[str, int]:
    """Those of this host that may open its GPUs, with their ids."""
    found = {}
    for name in ("render", "video"):
        with suppress(KeyError):
            found[name] = grp.getgrnam(name).gr_gid
    return found


def what_is_lacking(backends: Sequence[str], root: Path = Path("/")) -> str | None:
    """What can be told without starting a driver. None where one of `backends` may work."""
    faults = [{"cuda": _cuda_lacks, "vulkan": _vulkan_lacks}[name](root) for name in sorted(backends)]
    return sentences(*dict.fromkeys(faults)) if faults and all(faults) else None


def why_not_cuda(backends: Sequence[str], root: Path = Path("/")) -> str | None:
    """On a host with an NVIDIA card, whether or not another back end may work."""
    return _cuda_lacks(root) if "cuda" in backends and any(root.glob(_NVIDIA_DEVICES)) else None


def _cuda_lacks(root: Path) -> str | None:
    drivers = [root / each.lstrip("/") for each in _cached_libraries(root) if each.endswith("/libcuda.so.1")]
    # It links to a file that is named after the driver's version.
    versions = [found for each in drivers if (found := re.search(r"\.so\.((\d+)\.[\d.]+)$", each.resolve().name))]
    if versions and all(int(each[2]) < OLDEST_NVIDIA_DRIVER for each in versions):
        return t(
            "NVIDIA's driver {version} is too old for CUDA 13. Install version {oldest} or later.",
            version=versions[0][1],
            oldest=OLDEST_NVIDIA_DRIVER,
        )
    if not any(root.glob(_NVIDIA_DEVICES)):
        return t("This host shows no NVIDIA GPU under /dev.") if any(root.glob(_OTHER_DEVICES)) else _NO_GPU
    if not drivers:
        return t("This host has no libcuda.so.1. Install NVIDIA's driver whole, with its CUDA part.")
    if not (root / "dev/nvidia-uvm").exists():
        return t("CUDA needs /dev/nvidia-uvm. Run `nvidia-modprobe -u -c 0` now and at each boot.")
    return None


def _vulkan_lacks(root: Path) -> str | None:
    if not any(root.glob(_NVIDIA_DEVICES)) and not any(root.glob(_OTHER_DEVICES)):
        return _NO_GPU
    if not vulkan_manifests(root):
        return t("This host has no Vulkan driver. Install the GPU maker's driver whole, or mesa-vulkan-drivers.")
    return None


def _cached_libraries(root: Path) -> list[str]:
    with suppress(OSError):
        return list(map(os.fsdecode, _CACHED_LIBRARY.findall((root / "etc/ld.so.cache").read_bytes())))
    return []


def library_folders(root: Path = Path("/")) -> list[Path]:
    """Every folder that the host's loader knows, since a driver opens further libraries as it runs."""
    libraries = _cached_libraries(root)
    for manifest in vulkan_manifests(root):
        with suppress(OSError, ValueError, KeyError, TypeError):
            if "/" in (named := json.loads(manifest.read_bytes())["ICD"]["library_path"]):
                libraries.append(str(Path("/", manifest.parent.relative_to(root), named)))
    files = [root / library.lstrip("/") for library in libraries]
    # Debian reaches NVIDIA's through /etc/alternatives, so the folder that a link ends in counts too.
    folders = {
        folder
        for file in files
        if os.access(file, os.F_OK)
        for folder in (file.parent.resolve(), file.resolve().parent)
    }
    return sorted(folder for folder in folders if os.access(folder, os.R_OK | os.X_OK))


def driver_mounts(root: Path = Path("/")) -> list[str]:
    """Bubblewrap's arguments that show them to the service under DRIVERS, which no sandbox has."""
    arguments: list[str | Path] = ["--dir", DRIVERS, "--dir", DRIVERS / "lib", "--dir", DRIVERS / "vulkan"]
    folders = [(folder, DRIVERS / "host" / folder.relative_to(root)) for folder in library_folders(root)]
    for parent in sorted({each for _, inside in folders for each in inside.parents if DRIVERS in each.parents}):
        arguments += ["--dir", parent]
    for number, (folder, inside) in enumerate(folders):
        arguments += ["--ro-bind", folder, inside, "--symlink", inside, DRIVERS / f"lib/{number:03}"]
    for manifest in {file.name: file for file in reversed(vulkan_manifests(root))}.values():
        arguments += ["--ro-bind-try", manifest, DRIVERS / "vulkan" / manifest.name]
    # Without a screen, NVIDIA's Vulkan is said to start through EGL.
    arguments += ["--ro-bind-try", root / "usr/share/glvnd/egl_vendor.d", DRIVERS / "egl"]
    return [str(word) for word in arguments]
