"""What the engine computes on: the first of the bundle's GPU back ends that works on this host, and else the CPU."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ferry.errors import FerryError
from ferry.gateway.engine.gpu_apis import Cuda, Device, GpuApi, Vulkan
from ferry.gateway.wire import Json
from ferry.i18n import joined, sentences, t
from ferry.process import describe_exit, last_lines, run
from ferry.settings.checks import CheckResult
from ferry.settings.gateway import EngineSettings
from ferry.settings.layout import DRIVERS, Layout

log = logging.getLogger(__name__)

PROBE_SECONDS = 60
# Past this, a driver is taken to hang. It reads 80 GB from a slow disk.
LOADING_SECONDS = 1200
# The engine outlives a GPU that is lost, and then fails every request.
DEVICE_LOST = b"decode() failed: vk::"
# While it serves. One crash may be chance, but a crash while it loads is not tried again.
MOST_CRASHES = 2
_DEVICE = re.compile(r"^  ((?:CUDA|Vulkan)\d+): (.*) \((\d+) MiB, (\d+) MiB free\)$", re.MULTILINE)
# The engine's lines of no interest, and the stamp of each other line.
_CHATTER = re.compile(r"^[\d.]+ (?:[DI] .*\n|[WE] )", re.MULTILINE)


@dataclass(frozen=True)
class Backend:
    name: str = "cpu"
    environment: Mapping[str, str] = field(default_factory=dict)
    libraries: tuple[Path, ...] = ()  # Its own folder and the host's, searched after the image's.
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
        apis = (Cuda(layout, settings), Vulkan(layout, settings))
        self._apis = {api.name: api for api in apis if api.library.exists()}
        self.in_use = CPU
        self.layers = ""  # How many are on the GPU, as "20/33".
        self._why_not: dict[str, str] = {}
        self._crashes: Counter[str] = Counter()

    def choose(self) -> Backend:
        """Tries each driver in a process of its own, which may hang or crash. Blocks meanwhile."""
        self.in_use = CPU
        for name, api in self._apis.items():
            if self._crashes[name] < MOST_CRASHES:
                try:
                    self.in_use = self._probed(api)
                except FerryError as error:
                    self._pass_over(name, str(error))
                else:
                    self._why_not.pop(name, None)
                    break
        return self.in_use

    def fall_back(self, why: str) -> None:
        self._pass_over(self.in_use.name, why)
        self.in_use = CPU

    def crashed(self, error: str, *, loading: bool) -> None:
        self._crashes[self.in_use.name] += MOST_CRASHES if loading else 1
        if self._crashes[self.in_use.name] >= MOST_CRASHES:
            advice = t("Update the GPU's driver, or lower context or parallel under [model], and restart Ferry.")
            self.fall_back(joined("\n", [sentences(t("It failed on the GPU."), advice), error]))

    def status(self) -> Json:
        gpus = [{"name": each.name, "memory": each.memory} for each in self.in_use.devices]
        layers, why_cpu = ("", self._reasons()) if self.in_use is CPU else (self.layers, "")
        return {"backend": self.in_use.name, "gpus": gpus, "gpu_layers": layers, "why_cpu": why_cpu}

    def checks(self, *, local_only: bool) -> list[CheckResult]:
        """A site's GPU is no fault of a release, so it undoes no upgrade."""
        if not self._apis:
            return []
        if local_only:
            return [
                CheckResult(name="gpu", status="skipped", detail=t("not rehearsed: it needs the site"), local=False)
            ]
        if self.in_use is not CPU:
            names, api = ", ".join(each.name for each in self.in_use.devices), self._apis[self.in_use.name].title
            detail = t("{layers} layers on {names}, through {api}", layers=self.layers, names=names, api=api)
            if passed_over := self._reasons():
                detail = joined("\n", [detail, passed_over])
            return [CheckResult(name="gpu", status="ok", detail=detail, local=False)]
        detail = sentences(t("The model runs on the CPU."), self._reasons())
        return [CheckResult(name="gpu", status="failed" if self._crashes else "skipped", detail=detail, local=False)]

    def _pass_over(self, name: str, why: str) -> None:
        self._why_not[name] = why
        log.warning("The model does not run through %s. %s", self._apis[name].title, why)

    def _reasons(self) -> str:
        return joined("\n", dict.fromkeys(self._why_not.values()))

    def _probed(self, api: GpuApi) -> Backend:
        if self._settings.devices == ():
            raise FerryError(t("[engine] devices is empty."))
        environment = {"GGML_BACKEND_PATH": str(api.library), **api.environment()}
        # The part's own cuBLAS goes before one that the host may have.
        backend = Backend(api.name, environment, (api.library.parent, *sorted(DRIVERS.glob("lib/*"))))
        command, whole = server_command(self._layout, backend)
        done = run(
            [*command, "--verbose", "--list-devices"],
            env=whole | {"VK_LOADER_DEBUG": "error"},
            cwd=self._layout.content / "engine",
            timeout=PROBE_SECONDS,
            check=False,
            hint=t("The GPU's driver hangs: see `dmesg`."),
        )
        listed = _DEVICE.findall(done.stdout)
        found = [Device(id_, name, int(total) << 20, int(free) << 20) for id_, name, total, free in listed]
        if done.returncode or not found:
            crash = t("Trying the GPU's driver {ended}. Update the driver.", ended=describe_exit(done.returncode))
            why = api.why_none(done.stderr) or (crash if done.returncode else api.no_gpu())
            raise FerryError(sentences(why, last_lines(_CHATTER.sub("", done.stderr), 3)))
        return replace(backend, devices=tuple(api.usable(found, done.stderr)))
