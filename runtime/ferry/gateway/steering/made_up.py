"""A grammar that insists on a number gets one, whether or not anybody gave it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ferry.gateway.chat import ChatRequest
from ferry.gateway.wire import RawCall

# A bare 一 is as often "a" as "one".
_FIGURE = re.compile(
    r"\d|[零二两俩三四五六七八九十百千万半]|一[个天周月年张人位次份]"
    r"|\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty"
    r"|sixty|seventy|eighty|ninety|dozen|hundred|thousand|million|billion|half|single|twice|first"
    r"|(an?|next|last|past) (minute|hour|day|night|week|month|year))\b",
    re.IGNORECASE,
)
_DOUBT = "(No tool was called, since the request gives no figure for {names}. If you need that, ask for it.)"


def about_made_up_figures(request: ChatRequest, calls: Sequence[RawCall]) -> ChatRequest | None:
    """The request for an answer instead, if a client's call needs a figure and its user has given none at all."""
    if not (request.parallel_calls and request.tool_choice == "auto" and request.messages[-1].role == "user"):
        return None
    if any(each.images or (each.role == "user" and _FIGURE.search(each.content)) for each in request.messages):
        return None
    known = {float(figure) for each in request.messages for figure in re.findall(r"\d+(?:\.\d+)?", each.content)}
    required = {tool.name: tool.parameters.get("required", ()) for tool in request.tools}
    names = dict.fromkeys(
        name
        for call in calls
        if isinstance(call.arguments, dict)
        for name in required.get(call.name, ())
        if type(call.arguments.get(name)) in (int, float) and call.arguments[name] not in known
    )
    if not names:
        return None
    *earlier, last = request.messages
    doubt = _DOUBT.format(names=", ".join(names))
    # Left the choice, it makes up another.
    return replace(
        request, messages=(*earlier, replace(last, content=f"{last.content}\n\n{doubt}")), tool_choice="none"
    )
