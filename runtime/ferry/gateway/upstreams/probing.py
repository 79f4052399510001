"""Ferry's own questions to an upstream."""

import random
import re
from dataclasses import replace
from typing import Literal

from ferry.gateway.chat import ChatRequest, Completion, Message, ToolSpec
from ferry.gateway.tokens import estimate_request

PING = ChatRequest((Message("user", "Say OK."),), max_tokens=16)
# Long enough for a thought to end.
THOUGHT = replace(PING, max_tokens=1024)
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CALL = ChatRequest(
    (Message("user", "What is the weather in Paris? Use the tool."),),
    (ToolSpec("get_weather", "Gets the current weather in a city.", _CITY),),
    max_tokens=1024,
)
# Past the 4,096 tokens that Ollama reads unless it is told otherwise.
LONG_WORDS = 5000
PREAMBLE_WORDS = 200
# A smaller count than this is a proxy's invention, and a shorter prompt fits any context.
_LEAST_COUNT, _LEAST_CUT = 256, 2048
_CHINESE = re.compile("[\u4e00-\u9fff]")


def as_a_task(temperature: float | None) -> ChatRequest:
    """The call, with what a task sends around it."""
    messages = (Message("system", "You are a helpful assistant."), *CALL.messages)
    return replace(CALL, messages=messages, max_tokens=None, temperature=temperature, conversation="probe")


def with_results(request: ChatRequest, said: Completion) -> ChatRequest:
    results = (Message("tool", "18 °C and sunny", call_id=call.id) for call in said.calls)
    reply = Message("assistant", said.text, said.calls, thought=said.thought)
    return replace(request, messages=(*request.messages, reply, *results))


def long_prompt() -> ChatRequest:
    return replace(PING, messages=(Message("user", f"{_words(LONG_WORDS)}\n\nSay OK."),))


def with_preamble(role: Literal["system", "user"]) -> ChatRequest:
    """The same words, as a system message or within the user's."""
    words, (ping,) = _words(PREAMBLE_WORDS), PING.messages
    apart, together = (Message("system", words), ping), (Message("user", f"{words}\n\n{ping.content}"),)
    return replace(PING, messages=apart if role == "system" else together)


def _words(count: int) -> str:
    return " ".join(random.Random(0).choices(["one", "two", "red", "blue", "sun", "sea", "day", "book"], k=count))


def was_cut(request: ChatRequest, counted: int) -> bool:
    """Whether it counted fewer tokens than any tokenizer could: one for each word, or two Chinese characters.

    Or whether it counted just a usual context, a power of two, for a far longer prompt.
    """
    if counted < _LEAST_COUNT:
        return False
    is_round = counted >= _LEAST_CUT - 8 and (1 << (counted - 1).bit_length()) - counted <= 8
    if is_round and estimate_request(request) > 2 * counted:
        return True
    texts = [message.content for message in request.messages]
    least = sum(max(len(text.split()), 0 if text.isascii() else len(_CHINESE.findall(text)) // 2) for text in texts)
    return least >= _LEAST_CUT and counted < least
