"""What is said to the gateway and what it says back, whichever model is behind it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

ReasoningKey = Literal["reasoning_content", "reasoning"]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Thought:
    """The reasoning behind a reply, as its server wants it back."""

    text: str = ""
    key: ReasoningKey = "reasoning_content"  # The field that it came in.
    signed: tuple[dict[str, Any], ...] = ()  # Anthropic's blocks, which only that model can verify.

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(str(value)) for block in self.signed for value in block.values())


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None  # The call that a tool message answers.
    failed: bool = False  # Whether that call is known not to have worked.
    images: tuple[str, ...] = ()  # As data: URLs. A model without vision is not sent them.
    # Tools of the request that became known only here. A guided prompt describes them here, so its start stays cached.
    offers: tuple[str, ...] = ()
    own_words: str = ""  # Where the content has notes around it: what the user asked.
    shared: str = ""  # Where the content starts with words that other conversations have too, such as a skill's.
    attached: str = ""  # The start of `own_words` that lists the user's files.

    thought: Thought | None = None

    @property
    def question(self) -> str:
        return (self.own_words or self.content).removeprefix(self.attached).strip() or self.own_words


@dataclass(frozen=True)
class ChatRequest:
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    examples: tuple[Message, ...] = field(default=(), kw_only=True)  # Worked ones, which a steered model reads first.
    tool_choice: Literal["auto", "none", "required"] = "auto"
    # Each TOOL or TOOL.ARGUMENT that a steered model's grammar rules out now. The prompt keeps them, for its cache.
    barred: frozenset[str] = field(default=frozenset(), kw_only=True)
    parallel_calls: bool = True
    strict_calls: bool = False  # For a caller that validates nothing itself: the model redoes a call that does not fit.
    response_schema: dict[str, Any] | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    sampling: dict[str, Any] = field(default_factory=dict)  # top_p, stop, seed and the like, under OpenAI's names.
    thinking: dict[str, Any] | None = None  # As a client of Anthropic's API asked for it.
    user: str = ""  # The queue is fair between users.
    conversation: str = ""  # Requests of one conversation share a prefix, and so an engine slot.
    size: int | None = None  # In tokens, where the caller knows it better than an estimate does.
    # Is told the exact prompt or request as it goes out, which a reply that never ends cannot tell.
    on_sent: Callable[[str], None] = field(default=lambda sent: None, compare=False, repr=False)
    # Is told each piece of a call's arguments, which reach the caller only once the reply is whole.
    on_arguments: Callable[[str], None] = field(default=lambda piece: None, compare=False, repr=False)


@dataclass(frozen=True)
class Progress:
    stage: Literal["loading", "queued", "reading"]
    position: int = 0  # In the queue.
    done: int = 0  # Of the prompt's tokens.
    total: int = 0


@dataclass(frozen=True)
class Text:
    text: str
    model: str = ""


@dataclass(frozen=True)
class Reasoning:
    text: str
    model: str = ""


@dataclass(frozen=True)
class Usage:
    prompt: int = 0
    cached: int = 0
    completion: int = 0


@dataclass(frozen=True)
class Completion:
    """Ends every reply. `text` is all of its Text pieces together."""

    text: str
    calls: tuple[ToolCall, ...]
    model: str
    finish: Literal["stop", "length", "tool_calls", "content_filter"] = "stop"
    reasoning: str = ""
    thought: Thought | None = None
    stopped: str = ""  # Why it is no whole reply, where that is more than a limit on its length.
    warning: str = ""  # For the person who asked.
    usage: Usage = Usage()
    prompt_size: int = 0  # By the model's own count. `usage` also holds the tries that had to be made again.
    sent: str = ""  # For the trace: the exact prompt or request that the model got.
    notes: tuple[str, ...] = ()  # For the trace: failovers, retries and repairs.


Chunk = Progress | Text | Reasoning | Completion
