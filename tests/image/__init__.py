"""The image that tests run in: the starter bundle without its models, and so without the engine.

Its parts come from the user's cache, so only the first use is slow.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from rich.console import Console

from ferry.release.format.parts import PartFile
from ferry.sandbox import plan
from ferry.settings.bundle import Bundle
from ferry_builder import trees
from ferry_builder.building import BuiltImage, make_image
from ferry_builder.cache import Cache
from ferry_builder.context import BuildContext, BuiltPart
from ferry_builder.progress import BuildProgress
from ferry_builder.project import load_project, read_bundle
from ferry_builder.starter import STARTER
from ferry_builder.target import host_architecture

# Taken now, because tests change HOME.
CACHE = Cache.of_user()


def image_of(folder: Path, bundle: Bundle | None = None, architecture: str = host_architecture()) -> BuiltImage:
    """Build a project's parts, and leave its folder as it is."""
    bundle = bundle or read_bundle(folder)
    progress = BuildProgress(Console(stderr=True, force_interactive=False))
    context = BuildContext(CACHE, progress, bundle.mirrors, architecture=architecture)
    return make_image(load_project(folder, bundle, CACHE, architecture), context, save=False)


def write_project(folder: Path, bundle_toml: str) -> Path:
    """A project with the starter's lock, so that it shares the starter's cached parts."""
    trees.write(folder, "bundle.toml", bundle_toml)
    shutil.copyfile(STARTER / "bundle.lock", folder / "bundle.lock")
    return folder


@cache
def starter_image() -> BuiltImage:
    settings = read_bundle(STARTER).model_dump(exclude_unset=True, exclude={"model", "embedding"})
    return image_of(STARTER, Bundle.model_validate(settings))


@cache
def starter_with_models() -> BuiltImage:
    """For tests marked `full`: from a cold cache this compiles the engine and converts both models."""
    return image_of(STARTER)


def parts() -> list[PartFile]:
    return [part.file for part in starter_image().parts]


@contextmanager
def unpacked(built: Sequence[BuiltPart] | None = None) -> Iterator[Path]:
    """The root of an image, by default the test image's. Its files are the cache's own: never write into one."""
    with CACHE.scratch() as root:
        for part in built or starter_image().parts:
            trees.overlay(part.tree, root)
        root.chmod(0o755)
        yield root


def bubblewrap_of(root: Path) -> list[str | Path]:
    """The image's own, so that the machine needs none."""
    return [*plan.bubblewrap_of(root)]
