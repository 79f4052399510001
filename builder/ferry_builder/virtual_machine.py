"""An arm64 host in qemu, with only a kernel and busybox, and no network. It needs no root.

A whole machine is emulated, because qemu's user mode cannot make the namespaces that the sandboxes need.
"""

import lzma
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ferry.errors import FerryError
from ferry.process import last_lines
from ferry_builder import trees
from ferry_builder.context import BuildContext
from ferry_builder.debian import groups
from ferry_builder.pack_installer import BUSYBOX
from ferry_builder.sysroot import Sysroot
from ferry_builder.target import DATA

_MODULES = ("virtio_mmio", "virtio_blk")
_SPARE_BYTES = 2 << 30
_QEMU = (
    # ARMv8.0, the oldest that servers have.
    *("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-m", "4096"),
    # Its clock counts instructions, so that no time limit inside depends on how slow or busy the builder is.
    *("-icount", "shift=0", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:/machine/console"),
    *("-kernel", "/kernel", "-initrd", "/machine/initrd"),
    *("-append", "console=ttyAMA0 quiet panic=-1 random.trust_bootloader=on"),
    *("-drive", "file=/machine/image,format=raw,if=none,id=disk,cache=unsafe"),
    *("-device", "virtio-blk-device,drive=disk"),
)


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str


@dataclass(frozen=True)
class VirtualMachine:
    tools: Sysroot
    busybox: Path
    kernel: Path
    # Those that the kernel needs to read its disk, compressed with xz.
    modules: Sequence[Path] = ()

    def run(self, script: str, files: Sequence[Path], scratch: Path, room: int) -> Output:
        """Boot, and run `script` as a user who finds `files` in /media and may write `room` bytes in /rehearsal.

        Raises:
            FerryError: the machine stopped before the script began.
        """
        folder = scratch / "machine"
        self._lay_out(folder, script, files)

        def tool(*command: str) -> str:
            read, write = {"/kernel": self.kernel}, {"/machine": folder}
            hint = "It needs 4 GB of memory. To do without the rehearsal, build with --no-rehearse."
            return self.tools.run(command, what="Emulating arm64", read=read, write=write, cwd="/machine", hint=hint)

        try:
            size = sum(file.stat().st_size for file in files) + room + _SPARE_BYTES
            tool("sh", "-c", "cd initial && busybox find . | busybox cpio -o -H newc >../initrd")
            tool("mke2fs", "-q", "-t", "ext4", "-m", "0", "-O", "^has_journal", "-d", "disk", "image", f"{size >> 10}k")
            tool(*_QEMU)
            output = Output(*(tool("debugfs", "-R", f"cat /{name}", "image") for name in ("stdout", "stderr")))
            if not (output.stdout or output.stderr):
                console = (folder / "console").read_text(encoding="utf-8", errors="replace")
                raise FerryError(f"The emulated arm64 machine stopped early:\n{last_lines(console, 30)}")
            return output
        finally:
            shutil.rmtree(folder)

    def _lay_out(self, folder: Path, script: str, files: Sequence[Path]) -> None:
        initial, disk = folder / "initial", folder / "disk"
        for root, names in ((initial, ("disk", "modules")), (disk, ("proc", "sys", "tmp", "media", "rehearsal"))):
            trees.copy({"init": DATA / "init.sh", "bin/busybox": self.busybox}, root)
            for name in ("dev", *names):
                (root / name).mkdir()
        for module in self.modules:
            (initial / "modules" / module.stem).write_bytes(lzma.decompress(module.read_bytes()))
        trees.write(disk, "etc/passwd", "operator:x:1000:1000::/tmp:/bin/sh\n")
        trees.write(disk, "etc/group", "operator:x:1000:\n")
        trees.write(disk, "job", script)
        for file in files:
            trees.share(file, disk / "media" / file.name)


def debian_machine(context: BuildContext) -> VirtualMachine:
    """With the kernel that the lock pins."""
    kernel, system = groups.unpacked(context, groups.KERNEL), context.tree(groups.group_recipe(context, groups.SYSTEM))
    modules = [file for name in _MODULES for file in kernel.glob(f"usr/lib/modules/**/{name}.ko.xz")]
    tools = groups.tool_root(context, groups.EMULATOR)
    return VirtualMachine(tools, system / BUSYBOX, next(kernel.glob("boot/vmlinuz-*")), modules)
