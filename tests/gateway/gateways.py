"""A gateway in front of scripted models, and the requests that these tests keep making."""

from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from ferry.gateway.chat import ChatRequest, Completion, Message, Reasoning, Text, ToolSpec
from ferry.gateway.gateway import Gateway
from ferry.settings.layout import Layout
from ferry.settings.load import Settings

WEATHER = ToolSpec(
    "weather",
    "The weather in a city.",
    {
        "type": "object",
        "properties": {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 1}},
        "required": ["city"],
    },
)
CLOCK = ToolSpec("clock", "The time.", {"type": "object", "properties": {}})


def upstream(scripted, **keys):
    return {"url": scripted.url, "model": scripted.name, "tool_calls": "native", **keys}


@asynccontextmanager
async def gateway_of(*upstreams, layout=None, **tables):
    settings = Settings.model_validate({"bundle": {"name": "t", "version": "1"}, "upstreams": upstreams, **tables})
    gateway = Gateway(layout or Layout.under(None), settings)
    await gateway.start()
    try:
        yield gateway
    finally:
        await gateway.close()


def asking(text="Weather in Oslo?", **keys):
    return ChatRequest((Message("user", text),), **{"tools": (WEATHER, CLOCK)} | keys)


@dataclass
class Heard:
    done: Completion
    text: str  # As it was streamed.
    reasoning: str

    @property
    def calls(self):
        return [(call.name, call.arguments) for call in self.done.calls]


async def hear(gateway, request=None):
    async with aclosing(gateway.chat(request or asking())) as stream:
        chunks = [chunk async for chunk in stream]
    text, reasoning = ("".join(each.text for each in chunks if isinstance(each, kind)) for kind in (Text, Reasoning))
    return Heard(chunks[-1], text, reasoning)
