"""The groups of Debian packages: those that are parts of the image, and those that only the build runs."""

from collections.abc import Sequence
from pathlib import Path

from ferry.errors import FerryError
from ferry.process import run
from ferry_builder import trees
from ferry_builder.context import BuildContext, Recipe
from ferry_builder.debian.unpacking import make_root, remove_overlap, unpack
from ferry_builder.downloads import Address, GoneError
from ferry_builder.lockfile import Pin, SectionKey
from ferry_builder.mirrors import apt_proxy, debian_mirror
from ferry_builder.sysroot import Sysroot
from ferry_builder.target import CROSS_TARGET, CROSS_TRIPLET

SYSTEM, BROWSER, NODE, PACKAGES, VULKAN = IMAGE_GROUPS = tuple(
    SectionKey("debian", name) for name in ("system", "browser", "node", "packages", "vulkan")
)
VULKAN_TOOLS = SectionKey("debian", "tools.vulkan")
COMPILER, CONVERTER, NPM, WHEEL_TOOLS, ADDON_TOOLS, BUBBLEWRAP_TOOLS = (
    SectionKey("debian", f"tools.{name}") for name in ("compiler", "converter", "npm", "wheels", "addons", "bubblewrap")
)
# Only a cross build has these. The last two hold files of the target's.
CROSS_COMPILER, EMULATOR, CROSS_LIBRARIES, KERNEL = (
    SectionKey("debian", f"tools.{name}") for name in ("cross-compiler", "emulator", "cross-libraries", "kernel")
)
KERNEL_PACKAGE = "linux-image-cloud-arm64"

_ANY_ROOT = ("bubblewrap", "coreutils", "dash")
_SHELL_TOOLS = ("bash", "findutils", "grep", "gzip", "mawk", "sed", "tar")
CONTENTS: dict[SectionKey, tuple[str, ...]] = {
    SYSTEM: (
        *(*_ANY_ROOT, *_SHELL_TOOLS, "base-files", "busybox-static", "ca-certificates", "diffutils", "libc-bin"),
        # Wheels and the engine expect these three of any Linux.
        *("libatomic1", "libgomp1", "libstdc++6"),
        *("python3", "tzdata", "tzdata-legacy"),
    ),
    BROWSER: ("chromium-headless-shell", "fonts-wqy-microhei", "libnss3-tools"),
    NODE: ("nodejs",),
    PACKAGES: (),
    VULKAN: ("libvulkan1",),
    VULKAN_TOOLS: (*_ANY_ROOT, "cmake", "g++", "glslc", "libvulkan-dev", "ninja-build", "spirv-headers"),
    COMPILER: (*_ANY_ROOT, "cmake", "g++", "ninja-build"),
    # Debian's torch is for the CPU alone. PyPI's brings gigabytes of CUDA.
    CONVERTER: (*_ANY_ROOT, "python3-torch"),
    NPM: (*_ANY_ROOT, "npm"),
    WHEEL_TOOLS: (*_ANY_ROOT, *_SHELL_TOOLS, "g++", "make", "pkgconf", "python3-dev"),
    ADDON_TOOLS: (*_ANY_ROOT, *_SHELL_TOOLS, "g++", "make", "npm", "python3"),
    BUBBLEWRAP_TOOLS: (*_ANY_ROOT, "gcc", "libc6-dev", "libcap-dev", "patch", "sed"),
    CROSS_COMPILER: (*_ANY_ROOT, "cmake", f"g++-{CROSS_TRIPLET}", "ninja-build", "patch", "sed"),
    EMULATOR: (*_ANY_ROOT, "busybox-static", "e2fsprogs", "qemu-system-arm", "qemu-user"),
    CROSS_LIBRARIES: ("libcap-dev",),
}
# A browser with no screen uses none of these, and they would be a third of the image.
LEFT_OUT = {BROWSER: ("mesa-libgallium", "x11-utils", "xdg-utils")}


class LeftMirrorError(FerryError):
    """A pinned package is neither in the cache nor on the mirror."""

    def __init__(self, key: SectionKey, pin: Pin, cause: GoneError) -> None:
        super().__init__(str(cause))
        self.key = key
        self.pin = pin


def shipped(context: BuildContext, key: SectionKey) -> list[Pin]:
    """The pins of an image's group, less the packages that an earlier group brings."""
    taken = {pin.name for earlier in _before(context, key) for pin in context.pins(earlier)}
    return [pin for pin in context.pins(key) if pin.name not in taken]


def group_recipe(context: BuildContext, key: SectionKey) -> Recipe:
    pins = shipped(context, key)
    earlier = [group_recipe(context, other) for other in _before(context, key)]

    def fill(tree: Path) -> None:
        unpack(fetch(context, key, pins), tree)
        if key == SYSTEM:
            make_root(tree)
        remove_overlap(tree, [context.tree(recipe) for recipe in earlier])
        compiles_itself = key == SYSTEM and not context.is_cross
        (Sysroot(tree) if compiles_itself else system_root(context)).compile_python(tree, "usr/lib")

    return Recipe(key.owner, [pins, [recipe.inputs for recipe in earlier]], fill)


def loader_cache_recipe(context: BuildContext) -> Recipe:
    """`ctypes.util.find_library` knows only the libraries that this lists, and those come from every group."""
    groups = [group_recipe(context, key) for key in IMAGE_GROUPS if key in context.lock]

    def fill(tree: Path) -> None:
        with context.cache.scratch() as root:
            for group in groups:
                trees.overlay(context.tree(group), root)
            # ldconfig knows only its own architecture's libraries. It and this qemu are both static.
            qemu = [tool_root(context, EMULATOR).tree / f"usr/bin/qemu-{CROSS_TARGET}"] if context.is_cross else []
            run([*qemu, root / "usr/sbin/ldconfig", "-r", root, "-X", "--ignore-aux-cache"])
            trees.share(root / "etc/ld.so.cache", tree / "etc/ld.so.cache")

    return Recipe("loader-cache", [group.inputs for group in groups], fill)


def system_root(context: BuildContext) -> Sysroot:
    """The builder's, whose bytecode suits every architecture."""
    return Sysroot(context.tree(group_recipe(context.host, SYSTEM)))


def tool_root(context: BuildContext, key: SectionKey) -> Sysroot:
    return Sysroot(unpacked(context.host, key))


def unpacked(context: BuildContext, key: SectionKey) -> Path:
    """A group that only the build uses, as a root file system."""

    def fill(tree: Path) -> None:
        unpack(fetch(context, key, context.pins(key)), tree)
        make_root(tree)

    return context.tree(Recipe(key.owner, context.pins(key), fill))


def _before(context: BuildContext, key: SectionKey) -> list[SectionKey]:
    return [earlier for earlier in IMAGE_GROUPS[: IMAGE_GROUPS.index(key)] if earlier in context.lock]


def fetch(context: BuildContext, key: SectionKey, pins: Sequence[Pin]) -> list[Path]:
    def locate(pin: Pin) -> Address:
        url = debian_mirror(context.mirrors).url(pin.file)
        return Address(url, proxy=apt_proxy(url))

    try:
        return context.downloads.fetch(f"Debian packages for {key.owner}", pins, locate)
    except GoneError as gone:
        raise LeftMirrorError(key, gone.pin or pins[0], gone) from None
