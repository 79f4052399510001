"""The embedding model, on an engine of its own."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ferry.gateway.engine.gguf import read_header
from ferry.gateway.engine.process import Engine
from ferry.gateway.engine.sizing import share_of_host
from ferry.gateway.faults import PromptTooLongError
from ferry.gateway.wire import Json
from ferry.i18n import t
from ferry.settings.layout import Layout
from ferry.turns import Turns

# A text must be read in one batch, whose memory grows with its square.
_LONGEST = 2048
# Users take turns between batches, so these bound how long one waits for another.
_TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE = 32, 8000


class Embedder:
    def __init__(self, layout: Layout, path: Path) -> None:
        self.engine = Engine(layout, "embedding", t("The embedding model"))
        self.name = path.stem
        self._path = path
        self._context = _LONGEST
        self._turns = Turns(1)

    @property
    def identity(self) -> str:
        """Differs for a model whose vectors cannot be compared with this one's."""
        return f"{self.name} {self._path.stat().st_size}"

    def start(self) -> None:
        self.engine.start(self._arguments)

    def status(self) -> Json:
        return {"model": self.name, **self.engine.status()}

    async def embed(self, texts: Sequence[str], *, truncate: bool, user: str = "") -> tuple[list[list[float]], int]:
        """Vectors of length 1, and the number of tokens read.

        Raises: PromptTooLongError, unless `truncate`.
        """
        await self.engine.wait()
        vectors, tokens = [], 0
        for batch in _batches(texts):
            async with self._turns.slot(user):
                inputs = [await self._fitted(text or " ", truncate) for text in batch]
                reply = await self.engine.connection.fetch("v1/embeddings", {"input": inputs})
            vectors += [each["embedding"] for each in sorted(reply["data"], key=lambda each: each["index"])]
            tokens += reply["usage"]["prompt_tokens"]
        return vectors, tokens

    async def _fitted(self, text: str, truncate: bool) -> str | list[int]:
        limit = self._context - 2
        if len(text.encode(errors="replace")) < limit - 4:
            return text
        body = {"content": text[: limit * 32], "add_special": True}
        tokens: list[int] = (await self.engine.connection.fetch("tokenize", body))["tokens"]
        if len(tokens) <= limit and len(text) <= limit * 32:
            return tokens
        if not truncate:
            raise PromptTooLongError(
                t("The embedding model reads at most {limit} tokens of a text. Split the text.", limit=limit)
            )
        return [*tokens[:-1][: limit - 1], tokens[-1]]

    def _arguments(self) -> list[str]:
        header = read_header(self._path)
        self.name, self._context = header.name, min(header.trained_context, _LONGEST)
        sizes = [
            word for flag in ("--ctx-size", "--batch-size", "--ubatch-size") for word in (flag, str(self._context))
        ]
        # Its threads wait for each other, so it crawls if it needs every core while the chat model is at work.
        threads = str(min(share_of_host().cores // 2, 4) or 1)
        return [
            *("--model", str(self._path), "--embedding", *sizes),
            *("--parallel", "1", "--threads", threads, "--cache-ram", "0"),
        ]


def _batches(texts: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    for text in texts:
        if len(batch) == _TEXTS_AT_ONCE or sum(map(len, batch)) >= _CHARACTERS_AT_ONCE:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch
