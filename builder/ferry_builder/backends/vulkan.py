"""The Vulkan back end, for a GPU of any maker."""

import shutil
from pathlib import Path

from ferry.settings.layout import BACKENDS
from ferry_builder import engine, trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.groups import VULKAN_TOOLS

VULKAN_FLAGS = (*engine.FLAGS, "-DGGML_VULKAN=ON")
_TARGET = "ggml-vulkan"


def vulkan_recipe(context: BuildContext) -> Recipe:
    """Vulkan's loader comes with the Debian group of that name, and its drivers from the host."""
    inputs = [[pin.hash for pin in (*context.pins(engine.ENGINE), *context.pins(VULKAN_TOOLS))], VULKAN_FLAGS]

    def make(folder: Path) -> None:
        with engine.compiling(context, "Compiling the Vulkan back end", VULKAN_TOOLS, VULKAN_FLAGS, [_TARGET]) as made:
            shutil.copy(made / f"lib{_TARGET}.so", folder)

    def fill(tree: Path) -> None:
        library = context.cache.made("engine", "vulkan", inputs, make) / f"lib{_TARGET}.so"
        trees.share(library, tree / "ferry" / BACKENDS / "vulkan" / library.name)

    return Recipe("engine:vulkan", inputs, fill)
