"""Which of the engine's slots reads a prompt, so that as little as possible is read twice.

Left alone, the engine gives a new conversation the slot that is most like it, which is another's, and the two then
evict each other at every turn. Here each keeps its own, and a new one starts from a copy of what it has in common.
"""

import hashlib
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from ferry.gateway.engine import Engine
from ferry.gateway.faults import ModelError
from ferry.gateway.wire import Json

log = logging.getLogger(__name__)

# In characters. Less than this is read faster than a slot is copied.
_WORTH_COPYING = 200


def common_start(one: str, other: str) -> str:
    return os.path.commonprefix([one, other])  # noqa: RUF071 - these are not paths


@dataclass
class Slot:
    number: int
    owner: str = ""
    prompt: str = ""
    set_aside: str = ""  # The engine keeps a prompt in its memory when more than half of it would be lost.
    used: float = 0
    busy: bool = False


class Slots:
    def __init__(self, engine: Engine, count: int, identity: str, kept: str = "") -> None:
        """`identity` changes whenever a saved slot would no longer suit the engine."""
        self._engine = engine
        self._slots = [Slot(number) for number in range(count)]
        self._identity = identity
        self.kept = kept

    @asynccontextmanager
    async def take(self, owner: str, prompt: str) -> AsyncIterator[Json]:
        """Yields the options that name the slot. The queue admits no more requests than there are slots."""
        free = [slot for slot in self._slots if not slot.busy]
        slot = min(free, key=lambda slot: (slot.owner != owner, slot.used))
        slot.busy = True
        try:
            await self._fill(slot, prompt)
            if slot.owner != owner:
                slot.set_aside = ""
            elif len(common_start(slot.prompt, prompt)) < len(slot.prompt) / 2:
                slot.set_aside = slot.prompt
            slot.owner, slot.prompt = owner, prompt
            yield {"id_slot": slot.number}
        finally:
            slot.busy, slot.used = False, time.monotonic()

    async def keep(self, prefix: str) -> None:
        """Have this start of many prompts ready, from the disk if an earlier run left it there."""
        self.kept = prefix
        file = self._engine.folder / self._file_name()
        async with self.take("", "") as seat:
            slot = self._slots[seat["id_slot"]]
            if not (file.exists() and await self._act(slot, "restore", file.name)):
                await self._engine.connection.fetch("completion", {"prompt": prefix, "n_predict": 0} | seat)
                for stale in self._engine.folder.glob("*.slot"):
                    stale.unlink()
                if await self._act(slot, "save", "saving.slot"):
                    file.with_name("saving.slot").replace(file)
            slot.prompt = prefix
        slot.used = -1  # The first to be taken.

    async def _fill(self, slot: Slot, prompt: str) -> None:
        def shared(other: str) -> int:
            return len(common_start(other, prompt))

        enough = max(shared(slot.prompt), shared(slot.set_aside)) + _WORTH_COPYING
        donor = max(self._slots, key=lambda other: 0 if other.busy else shared(other.prompt))
        if not donor.busy and shared(donor.prompt) > max(enough, shared(self.kept) + _WORTH_COPYING):
            # A file removed this soon does not reach the disk.
            passing = self._engine.folder / f"passing-{slot.number}.copy"
            try:
                _ = await self._act(donor, "save", passing.name) and await self._act(slot, "restore", passing.name)
            finally:
                passing.unlink(missing_ok=True)
        elif shared(self.kept) > enough and (self._engine.folder / self._file_name()).exists():
            await self._act(slot, "restore", self._file_name())

    def _file_name(self) -> str:
        return f"{hashlib.sha256((self._identity + self.kept).encode(errors='replace')).hexdigest()[:16]}.slot"

    async def _act(self, slot: Slot, action: str, file_name: str) -> bool:
        try:
            await self._engine.connection.fetch(f"slots/{slot.number}?action={action}", {"filename": file_name})
        except ModelError as error:
            # A full disk or a damaged file costs only the time to read the prompt.
            log.warning("The engine could not %s a prompt's cache: %s", action, error)
            (self._engine.folder / file_name).unlink(missing_ok=True)
            return False
        return True
