"""Which of the engine's slots reads a prompt, so that as little as possible is read twice.

Left alone, the engine gives a new conversation the slot that is most like it, which is another's, and the two then
evict each other at every turn. Here each keeps its own, and a new one starts from a copy of what it has in common.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass

from ferry.gateway.chat import Progress
from ferry.gateway.engine.prefix_cache import PrefixCache
from ferry.gateway.engine.process import Engine
from ferry.gateway.faults import ModelError
from ferry.gateway.wire import Pieces, Steps

log = logging.getLogger(__name__)

# In characters. Less than this is read faster than a slot is copied.
_WORTH_COPYING = 100


def _shared(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are not paths


@dataclass
class Slot:
    number: int
    owner: str = ""
    prompt: str = ""
    set_aside: str = ""  # The engine keeps a prompt in its memory when more than half of it would be lost.
    read_ahead: int = 0
    used: float = 0
    busy: bool = False


class Slots:
    def __init__(self, engine: Engine, count: int, prefixes: PrefixCache) -> None:
        self._engine = engine
        self._slots = [Slot(number) for number in range(count)]
        self._prefixes = prefixes
        self._keeping = asyncio.Lock()
        # The queue admits no more requests than slots, but it may have admitted these for a larger engine.
        self._free = asyncio.Semaphore(count)

    async def run(self, owner: str, prompt: str, prefix: str, steps: Steps | None = None) -> Pieces:
        """Runs `steps` in a slot, and keeps the prompt's `prefix`."""
        await self._free.acquire()
        slot = min((slot for slot in self._slots if not slot.busy), key=lambda slot: (slot.owner != owner, slot.used))
        slot.busy, slot.read_ahead = True, 0
        try:
            if slot.owner != owner:
                await self._hand_over(slot, owner, prompt)
            if prefix and prefix not in self._prefixes.texts and not slot.prompt.startswith(prefix):
                async with aclosing(self._keep(slot, prefix)) as reading:
                    async for progress in reading:
                        yield progress
            await self._fill(slot, prompt)
            if steps:
                async with aclosing(steps({"id_slot": slot.number}, slot.read_ahead)) as pieces:
                    async for piece in pieces:
                        yield piece
        finally:
            # One that was only made ready is the first to be taken.
            slot.busy, slot.used = False, time.monotonic() if steps else -1
            self._free.release()

    async def _hand_over(self, slot: Slot, owner: str, prompt: str) -> None:
        slot.owner, slot.set_aside = owner, ""

    async def _keep(self, slot: Slot, prefix: str) -> AsyncGenerator[Progress, None]:
        # Whoever waits here may then find the work done.
        async with self._keeping:
            if prefix in self._prefixes.texts:
                return
            await self._fill(slot, prefix)
            slot.prompt = ""  # Until it has all been read.
            body = {"prompt": prefix, "n_predict": 0, "id_slot": slot.number, "stream": True, "return_progress": True}
            async with aclosing(self._engine.connection.events("completion", body)) as events:
                async for event in events:
                    if progress := event.get("prompt_progress"):
                        yield Progress("reading", done=progress["processed"], total=progress["total"])
                    elif event.get("stop"):
                        slot.read_ahead = event["timings"]["prompt_n"]
            slot.prompt, saved = prefix, self._engine.folder / "saving.copy"
            try:
                if await self._act(slot, "save", saved.name):
                    await asyncio.to_thread(self._prefixes.add, prefix, saved)
            except OSError as error:
                log.warning("A prompt's prefix could not be kept: %s", error)
            finally:
                saved.unlink(missing_ok=True)

    async def _fill(self, slot: Slot, prompt: str) -> None:
        own = max(_shared(slot.prompt, prompt), _shared(slot.set_aside, prompt))
        kept = max(self._prefixes.texts, key=lambda text: (_shared(text, prompt), -len(text)), default="")
        donor = max(self._slots, key=lambda other: 0 if other.busy else _shared(other.prompt, prompt))
        if not donor.busy and _shared(donor.prompt, prompt) > max(own, _shared(kept, prompt)) + 2 * _WORTH_COPYING:
            # A file removed this soon does not reach the disk.
            passing = self._engine.folder / f"passing-{slot.number}.copy"
            try:
                if await self._act(donor, "save", passing.name):
                    await self._act(slot, "restore", passing.name)
            finally:
                passing.unlink(missing_ok=True)
        elif _shared(kept, prompt) > own + _WORTH_COPYING:
            await self._restore(slot, kept)
        elif _shared(slot.prompt, prompt) < len(slot.prompt) / 2:
            slot.set_aside = slot.prompt
        slot.prompt = prompt

    async def _restore(self, slot: Slot, prefix: str) -> None:
        with suppress(OSError):
            os.utime(self._prefixes.file(prefix))
        if not await self._act(slot, "restore", self._prefixes.file(prefix).name):
            self._prefixes.texts -= {prefix}

    async def _act(self, slot: Slot, action: str, file_name: str) -> bool:
        try:
            await self._engine.connection.fetch(f"slots/{slot.number}?action={action}", {"filename": file_name})
        except ModelError as error:
            # A full disk or a damaged file costs only the time to read the prompt.
            log.warning("The engine could not %s a prompt's cache: %s", action, error)
            return False
        return True
