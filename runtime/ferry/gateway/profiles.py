"""What a model is given. The default suits a capable model, and whatever helps a weak one is switched on here."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ferry.gateway.calls.dialects import plain_turns
from ferry.gateway.calls.guided import Guided
from ferry.gateway.chat import ChatRequest, Message
from ferry.gateway.steering.steered import Steered, steered_turns
from ferry.gateway.wire import Wire
from ferry.settings.gateway import ProfileName

# Less has no room for a full system prompt, the everyday tools and a result together.
LEAST_CAPABLE_CONTEXT = 8192
LEAST_CAPABLE_BILLIONS = 4
# As in "qwen2.5:1.5b". In "Qwen3-30B-A3B" the 3 counts only the parameters that are active, and in "8x3B" one expert.
# "1_5b" is 1.5, but "llama_3_8b" is 8, and "us-east-1b" is a place.
_NO_PLACE = "".join(f"(?<!{side}-)" for side in ("east", "west", "north", "south", "central"))
_BILLIONS = re.compile(rf"(?i)(?<![a-z\d.]){_NO_PLACE}([01]_\d|\d+(?:\.\d)?)b(?![a-z\d])")


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: ProfileName = "capable"
    context: int
    vision: bool = False
    tool_tokens: int | None
    """It is shown all its tools while they fit in this. None: it is shown a few, chosen for each request."""
    result_bytes: int
    """The room that one step's results share."""
    read_bytes: int
    """The most that a server is asked to put into one piece of a document."""
    temperature: float | None = None
    """Where the site sets none. None leaves it to the model's server."""
    max_steps: int = 250
    """Where the site sets no limit."""
    full_prompt: bool = True
    """Whether its system prompt tells of the files, the servers, the skills and how to work."""
    writes_summaries: bool = True
    """Whether it sums up its own work, before a compaction and at a limit."""
    searches_history: bool = True
    """Whether it has the tool that brings back what a compaction left out."""
    whole_schemas: bool = True
    """Whether it gets tools' schemas as they were written, and not simplified."""
    calls_in_text: bool = False
    """Whether a call that it shows amid its prose counts, although it could have called natively."""
    decides_to_search: bool = True
    """Whether it is left to search the site's indexes itself. If not, Ferry does where they seem to answer."""
    steered: bool = False
    """Whether it is asked for one step at a time, under a grammar, while Ferry opens the files and checks the end."""

    @property
    def view(self) -> str:
        """Names what is worked out for this profile alone: its offers of tools, and its compactions."""
        return f"{self.name}/{self.context}"

    @property
    def dialect(self) -> str:
        """The name of the words for tools, where calls are guided."""
        return "steps" if self.steered else "general"

    def rendered(self, request: ChatRequest) -> tuple[Message, ...]:
        """The turns that a guided request's prompt is made of."""
        return steered_turns(request) if self.steered else plain_turns(request)

    def guided(self, wire: Wire) -> Wire:
        return Steered(wire) if self.steered else Guided(wire)


def is_small(names: tuple[str, ...]) -> bool:
    sizes = [float(size.replace("_", ".")) for name in names for size in _BILLIONS.findall(name)]
    return max(sizes) < LEAST_CAPABLE_BILLIONS if sizes else any("smollm" in name.lower() for name in names)


@lru_cache(maxsize=64)
def profile_for(
    context: int,
    names: tuple[str, ...] = (),
    chosen: ProfileName | None = None,
    *,
    vision: bool = False,
    native: bool = False,
) -> Profile:
    """`names` is what is known of the model: its name, its file, its size. The site has `chosen`, and set `native`."""
    weak = chosen == "small" or is_small(names)
    if chosen == "capable" or not (weak or context < LEAST_CAPABLE_CONTEXT):
        # Three bytes are a token of Chinese and less than one of English, so this is 30% of the context at most.
        room = min(context * 9 // 10, 200_000)
        return Profile(context=context, vision=vision, tool_tokens=context // 10, result_bytes=room, read_bytes=room)
    steered = weak and not native
    return Profile(
        name="small",
        context=context,
        vision=vision,
        tool_tokens=None,
        result_bytes=min(max(context, 4000), 50_000),
        read_bytes=2800 if steered else 3000,
        temperature=0,
        max_steps=40,
        full_prompt=False,
        writes_summaries=False,
        searches_history=False,
        whole_schemas=False,
        calls_in_text=True,
        decides_to_search=False,
        steered=steered,
    )
