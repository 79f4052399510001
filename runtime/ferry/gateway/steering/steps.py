"""A conversation as steps. Each of the model's turns is JSON, whose first key chooses a tool or the answer."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ferry.gateway.calls.dialects import alternating
from ferry.gateway.chat import ChatRequest, Message, ToolCall, ToolSpec
from ferry.gateway.steering.signatures import ANSWER, purpose, short_names, signature
from ferry.gateway.wire import Json
from ferry.i18n import language_of_text

WANTED, CALLS = "wanted", "calls"
_MOST_CALLS = 16
_REPEATED_CHARACTERS = 300
_ONE_STEP = """\
Reply with one step, as JSON: {"TOOL": {ARGUMENTS}} to use a tool, or {"answer": "TEXT"} to answer the user."""
# Shown any tool, a small model calls it, and warned of that it declines tools that fit. It can tell them apart once it
# has put the request and the tool side by side in its own words.
_SEVERAL_CALLS = """\
Reply as JSON. Before you use a tool, say in a few words what is wanted, and quote what the nearest tool does. \
It fits if it does what is wanted, or a first step to it. Then write one call for each thing that is asked for. Pass \
every value that the request gives, in the format and the unit that the tool asks for. Leave out an optional argument \
(marked ?) that it does not give. If it lacks a value that the tool needs, ask for that.

For example, with these tools:
get_price(item, currency?, colour?): Looks up an item's price.
track_parcel(number): Says where a parcel is.
sum_invoices(amounts: list of number): Adds up invoices.
book_van(day, load: integer): Reserves a van.
  day: As dd/mm/yyyy.
  load: In kg.

How much are a desk and a red lamp, in euros?
{"wanted": "a desk's price, and a red lamp's price", "tool": "get_price", "does": "Looks up an item's price.", \
"fits": true, "calls": [{"get_price": {"item": "desk", "currency": "EUR"}}, \
{"get_price": {"item": "lamp", "currency": "EUR", "colour": "red"}}]}
Result: {"desk": 210, "lamp": 35}
{"answer": "The desk is 210 euros, and the lamp 35."}
What does it cost to send parcel 88120 to Peru?
{"wanted": "the cost of postage", "tool": "track_parcel", "does": "Says where a parcel is.", "fits": false, \
"answer": "My tools can track a parcel, but none gives postage."}
I have 300 kg of paper to move on March 9, 2025. Can you help?
{"wanted": "transport for a load", "tool": "book_van", "does": "Reserves a van.", "fits": true, "calls": \
[{"book_van": {"day": "09/03/2025", "load": 300}}]}
What is the average of the invoices 40, 50 and 90?
{"wanted": "an average", "tool": "sum_invoices", "does": "Adds up invoices.", "fits": false, "answer": "It is 60."}
Where is my parcel?
{"answer": "What is its number?"}
谢谢你！
{"answer": "不客气。"}"""
_WANTED_CHARACTERS = 120
_FEW_WORDS = {"type": "string", "maxLength": _WANTED_CHARACTERS}
# A tool that takes nothing seems to fit a greeting, which wants nothing.
_IF_A_GREETING = "(If that is only a greeting or thanks, greet back with no tool.)"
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
        calls = [_object({name: arguments}) for name, arguments in options.items() if request.tool_choice != "none"]
        answers = [{ANSWER: request.response_schema or {"type": "string"}}] * (request.tool_choice != "required")
        if not (request.parallel_calls and calls):
            return {"anyOf": [*calls, *map(_object, answers)]}
        purposes = list(dict.fromkeys(map(purpose, tools)))
        compared: Json = {WANTED: _FEW_WORDS, "tool": {"enum": list(options)}, "does": {"enum": purposes}}
        listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": _MOST_CALLS}
        calling: Json = compared | {"fits": {"const": True}, CALLS: listed}
        declining: list[Json] = [compared | {"fits": {"const": False}} | answer for answer in answers]
        return {"anyOf": [_object(each) for each in (calling, *answers, *declining)]}

    def _parameters(self, tool: ToolSpec) -> Json:
        fields = tool.parameters.get("properties", {})
        open_ = {name: each for name, each in fields.items() if f"{tool.name}.{name}" not in self._request.barred}
        return {"additionalProperties": False} | tool.parameters | {"properties": open_}

    def _rendered(self, messages: Sequence[Message], *, reminding: bool) -> Iterator[Message]:
        bare = any(not tool.parameters.get("properties") for tool in self._request.tools)
        asked, caution = "", _IF_A_GREETING if bare and self._request.parallel_calls else ""
        for message, following in zip_longest(messages, messages[1:]):
            more = self._listed("More tools", [tool for tool in self._request.tools if tool.name in message.offers])
            if message.role == "assistant":
                yield Message("assistant", self._step(message, asked))
            elif message.role == "user":
                asked = message.question
                yield Message("user", _paragraphs(more, message.content, caution), images=message.images)
            else:
                # By the end of a result it has lost sight of the request.
                last = reminding and (following is None or following.role != "tool")
                again = _reminder(asked) if last else ""
                again += f"\n{_NOT_AGAIN}" if last and self._request.parallel_calls else ""
                yield Message("user", _paragraphs(f"Result: {message.content}", more, again), images=message.images)

    def _step(self, message: Message, asked: str) -> str:
        steps: list[Json] = [{self.names[call.name]: self._described(call)} for call in message.calls]
        if steps and self._request.parallel_calls:
            # As the schema has it, or the model would find nothing to imitate but the answers.
            name = message.calls[0].name
            does = next((purpose(tool) for tool in self._request.tools if tool.name == name), name)
            compared = {WANTED: asked[:_WANTED_CHARACTERS], "tool": self.names[name], "does": does}
            steps = [compared | {"fits": True, CALLS: steps}]
        return "\n".join(json.dumps(step, ensure_ascii=False) for step in steps or [{ANSWER: message.content}])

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


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
