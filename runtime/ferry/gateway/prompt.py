"""Making a request safe for any template: one system message and no control tokens."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ferry.gateway.calls.schemas import simplified, simplified_tool, whole_tool
from ferry.gateway.chat import ChatRequest, Message, ToolSpec
from ferry.gateway.tokens import compact_json
from ferry.settings.secrets import map_text

# Invisible, and enough to keep a tokenizer from seeing one of its own tokens.
_BREAK = "\u200b"
_CONTROL = (
    r"<[|｜][^\s<>]{1,60}>|<[^\s<>|]{1,60}\|>|</?s>|<(?:bos|eos|(?:start|end)_of_\w+)>|<</?SYS>>"
    r"|\[/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|gMASK)\]"
)
_CALL_MARKUP = re.compile(r"</?(?:tool_call|tool_response|tools|think)>")
_BROKEN = re.compile(rf"(?<=[<\[]){_BREAK}")


def control_pattern(own_tokens: Iterable[str] = ()) -> re.Pattern[str]:
    """Matches the control tokens of the common templates, and these, also inside JSON."""
    unusual = [token for token in own_tokens if not re.fullmatch(_CONTROL, token)]
    in_json = (compact_json(token)[1:-1] for token in unusual)
    return re.compile("|".join([_CONTROL, *map(re.escape, dict.fromkeys([*unusual, *in_json]))]))


def prepared(
    request: ChatRequest, control: re.Pattern[str], *, vision: bool, whole_schemas: bool = False
) -> ChatRequest:
    rules = [message.content for message in request.messages if message.role == "system" and message.content]
    schema = None if request.response_schema is None else simplified(request.response_schema)
    if schema is not None:
        rules.append(f"Answer with nothing but JSON that fits this schema: {json.dumps(schema, ensure_ascii=False)}")
    messages = [Message("system", "\n\n".join(rules))] if rules else []
    messages += [message for message in request.messages if message.role != "system"]
    tools = [whole_tool(tool) if whole_schemas else simplified_tool(tool) for tool in request.tools]
    return replace(
        request,
        messages=tuple(_inert(message if vision else _blind(message), control) for message in messages),
        tools=tuple(_inert_tool(tool, control) for tool in tools),
        response_schema=schema,
    )


def restored(value: Any) -> Any:
    """Undo `prepared` in what a model copied, so that a file it writes holds the original text."""
    return map_text(value, lambda text: _BROKEN.sub("", text))


def _blind(message: Message) -> Message:
    if not message.images:
        return message
    return replace(message, content=f"{message.content}\n[An image is left out: this model cannot see.]", images=())


def _inert(message: Message, control: re.Pattern[str]) -> Message:
    content = _defused(message.content, control)
    return replace(
        message,
        content=_defused(content, _CALL_MARKUP) if message.role == "tool" else content,
        # These reach the prompt too, and are looked for in the content.
        own_words=_defused(message.own_words, control),
        attached=_defused(message.attached, control),
        shared=_defused(message.shared, control),
        thought=message.thought and replace(message.thought, text=_defused(message.thought.text, control)),
        calls=tuple(replace(call, arguments=_defused(call.arguments, control)) for call in message.calls),
    )


def _inert_tool(tool: ToolSpec, control: re.Pattern[str]) -> ToolSpec:
    # Hardly any holds one, and walking through each schema at each step took a tenth of a busy service's time.
    return replace(tool, **_defused(vars(tool), control)) if control.search(compact_json(vars(tool))) else tool


def _defused(value: Any, pattern: re.Pattern[str]) -> Any:
    return map_text(value, lambda text: pattern.sub(lambda found: found[0][0] + _BREAK + found[0][1:], text))
