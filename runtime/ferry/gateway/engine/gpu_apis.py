"""What differs between CUDA and Vulkan: how each is set up, and what its list of devices and its errors mean."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.i18n import t
from ferry.settings.gateway import OLDEST_NVIDIA_DRIVER, EngineSettings
from ferry.settings.layout import BACKENDS, DRIVERS, Layout

_INTEGRATED = re.compile(r"ggml_vulkan: (\d+) = .*\| uma: 1")
_CAPABILITY = re.compile(r"Device (\d+): .*, compute capability (\d+)\.(\d)")


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    memory: int
    free: int


class GpuApi(ABC):
    title: str  # As its makers write it. The ids of its devices start so.

    def __init__(self, layout: Layout, settings: EngineSettings) -> None:
        self.name = self.title.lower()
        self.library = layout.content / BACKENDS / self.name / f"libggml-{self.name}.so"
        self._cache, self._settings = layout.cache / "engine", settings
        self._chosen = ",".join(map(str, settings.devices or ()))

    @abstractmethod
    def environment(self) -> dict[str, str]:
        """What the engine needs to find the driver and the chosen devices."""

    @abstractmethod
    def usable(self, devices: Sequence[Device], log: str) -> list[Device]:
        """Of those that the engine lists. Raises: FerryError if there is none, with the fix."""

    @abstractmethod
    def why_none(self, log: str) -> str | None:
        """Why the engine lists no device, and the fix, where its log or the settings tell."""

    @abstractmethod
    def no_gpu(self) -> str:
        """What to say where they do not."""


class Cuda(GpuApi):
    title = "CUDA"

    def environment(self) -> dict[str, str]:
        # Numbered as nvidia-smi does.
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} | ({"CUDA_VISIBLE_DEVICES": self._chosen} if self._chosen else {})

    def usable(self, devices: Sequence[Device], log: str) -> list[Device]:
        unfit = {
            f"CUDA{number}": f"{major}.{minor}"
            for number, major, minor in _CAPABILITY.findall(log)
            if not any(runs_on(each, int(major + minor)) for each in self._settings.cuda_architectures)
        }
        if found := [each for each in devices if each.id not in unfit]:
            return found
        raise FerryError(
            t(
                "The CUDA back end has no code for {name}, of compute capability {capability}. Build again with that "
                "in [engine] cuda_architectures, or with the Vulkan back end if it is below 7.5.",
                name=devices[0].name,
                capability=unfit[devices[0].id],
            )
        )

    def why_none(self, log: str) -> str | None:
        if "libcuda.so.1: cannot open" in log:
            return t(
                "This host has no NVIDIA driver. Install version {oldest} or later, and restart Ferry.",
                oldest=OLDEST_NVIDIA_DRIVER,
            )
        if "driver version is insufficient" in log or "undefined symbol: cu" in log:
            return t(
                "NVIDIA's driver is too old for CUDA 13. Install version {oldest} or later, and restart Ferry.",
                oldest=OLDEST_NVIDIA_DRIVER,
            )
        if "unsupported display driver / cuda driver combination" in log:
            return t("NVIDIA's libraries and its kernel module are of different versions. Reboot the host.")
        if self._chosen:
            return t("CUDA cannot use [engine] devices. Remove that key, or give numbers that `nvidia-smi` shows.")
        return None

    def no_gpu(self) -> str:
        return t(
            "CUDA finds no GPU. If `nvidia-smi` shows one, run `nvidia-modprobe -u -c 0` at each boot, and restart "
            "Ferry."
        )


def runs_on(architecture: str, capability: int) -> bool:
    """Whether code for one of `cuda_architectures` runs on a GPU. 8.6 is given as 86."""
    name, _, kind = architecture.partition("-")
    number = int(name.removesuffix("a"))
    # llama.cpp compiles 12x as 12xa.
    if name.endswith("a") or number // 10 == 12:
        return capability == number
    return capability >= number and (kind != "real" or capability // 10 == number // 10)


class Vulkan(GpuApi):
    title = "Vulkan"

    def environment(self) -> dict[str, str]:
        # A driver compiles its shaders as they are first used, and keeps them in the cache.
        environment = {"VK_LOADER_LAYERS_DISABLE": "~all~", "XDG_CACHE_HOME": str(self._cache)}
        if self._chosen:
            environment["GGML_VK_VISIBLE_DEVICES"] = self._chosen
        # In a container there is no such folder, and its runtime has put the driver in the usual places.
        if DRIVERS.exists():
            environment["VK_DRIVER_FILES"] = self._manifests()
            environment["__EGL_VENDOR_LIBRARY_DIRS"] = str(DRIVERS / "egl")
        return environment

    def usable(self, devices: Sequence[Device], log: str) -> list[Device]:
        # An integrated GPU reports the host's memory as its own, and would only slow a card down.
        integrated = [] if self._chosen else [f"Vulkan{number}" for number in _INTEGRATED.findall(log)]
        return [each for each in devices if each.id not in integrated] or list(devices)

    def why_none(self, log: str) -> str | None:
        if self._chosen:
            return t("Vulkan cannot use [engine] devices. Remove that key, or give numbers that `vulkaninfo` shows.")
        return None

    def no_gpu(self) -> str:
        return t(
            "Vulkan finds no GPU. Install a driver for Vulkan 1.2 or later, let the service's user open /dev/dri or "
            "/dev/nvidia*, and restart Ferry."
        )

    def _manifests(self) -> str:
        """The host's, with each library named so that it is found where the service sees it."""
        written = []
        for manifest in sorted(DRIVERS.glob("vulkan/*.json")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                facts = json.loads(manifest.read_bytes())
                facts["ICD"]["library_path"] = Path(facts["ICD"]["library_path"]).name
                write_atomically(copy := self._cache / manifest.name, json.dumps(facts))
                written.append(str(copy))
        return ":".join(written) or str(DRIVERS / "vulkan")
