"""Fitting the engine to the share of the host that the service really has."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ferry.gateway.engine.gguf import Header

MIB = 2**20
# Each is a copy of a recurrent model's state, and the engine would keep 32 a slot. One prompt makes four at most:
# where its reading starts, at its last message, and two near its end.
CHECKPOINTS = 4
_MOST_SLOTS = 8
# On each GPU, for the driver and the engine's working buffers. It is what llama.cpp's own --fit leaves.
_GPU_RESERVE = 1024 * MIB


@dataclass(frozen=True)
class Share:
    cores: int
    memory: int


@dataclass(frozen=True)
class Size:
    threads: int
    slots: int
    cache_mib: int  # For conversations that have had to give up their slot.


def bytes_of_slot(header: Header, context: int) -> int:
    return header.cache_bytes_per_token * context + header.state_bytes * (1 + CHECKPOINTS)


def fit(share: Share, weights: int, slot_bytes: int) -> Size:
    # The weights are mapped and then repacked for the CPU. A third of what remains is left to the tools and the host.
    spare = max(share.memory - 2 * weights, 0) * 2 // 3
    slots = max(1, min(spare * 3 // 4 // max(slot_bytes, 1), max(4, share.cores // 2), _MOST_SLOTS))
    return Size(share.cores, slots, min(max(spare - slots * slot_bytes, 0) // MIB, 4096))


@dataclass(frozen=True)
class Offload:
    layers: int
    slots: int
    context: int
    shares: tuple[int, ...]  # Each GPU's, of the layers, in MiB.


def offload(free: Sequence[int], weights: int, header: Header, contexts: Sequence[int], slots: int | None) -> Offload:
    """Every layer first, then two slots, then the longest of `contexts`, and then more slots, unless `slots` is set."""
    room = [max(each - _GPU_RESERVE, 0) for each in free]
    spare, shares = sum(room) - weights, tuple(each // MIB for each in room)

    def slot(context: int) -> int:
        # A recurrent model's checkpoints are kept in the host's memory.
        return max(header.cache_bytes_per_token * context + header.state_bytes, 1)

    context = max((each for each in contexts if slot(each) * (slots or 2) <= spare), default=min(contexts))
    slots = slots or max(1, min(spare // slot(context), _MOST_SLOTS))
    return Offload(
        min(header.layers * sum(room) // (weights + slots * slot(context)), header.layers), slots, context, shares
    )


def share_of_host(root: Path = Path("/")) -> Share:
    cpus = os.sched_getaffinity(0)
    # Two threads of one core are no faster at this than one.
    siblings = {_text(root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in cpus}
    fields = dict(line.split()[:2] for line in _text(root / "proc/meminfo").splitlines())
    cores, memory = [len(siblings)], [int(fields.get("MemAvailable:") or fields["MemTotal:"]) * 1024]
    for group in _groups(root):
        quota = _text(group / "cpu.max") or f"{_text(group / 'cpu.cfs_quota_us')} {_text(group / 'cpu.cfs_period_us')}"
        if quota[0].isdigit():
            allowed, period = map(int, quota.split())
            cores.append(math.floor(allowed / period + 0.25))
        limits = (_text(group / name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes"))
        memory += [int(limit) for limit in limits if limit.isdigit()]
    return Share(max(min(cores), 1), min(memory))


def _groups(root: Path) -> Iterator[Path]:
    """This process's control groups of either version, with all that are above them."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        yield from (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8").strip()
    except OSError:
        return ""
