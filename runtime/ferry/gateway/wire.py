"""What the protocols have in common: a request goes out, and pieces of a reply come back unjudged."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from ferry.gateway.chat import ChatRequest, Progress, Reasoning, Text, Thought, Usage
from ferry.gateway.faults import ModelError
from ferry.i18n import t

Json = dict[str, Any]

# Of one reply. That is some 500,000 tokens.
MOST_CHARACTERS = 2_000_000
MOST_CALLS = 128


def require_few_and_short(calls: int, characters: int) -> None:
    """Raises: ModelError."""
    if calls > MOST_CALLS:
        raise ModelError(
            t("The model made more than {most_calls} calls in one reply, and was stopped.", most_calls=MOST_CALLS)
        )
    if characters > MOST_CHARACTERS:
        raise ModelError(
            t(
                "The model wrote more than {most_characters:,} characters in one reply, and was stopped.",
                most_characters=MOST_CHARACTERS,
            )
        )


@dataclass
class RawCall:
    """A call as the model wrote it. Its arguments may be anything."""

    name: str
    arguments: Any = ""
    id: str = ""


@dataclass
class Ending:
    sent: str
    calls: list[RawCall] = field(default_factory=list)
    cut_off: bool = False
    usage: Usage = field(default_factory=Usage)
    notes: tuple[str, ...] = ()
    thought: Thought | None = None
    filtered: bool = False
    stopped: str = ""  # Why, where a filter or a loop ended it.


Piece = Progress | Text | Reasoning | Ending
Pieces = AsyncGenerator[Piece, None]
# Asks the engine. Is given the options that name a slot, and how many of the prompt's tokens were just read there.
Steps = Callable[[Json, int], Pieces]


class Wire(Protocol):
    def stream(self, request: ChatRequest, *, probe: bool = False) -> Pieces:
        """Ends with one Ending. Closing it early hangs up, which stops the generation."""
