"""What every step of a build works with, and the one way in which a step becomes a part."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ferry.errors import FerryError
from ferry.release.format.manifest import FORMAT
from ferry.release.format.parts import PartFile, write_part
from ferry.settings.build import Mirrors
from ferry_builder.cache import Cache
from ferry_builder.downloads import Downloads
from ferry_builder.lockfile import Lock, Pin, SectionKey
from ferry_builder.progress import BuildProgress
from ferry_builder.target import host_architecture

# Raise it when the same inputs should give another tree. The compiled engine and converted models are not affected.
REVISION = 1


@dataclass(frozen=True)
class Recipe:
    """How to make one part. `fill` is given an empty root, and may depend on nothing but `inputs`."""

    name: str
    inputs: object
    fill: Callable[[Path], object]


@dataclass(frozen=True)
class BuiltPart:
    file: PartFile
    tree: Path

    @property
    def name(self) -> str:
        return self.file.part.name


@dataclass(frozen=True)
class BuildContext:
    cache: Cache
    progress: BuildProgress
    mirrors: Mirrors
    offline: bool = False
    lock: Lock = field(default_factory=dict)
    # The target's, as `uname -m` says it.
    architecture: str = field(default_factory=host_architecture)
    # In a cross build, the sections that pin programs for the builder to run.
    host_lock: Lock = field(default_factory=dict)

    @property
    def is_cross(self) -> bool:
        return self.architecture != host_architecture()

    @property
    def host(self) -> "BuildContext":
        """For what runs on the builder. Whatever it makes is shared with a build for the builder's architecture."""
        return replace(self, architecture=host_architecture(), lock=self.host_lock) if self.is_cross else self

    @property
    def downloads(self) -> Downloads:
        return Downloads(self.cache, self.progress, self.offline)

    def pins(self, key: SectionKey) -> tuple[Pin, ...]:
        return self.lock[key].pins

    def tree(self, recipe: Recipe) -> Path:
        def make(tree: Path) -> None:
            with self.progress.step(f"Building {recipe.name}"):
                recipe.fill(tree)

        return self.cache.made("trees", recipe.name, [REVISION, recipe.inputs], make)

    def part(self, recipe: Recipe) -> BuiltPart:
        tree = self.tree(recipe)

        def make(folder: Path) -> None:
            write_part(recipe.name, tree, folder / "part")

        folder = self.cache.made("parts", recipe.name, [FORMAT, tree.name], make)
        file = PartFile.load(folder / "part")
        if file is None:
            raise FerryError(f"The cache entry {folder} is damaged. Delete it and build again.")
        return BuiltPart(file, tree)
