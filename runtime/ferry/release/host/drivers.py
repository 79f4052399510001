"""The host's GPU driver, found at each start. Its libraries must match its kernel module, so no image holds them."""

import grp
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from ferry.i18n import t
from ferry.settings.layout import DRIVERS

_MANIFESTS = ("etc/vulkan/icd.d", "usr/local/share/vulkan/icd.d", "usr/share/vulkan/icd.d")
_DEVICES = ("dev/dri/renderD*", "dev/nvidia[0-9]*")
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


def what_is_lacking(root: Path = Path("/")) -> str | None:
    """What can be told without starting a driver."""
    if not any(device for pattern in _DEVICES for device in root.glob(pattern)):
        return t("This host shows no GPU under /dev. If it has one, install its driver, or start nvidia-persistenced.")
    if not vulkan_manifests(root):
        return t("This host has no Vulkan driver. Install the GPU maker's driver whole, or mesa-vulkan-drivers.")
    return None


def library_folders(root: Path = Path("/")) -> list[Path]:
    """Every folder that the host's loader knows, since a driver opens further libraries as it runs."""
    libraries: list[str] = []
    with suppress(OSError):
        libraries += map(os.fsdecode, _CACHED_LIBRARY.findall((root / "etc/ld.so.cache").read_bytes()))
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
