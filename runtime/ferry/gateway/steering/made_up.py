"""A grammar that insists on a number gets one, whether or not anybody gave it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ferry.gateway.chat import ChatRequest
from ferry.gateway.steering.steps import is_clients_choice
from ferry.gateway.wire import RawCall

_IN_WORDS = re.compile(
    r"\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|dozen|hundred|thousand|million|half|(an?|next|last|past) (minute|hour|day|night|week|month|year))\b",
    re.IGNORECASE,
)
_DOUBT = '(The request gives no figure for {names}. Do not make one up. If you need one, ask for it with "answer".)'


def about_made_up_figures(request: ChatRequest, calls: Sequence[RawCall]) -> ChatRequest | None:
    """The request for one more try, if a call needs a figure and the conversation has none at all."""
    if not is_clients_choice(request) or any(
        message.images or _has_figure(message.content) for message in request.messages
    ):
        return None
    required = {tool.name: tool.parameters.get("required", ()) for tool in request.tools}
    names = dict.fromkeys(
        name
        for call in calls
        if isinstance(call.arguments, dict)
        for name in required.get(call.name, ())
        if type(call.arguments.get(name)) in (int, float)
    )
    if not names:
        return None
    *earlier, last = request.messages
    doubt = _DOUBT.format(names=", ".join(names))
    return replace(request, messages=(*earlier, replace(last, content=f"{last.content}\n\n{doubt}")))


def _has_figure(text: str) -> bool:
    return any(map(str.isnumeric, text)) or bool(_IN_WORDS.search(text))
