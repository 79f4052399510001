"""From a client's request to the gateway, whatever its protocol."""

from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import groupby

from ferry.errors import UsageError
from ferry.gateway.chat import ChatRequest, Chunk, Message, ToolSpec
from ferry.gateway.choice import ModelChoice
from ferry.gateway.gateway import Gateway
from ferry.i18n import t
from ferry.settings.gateway import AGENT_MODEL
from ferry.tools.tool import Caller
from ferry.turns import in_thread

MOST_TOOLS = 512
MOST_MESSAGES = 10_000
TOOL_NAME = r'^[^\s"\\<>]{1,128}$'
# An address would have the upstream fetch whatever a caller names.
INLINE_IMAGE = r"^data:image/"


def require_model(gateway: Gateway, caller: Caller, name: str) -> None:
    if name == AGENT_MODEL:
        raise UsageError(t('The model agent is on /v1/chat/completions only. Here, use "default" or a model\'s name.'))
    gateway.require_known(ModelChoice(name, caller.belongs))


async def ask(
    gateway: Gateway, caller: Caller, model: str, translate: Callable[[str], ChatRequest]
) -> AsyncGenerator[Chunk, None]:
    """`translate` is given the user's name, and runs off the event loop."""
    request = await in_thread(caller.name, lambda: translate(caller.name))
    first = next((message.content for message in request.messages if message.role == "user"), None)
    if first is None:
        raise UsageError(t("messages: give at least one message with the role user."))
    choice = ModelChoice(
        model,
        caller.belongs,
        # Clients name no conversation, but send its start again each time.
        conversation=f"{caller.name}\n{first[:2000]}\n{first[-2000:]}",
        pictures=any(message.images for message in request.messages),
        opening=all(message.role != "assistant" for message in request.messages),
    )
    async with aclosing(gateway.chat(request, choice)) as chunks:
        async for chunk in chunks:
            yield chunk


def offered(tools: Iterable[ToolSpec], only: str | None, *, required: bool) -> tuple[ToolSpec, ...]:
    """`only` is the one that the client forces. Raises: UsageError."""
    named: dict[str, ToolSpec] = {}
    for tool in tools:
        if named.setdefault(tool.name, tool) is not tool:
            raise UsageError(t("tools: two are named {tool}. Give each its own name.", tool=tool.name))
    if len(named) > MOST_TOOLS:
        raise UsageError(t("tools: there are more than {most_tools}. Send fewer.", most_tools=MOST_TOOLS))
    if only is not None and only not in named:
        raise UsageError(t("tool_choice names {only}, which is not among the tools.", only=only[:128]))
    if required and not named:
        raise UsageError(t("tool_choice is required, but there are no tools. Send some, or leave it out."))
    return tuple(named.values()) if only is None else (named[only],)


def as_turns(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Alternating, as many templates insist. Later instructions stay in their place, so that the prefix holds."""
    start = next((place for place, message in enumerate(messages) if message.role != "system"), len(messages))
    rest = (replace(each, role="user") if each.role == "system" else each for each in messages[start:])
    turns = list(messages[:start])
    for role, same in groupby(rest, lambda message: message.role):
        parts = list(same)
        turns += parts if role == "tool" else [_joined(parts)]
    return tuple(turns)


def _joined(parts: list[Message]) -> Message:
    thoughts = [part.thought for part in parts if part.thought]
    return Message(
        parts[0].role,
        "\n\n".join(part.content for part in parts if part.content),
        tuple(call for part in parts for call in part.calls),
        images=tuple(image for part in parts for image in part.images),
        # The last is the whole one, where the reply came with it sealed.
        thought=thoughts[-1] if thoughts else None,
    )
