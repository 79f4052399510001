"""Bringing a lock up to date with a project. A section whose wants are unchanged is kept as it is."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ferry.errors import FerryError
from ferry_builder import bubblewrap, npm
from ferry_builder.backends import cuda
from ferry_builder.context import BuildContext
from ferry_builder.debian import groups
from ferry_builder.debian.resolving import Apt, NoSourceError
from ferry_builder.engine import ENGINE, SOURCE
from ferry_builder.lockfile import Lock, LockSection, Pin, SectionKey
from ferry_builder.models.weights import CONVERTER_LIBRARIES, CONVERTER_REQUIREMENTS, BundledModel
from ferry_builder.project import Project
from ferry_builder.python import wheels
from ferry_builder.python.resolving import resolve
from ferry_builder.runtime import CONSOLE, RUNTIME, console_requirements, resolve_runtime, runtime_requirements

# Marks a cross build's section that pins programs for the builder.
_HOSTED = "host."
_FOR_X86 = re.compile("x64|x86|amd64")


def hosted(key: SectionKey) -> SectionKey:
    return SectionKey(key.kind, _HOSTED + key.owner)


class Locker:
    """Fills `context.lock` with the sections that a project needs, and no others.

    A cross build is given the sections of the builder's own architecture as `native`, and never changes them. It
    starts from the tools that they pin, so that a model is converted once.
    """

    def __init__(
        self, project: Project, context: BuildContext, previous: Lock, *, frozen: bool, native: Lock | None = None
    ) -> None:
        self._project = project
        self._context = context
        self._previous = previous
        self._frozen = frozen
        self._native = native or {}
        self._apt = Apt(context)
        self._tools, self._command = self, "ferry lock"
        if context.is_cross:
            own = {
                SectionKey(key.kind, key.owner.removeprefix(_HOSTED)): section
                for key, section in previous.items()
                if key.owner.startswith(_HOSTED)
            }
            self._tools = Locker(project, context.host, self._native | own, frozen=frozen)
            self._tools._command = self._command = f"ferry lock --arch {context.architecture}"

    def run(self) -> None:
        project, tools = self._project, self._tools
        self._debian(groups.SYSTEM)
        if project.needs_browser:
            self._debian(groups.BROWSER)
        if project.needs_node:
            self._debian(groups.NODE)
        if project.bundle.system.packages:
            self._debian(groups.PACKAGES, project.bundle.system.packages)
        if self._context.is_cross:
            for key in (groups.SYSTEM, groups.CROSS_COMPILER, groups.EMULATOR):
                tools._debian(key)
            self._settle(groups.KERNEL, [groups.KERNEL_PACKAGE], lambda _: self._kernel())
        self._bubblewrap()
        tools._debian(groups.NPM)
        self._settle(RUNTIME, runtime_requirements(), lambda _: resolve_runtime(self._context))
        self._npm(CONSOLE, console_requirements())
        if project.needs_engine:
            self._engine()
        if "vulkan" in project.bundle.engine.backends:
            self._debian(groups.VULKAN)
            self._debian(groups.VULKAN_TOOLS)
        if "cuda" in project.bundle.engine.backends:
            for key, wanted in cuda.REQUIREMENTS.items():
                self._pypi(key, wanted, {}, wheels_only=True)
        for model in project.models:
            self._model(model)
        for code in project.code:
            if code.pypi_key:
                self._pypi(code.pypi_key, code.requirements, code.local)
            if code.npm_key:
                self._npm(code.npm_key, code.npm)
        # Also those that it shares, so that no later change to the builder's own moves them.
        self._context.lock.update({hosted(key): section for key, section in self._context.host_lock.items()})

    def _settle(
        self, key: SectionKey, wants: Sequence[str], choose: Callable[[Sequence[Pin]], Sequence[Pin]]
    ) -> tuple[Pin, ...]:
        """`choose` is given the pins that the section had, to keep those that it can."""
        section = self._context.lock.get(key) or self._previous.get(key)
        if section is None or section.wants != tuple(wants):
            why = f"{self._project.lock_file} {'is out of date for' if section else 'has no pins for'} {key}"
            if self._frozen:
                raise FerryError(f"{why}, and --locked forbids changing it. Run `{self._command}`.")
            if key.kind != "models":
                self._context.downloads.require_network(why)
            with self._context.progress.step(f"Locking {key}"):
                section = LockSection(wants=tuple(wants), pins=tuple(choose(section.pins if section else ())))
        self._context.lock[key] = section
        return section.pins

    def _debian(self, key: SectionKey, more: Sequence[str] = ()) -> None:
        wants = sorted({*groups.CONTENTS[key], *more})

        def choose(had: Sequence[Pin]) -> list[Pin]:
            # A compiler's packages need each other's exact versions, so tools are always chosen afresh.
            system = self._context.lock.get(groups.SYSTEM)
            kept = [*had, *(system.pins if system else ())] if key in groups.IMAGE_GROUPS else []
            by_name = {pin.name: pin for pin in kept}
            return [by_name.get(pin.name, pin) for pin in self._apt.resolve(wants, groups.LEFT_OUT.get(key, ()))]

        self._settle(key, wants, choose)

    def _bubblewrap(self) -> None:
        """An earlier Ferry's lock pins no source, and some mirrors have none. Both must still build."""
        warning = "Warning: the image gets Debian's build of bubblewrap, so it needs Linux 5.6 or later."
        if bubblewrap.SOURCE not in self._previous and (self._frozen or self._context.offline):
            self._context.progress.notice(f"{warning} For older kernels, run `ferry lock`, which pins its source.")
            return
        try:
            self._settle(
                bubblewrap.SOURCE, [bubblewrap.PACKAGE], lambda _: self._apt.resolve_source(bubblewrap.PACKAGE)
            )
        except NoSourceError as error:
            self._context.progress.notice(f"{warning} Older kernels need a mirror with source packages:\n{error}")
            return
        self._debian(groups.CROSS_LIBRARIES if self._context.is_cross else groups.BUBBLEWRAP_TOOLS)

    def _kernel(self) -> list[Pin]:
        """The package that holds the kernel itself, without the tools that would install it."""
        return [pin for pin in self._apt.resolve([groups.KERNEL_PACKAGE]) if pin.name.startswith("linux-")]

    def _engine(self) -> None:
        if not self._context.is_cross:
            self._debian(groups.COMPILER)
        self._settle(ENGINE, [f"{SOURCE.name}=={SOURCE.version}"], lambda _: [SOURCE])

    def _pypi(
        self, key: SectionKey, wanted: Sequence[str], local: Mapping[str, Path], *, wheels_only: bool = False
    ) -> None:
        context = self._context
        wants = [*wanted, *(f"{file.name} {context.cache.hash_of(file)}" for file in local.values())]
        # Both architectures get the same versions, where they can.
        native = self._native[key].pins if key in self._native else ()
        pins = self._settle(
            key, wants, lambda had: resolve(context, key.owner, wanted, had or native, local, wheels_only=wheels_only)
        )
        sources = [pin for pin in pins if wheels.is_source(pin)]
        for pin, file in wheels.files_of(context, key.owner, sources, local).items():
            if context.is_cross:
                context.progress.notice(
                    f"Notice: {key.owner}: {pin.name} {pin.version} has no wheel for {context.architecture}. "
                    "One can be built here only if it is pure Python."
                )
            needs = wheels.build_requirements(context, pin, file)
            self._tools._debian(groups.WHEEL_TOOLS, self._project.bundle.system.packages)
            self._tools._pypi(wheels.build_key(pin), needs, {}, wheels_only=True)

    def _npm(self, key: SectionKey, wanted: Sequence[str]) -> None:
        native = self._native.get(key)
        # The same versions too, unless npm chose some of them by the platform, which their names then tell.
        suits = native and native.wants == tuple(wanted) and not any(_FOR_X86.search(pin.name) for pin in native.pins)
        pins = self._settle(
            key, wanted, lambda _: native.pins if native and suits else npm.resolve(self._context, key.owner, wanted)
        )
        if any(pin.scripts for pin in pins) and not self._context.is_cross:
            self._debian(groups.ADDON_TOOLS, self._project.bundle.system.packages)

    def _model(self, model: BundledModel) -> None:
        self._settle(model.key, model.source.wants(self._context), lambda _: model.source.resolve(self._context))
        if not model.source.is_gguf:
            self._tools._engine()
            self._tools._debian(groups.CONVERTER)
            self._tools._pypi(CONVERTER_LIBRARIES, CONVERTER_REQUIREMENTS, {}, wheels_only=True)
