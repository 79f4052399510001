"""One reply in the making, as raw completions of llama.cpp that go on from the same prompt."""

import math
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from ferry.gateway.chat import ChatRequest, Progress, Text, Usage
from ferry.gateway.connection import Connection
from ferry.gateway.faults import UnavailableError
from ferry.gateway.wire import Ending, Json, Pieces, RawCall
from ferry.i18n import t

_CIRCLE, _ROUNDS = 160, 3  # These many characters, written so many times, are a model that cannot stop.


@dataclass
class Draft:
    connection: Connection
    request: ChatRequest
    prompt: str = ""
    options: Json = field(default_factory=dict)
    text: str = ""
    chances: dict[str, float] = field(default_factory=dict)  # Of the last step's first token.
    cut_off: bool = False
    calls: list[RawCall] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    size: int = 0
    read: int = 0
    written: int = 0

    def ending(self) -> Ending:
        usage = Usage(self.size, max(self.size - self.read, 0), self.written)
        return Ending(self.prompt, self.calls, self.cut_off, usage, tuple(self.notes))

    def odds(self, test: Callable[[str], bool]) -> float:
        """The log odds that the token looked ahead at passes the test."""
        least = min(self.chances.values(), default=1) or 1e-12
        passing, failing = (
            sum(p for token, p in self.chances.items() if test(token) is side) for side in (True, False)
        )
        return math.log(max(passing, least) / max(failing, least))

    async def look_ahead(self, opening: str) -> AsyncGenerator[Progress, None]:
        async with aclosing(self.complete(opening, {"n_predict": 1, "n_probs": 20, "temperature": 0})) as pieces:
            async for piece in pieces:
                if isinstance(piece, Progress):
                    yield piece

    async def complete(self, opening: str, options: Json, *, stop_circles: bool = False) -> Pieces:
        body = options | self.options | {"prompt": self.prompt + opening, "stream": True, "return_progress": True}
        self.text, self.chances, read = "", {}, 0
        self.request.on_sent(self.prompt)
        async with aclosing(self.connection.events("completion", body)) as events:
            async for event in events:
                if progress := event.get("prompt_progress"):
                    read = progress["total"] - progress["cache"]
                    yield Progress("reading", done=progress["processed"], total=progress["total"])
                    continue
                for first in event.get("completion_probabilities", ())[:1]:
                    self.chances = {each["token"]: math.exp(each["logprob"]) for each in first["top_logprobs"]}
                if text := event.get("content"):
                    self.text += text
                    yield Text(text)
                circling = stop_circles and self.text.count(self.text[-_CIRCLE:]) >= _ROUNDS
                if event.get("stop") or circling:
                    self.cut_off, self.size = circling or event["stop_type"] == "limit", event["tokens_evaluated"]
                    self.read += read if circling else event["timings"]["prompt_n"]
                    self.written += event["tokens_predicted"]
                    return
        raise UnavailableError(
            t("{connection} ended its reply before it was complete.", connection=self.connection.name)
        )
