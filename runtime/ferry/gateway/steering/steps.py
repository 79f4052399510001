"""A conversation as steps. Each of the model's turns is JSON, whose first key chooses a tool or the answer."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ferry.gateway.calls.dialects import alternating
from ferry.gateway.chat import ChatRequest, Message, ToolCall, ToolSpec
from ferry.gateway.steering.signatures import ANSWER, short_names, signature
from ferry.gateway.wire import Json
from ferry.i18n import language_of_text

_MOST_CALLS = 16
_REPEATED_CHARACTERS = 300
_ONE_STEP = """\
Reply with one step, as JSON: {"TOOL": {ARGUMENTS}} to use a tool, or {"answer": "TEXT"} to answer the user."""
_SEVERAL_CALLS = """\
Reply with a JSON list. To use tools, write one call for each thing that is asked for: \
[{"TOOL": {ARGUMENTS}}, {"TOOL": {ARGUMENTS}}]. Take the values from the request, and leave out an optional argument \
that it does not give.
If no tool does what is asked, or the request lacks a value that the tool needs, use none: [{"answer": "TEXT"}].

For example, with the tools get_price (item, currency) and track_parcel (number):
How much are a desk and a lamp, in euros?
[{"get_price": {"item": "desk", "currency": "EUR"}}, {"get_price": {"item": "lamp", "currency": "EUR"}}]
How tall is a standard desk?
[{"answer": "About 75 cm."}]
Where is parcel 88120?
[{"track_parcel": {"number": "88120"}}]
Result: {"place": "Leeds"}
[{"answer": "It is in Leeds."}]
What does it cost to send parcel 88120 to Peru?
[{"answer": "My tools can track a parcel, but none gives postage."}]"""
# Shown any tool, a small model calls it.
_ONLY_IF_IT_FITS = '(If the tools are made for something else, call none, and say so with "answer".)'
_NOT_AGAIN = '(Do not repeat a call. If the results are enough, reply with "answer".)'


class Steps:
    def __init__(self, request: ChatRequest) -> None:
        self._request = request
        called = (call.name for message in (*request.examples, *request.messages) for call in message.calls)
        self.names = short_names([*(tool.name for tool in request.tools), *called])

    def turns(self) -> tuple[Message, ...]:
        """Alternating. A longer conversation has the same start, so that the engine's cache holds."""
        request = self._request
        later = {name for message in request.messages for name in message.offers}
        rules = [message.content for message in request.messages if message.role == "system"]
        rules.append(_SEVERAL_CALLS if request.parallel_calls else _ONE_STEP)
        rules.append(self._listed("Your tools", [tool for tool in request.tools if tool.name not in later]))
        said = [message for message in request.messages if message.role != "system"]
        examples = self._rendered(request.examples, reminding=False)
        return alternating([Message("system", _paragraphs(*rules)), *examples, *self._rendered(said, reminding=True)])

    def schema(self) -> Json:
        request = self._request
        tools = [tool for tool in request.tools if tool.name not in request.barred] or request.tools
        options = {self.names[tool.name]: self._parameters(tool) for tool in tools}
        calls = [_only(name, arguments) for name, arguments in options.items() if request.tool_choice != "none"]
        answers = [_only(ANSWER, request.response_schema or {"type": "string"})] * (request.tool_choice != "required")
        if not request.parallel_calls:
            return {"anyOf": calls + answers}
        lists = [(calls, _MOST_CALLS), (answers, 1)]
        return {
            "anyOf": [
                {"type": "array", "items": {"anyOf": items}, "minItems": 1, "maxItems": most}
                for items, most in lists
                if items
            ]
        }

    def _parameters(self, tool: ToolSpec) -> Json:
        fields = tool.parameters.get("properties", {})
        open_ = {name: each for name, each in fields.items() if f"{tool.name}.{name}" not in self._request.barred}
        return {"additionalProperties": False} | tool.parameters | {"properties": open_}

    def _rendered(self, messages: Sequence[Message], *, reminding: bool) -> Iterator[Message]:
        asked = ""
        for message, following in zip_longest(messages, messages[1:]):
            more = self._listed("More tools", [tool for tool in self._request.tools if tool.name in message.offers])
            if message.role == "assistant":
                yield Message("assistant", self._step(message))
            elif message.role == "user":
                asked = message.question
                caution = _ONLY_IF_IT_FITS if self._request.parallel_calls else ""
                yield Message("user", _paragraphs(more, message.content, caution), images=message.images)
            else:
                # By the end of a result it has lost sight of the request.
                last = reminding and (following is None or following.role != "tool")
                again = _reminder(asked) if last else ""
                again += f"\n{_NOT_AGAIN}" if last and self._request.parallel_calls else ""
                yield Message("user", _paragraphs(f"Result: {message.content}", more, again), images=message.images)

    def _step(self, message: Message) -> str:
        steps: list[Json] = [{self.names[call.name]: self._described(call)} for call in message.calls]
        steps = steps or [{ANSWER: message.content}]
        if self._request.parallel_calls:
            return json.dumps(steps, ensure_ascii=False)
        return "\n".join(json.dumps(step, ensure_ascii=False) for step in steps)

    def _described(self, call: ToolCall) -> Json:
        """Without the arguments that the model has not been told of."""
        known = next(
            (tool.parameters.get("properties") for tool in self._request.tools if tool.name == call.name), None
        )
        return {name: value for name, value in call.arguments.items() if not known or name in known}

    def _listed(self, heading: str, tools: Sequence[ToolSpec]) -> str:
        return "\n".join([f"{heading}:", *(signature(self.names[tool.name], tool) for tool in tools)]) if tools else ""


def _reminder(asked: str) -> str:
    """In the request's language, or it would answer in that of the result."""
    lead, above = (
        ("请求（用中文回答）：", "见上文。") if language_of_text(asked) == "zh" else ("The request: ", "see above.")
    )
    return lead + (asked if len(asked) <= _REPEATED_CHARACTERS else above)


def _only(key: str, value: Json) -> Json:
    return {"type": "object", "properties": {key: value}, "required": [key], "additionalProperties": False}


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
