"""Ranking entries against a message, and deciding whether the best one is a clear winner."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ferry.errors import FerryError
from ferry.tools.matching.vectors import Embed, VectorCache
from ferry.tools.matching.words import WordIndex

__all__ = ["Embed", "Entry", "Match", "Matcher"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """Something to be found: `texts` is its description, then any phrases that should also find it."""

    key: str
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Match:
    key: str
    score: float
    clear: bool
    """It is first, and by enough to act on without asking the model."""
    related: bool = True
    """It is close enough to the message to be worth showing to the model."""


class Matcher:
    def __init__(self, embed: Embed | None, cache_folder: Path | None) -> None:
        self._vectors = VectorCache(embed, cache_folder) if embed else None
        self._lock = asyncio.Lock()

    async def rank(self, text: str, entries: Sequence[Entry]) -> list[Match]:
        """Every entry, best first."""
        if not entries:
            return []
        scores = 0.1 * np.array(_index(tuple(" ".join(entry.texts) for entry in entries)).scores(text))
        if self._vectors:
            try:
                async with self._lock:
                    vectors = await self._vectors.kept([entry.texts[0][:300] for entry in entries])
                scores += vectors @ (await self._vectors.fresh([text[:300]]))[0]
            except FerryError as error:
                log.warning("Matching by words alone: %s", error)
        order = np.argsort(-scores, kind="stable")
        lead = scores[order[0]] - (scores[order[1]] if len(order) > 1 else 0)
        clear = bool(lead > 0.15 and scores[order[0]] > (0.55 if self._vectors else 0.2))
        return [Match(entries[n].key, float(scores[n]), clear and n == order[0], bool(scores[n] > 0)) for n in order]


_index = lru_cache(maxsize=16)(WordIndex)
