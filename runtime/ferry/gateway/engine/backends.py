"""What the engine computes on: the bundle's GPU back end where that works on this host, and else the CPU."""

import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ferry.errors import FerryError
from ferry.files import write_atomically
from ferry.gateway.wire import Json
from ferry.i18n import joined, sentences, t
from ferry.process import describe_exit, last_lines, run
from ferry.settings.checks import CheckResult
from ferry.settings.gateway import EngineSettings
from ferry.settings.layout import BACKENDS, DRIVERS, Layout

log = logging.getLogger(__name__)

PROBE_SECONDS = 60
# Past this, a driver is taken to hang. It reads 80 GB from a slow disk.
LOADING_SECONDS = 1200
# The engine outlives a GPU that is lost, and then fails every request.
DEVICE_LOST = b"decode() failed: vk::"
# While it serves. One crash may be chance, but a crash while it loads is not tried again.
MOST_CRASHES = 2
_DEVICE = re.compile(r"^  (Vulkan\d+): (.*) \((\d+) MiB, (\d+) MiB free\)$", re.MULTILINE)
_INTEGRATED = re.compile(r"ggml_vulkan: (\d+) = .*\| uma: 1")
_CHATTER = re.compile(r"^[\d.]+ [DI] .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    memory: int
    free: int


@dataclass(frozen=True)
class Backend:
    name: str = "cpu"
    environment: Mapping[str, str] = field(default_factory=dict)
    libraries: tuple[Path, ...] = ()  # The host's folders, searched after the image's.
    devices: tuple[Device, ...] = ()


CPU = Backend()


def server_command(layout: Layout, backend: Backend) -> tuple[list[str], dict[str, str]]:
    """`llama-server`, and its environment."""
    folder = layout.content / "engine"
    own = [folder, *layout.system.glob("usr/lib/*-linux-gnu")] if backend.libraries else [folder]
    path = ":".join(map(str, [*own, *backend.libraries]))
    command = [*loader_for(layout.system, folder), str(folder / "llama-server")]
    return command, {"LD_LIBRARY_PATH": path, "HOME": str(layout.cache / "engine"), **backend.environment}


def loader_for(system: Path, engine: Path) -> list[str]:
    """Outside the image, the engine still needs the image's C library."""
    if (system / "usr").samefile("/usr"):
        return []
    loader = next(system.glob("usr/lib/*-linux-gnu/ld-linux*"))
    return [str(loader), "--inhibit-cache", "--library-path", f"{engine}:{loader.parent}"]


class Backends:
    def __init__(self, layout: Layout, settings: EngineSettings) -> None:
        self._layout, self._settings = layout, settings
        self._library = layout.content / BACKENDS / "vulkan/libggml-vulkan.so"
        self.in_use = CPU
        self.layers = ""  # How many are on the GPU, as "20/33".
        self._why_cpu = ""
        self._crashes = 0

    def choose(self) -> Backend:
        """Tries the driver in a process of its own, which may hang or crash. Blocks meanwhile."""
        self.in_use = CPU
        if self._library.exists() and self._crashes < MOST_CRASHES:
            try:
                self.in_use, self._why_cpu = self._probed(), ""
            except FerryError as error:
                self.fall_back(str(error))
        return self.in_use

    def fall_back(self, why: str) -> None:
        self.in_use, self._why_cpu = CPU, why
        log.warning("The model runs on the CPU. %s", why)

    def crashed(self, error: str, *, loading: bool) -> None:
        self._crashes += MOST_CRASHES if loading else 1
        if self._crashes >= MOST_CRASHES:
            advice = t("Update the GPU's driver, or lower context or parallel under [model], and restart Ferry.")
            self.fall_back(joined("\n", [sentences(t("It failed on the GPU."), advice), error]))

    def status(self) -> Json:
        on_gpu = self.in_use is not CPU
        gpus = [{"name": each.name, "memory": each.memory} for each in self.in_use.devices]
        return {"backend": self.in_use.name, "gpus": gpus, "gpu_layers": self.layers * on_gpu, "why_cpu": self._why_cpu}

    def checks(self, *, local_only: bool) -> list[CheckResult]:
        """A site's GPU is no fault of a release, so it undoes no upgrade."""
        if not self._library.exists():
            return []
        if local_only:
            return [
                CheckResult(name="gpu", status="skipped", detail=t("not rehearsed: it needs the site"), local=False)
            ]
        if self.in_use is not CPU:
            names = ", ".join(each.name for each in self.in_use.devices)
            detail = t("{layers} layers on {names}, through Vulkan", layers=self.layers, names=names)
            return [CheckResult(name="gpu", status="ok", detail=detail, local=False)]
        detail = sentences(t("The model runs on the CPU."), self._why_cpu)
        return [CheckResult(name="gpu", status="failed" if self._crashes else "skipped", detail=detail, local=False)]

    def _probed(self) -> Backend:
        if self._settings.devices == ():
            raise FerryError(t("[engine] devices is empty."))
        environment = {"GGML_BACKEND_PATH": str(self._library), "VK_LOADER_LAYERS_DISABLE": "~all~"}
        # A driver compiles its shaders as they are first used, and keeps them there.
        environment["XDG_CACHE_HOME"] = str(self._layout.cache / "engine")
        if self._settings.devices:
            environment["GGML_VK_VISIBLE_DEVICES"] = ",".join(map(str, self._settings.devices))
        # In a container there is no such folder, and its runtime has put the driver in the usual places.
        if DRIVERS.exists():
            environment["VK_DRIVER_FILES"] = self._manifests()
            environment["__EGL_VENDOR_LIBRARY_DIRS"] = str(DRIVERS / "egl")
        libraries = tuple(sorted(DRIVERS.glob("lib/*")))
        command, whole = server_command(self._layout, Backend("vulkan", environment, libraries))
        done = run(
            [*command, "--verbose", "--list-devices"],
            env=whole | {"VK_LOADER_DEBUG": "error"},
            cwd=self._layout.content / "engine",
            timeout=PROBE_SECONDS,
            check=False,
            hint=t("The GPU's driver hangs: see `dmesg`."),
        )
        found = _DEVICE.findall(done.stdout)
        if done.returncode or not found:
            raise FerryError(sentences(self._why_none(done.returncode), last_lines(_CHATTER.sub("", done.stderr), 3)))
        # An integrated GPU reports the host's memory as its own, and would only slow a card down.
        integrated = (
            [] if self._settings.devices else [f"Vulkan{number}" for number in _INTEGRATED.findall(done.stderr)]
        )
        found = [each for each in found if each[0] not in integrated] or found
        devices = tuple(Device(id_, name, int(total) << 20, int(free) << 20) for id_, name, total, free in found)
        return Backend("vulkan", environment, libraries, devices)

    def _why_none(self, status: int) -> str:
        if self._settings.devices:
            return t("Vulkan cannot use [engine] devices. Remove that key, or give numbers that `vulkaninfo` shows.")
        if status:
            return t("Trying the GPU's driver {ended}. Update the driver.", ended=describe_exit(status))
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
                write_atomically(copy := self._layout.cache / "engine" / manifest.name, json.dumps(facts))
                written.append(str(copy))
        return ":".join(written) or str(DRIVERS / "vulkan")
