"""Embeddings of texts that seldom change, kept on disk."""

import hashlib
import io
import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ferry.files import write_atomically

Embed = Callable[[list[str]], Awaitable[list[list[float]]]]
Vectors = NDArray[np.float32]

_BATCH = 32
_PROBE = "Ferry 渡船"

log = logging.getLogger(__name__)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


class VectorCache:
    def __init__(self, embed: Embed, folder: Path | None) -> None:
        self._embed = embed
        self._file = folder / "vectors.npz" if folder else None
        self._known: dict[str, Vectors] = {}

    async def fresh(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors that are not kept: a user's message stays out of the cache."""
        return unit(np.array(await self._embed(list(texts)), dtype=np.float32))

    async def kept(self, texts: Sequence[str]) -> dict[str, Vectors]:
        """Unit vectors, each computed once for as long as the model stays the same."""
        if self._file and not self._known:
            self._known = self._load((await self.fresh([_PROBE]))[0])
        known = self._known
        if missing := [text for text in dict.fromkeys(texts) if _key(text) not in known]:
            # In batches, so that a task that is stopped leaves its work to the next.
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                known.update(zip(map(_key, batch), await self.fresh(batch), strict=True))
            self._save()
        return {text: known[_key(text)] for text in texts}

    def _load(self, probe: Vectors) -> dict[str, Vectors]:
        """What is on disk, if the same model made it: an upgrade may bring another under the same file name."""
        if self._file and self._file.exists():
            try:
                with np.load(self._file) as stored:
                    known = dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))
                if known[_key(_PROBE)] @ probe > 0.999:
                    return known
            except Exception as error:  # only a cache: whatever is wrong with it, it is made again
                log.info("Discarding %s: %s", self._file, error)
        return {_key(_PROBE): probe}

    def _save(self) -> None:
        if self._file is None:
            return
        data = io.BytesIO()
        np.savez(data, keys=list(self._known), vectors=np.stack(list(self._known.values())))
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file, data.getvalue())
        except OSError as error:
            log.warning("Cannot save %s: %s", self._file, error)


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
