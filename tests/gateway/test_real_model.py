"""The engine and the bundled models themselves, and real servers as upstreams."""

import json
import os
import signal
from contextlib import aclosing

import openai
import pytest

from benchmarks.tool_calls_rivals import llama_cpp_server, llama_server
from ferry.gateway.chat import ChatRequest, Message, Text
from ferry.gateway.faults import PromptTooLongError, UnavailableError
from ferry.settings.layout import Layout
from tests.gateway.gateways import WEATHER, asking, gateway_of, hear, upstream
from tests.gateway.test_openai_api import client_of
from tests.image import CACHE, unpacked
from tests.sites import Site

pytestmark = pytest.mark.full

LOCAL = {"source": "bundled", "context": 2048, "parallel": 2}
QUESTION = asking("What is the weather in Oslo?", tools=(WEATHER,), temperature=0, max_tokens=60)
RULES = Message("system", "You are the help desk of a shipping company. Be brief, and be polite. " * 4)


@pytest.fixture(scope="module")
def root(with_models):
    with unpacked(with_models.parts) as root:
        yield root


@pytest.fixture
def layout(root, tmp_path):
    return Layout(root, root / "ferry", tmp_path, tmp_path / ("long" * 40))


def chat(*texts, **keys):
    turns = [Message("assistant" if place % 2 else "user", text) for place, text in enumerate(texts)]
    return ChatRequest((RULES, *turns), **{"temperature": 0, "max_tokens": 4} | keys)


async def test_the_local_model_calls_answers_from_the_result_and_chats(layout):
    async with gateway_of(layout=layout, model=LOCAL, embedding={"source": "bundled"}) as gateway:
        first = await hear(gateway, QUESTION)
        results = Message("assistant", calls=first.done.calls), Message("tool", '{"celsius": 17}', call_id="1")
        second = await hear(gateway, ChatRequest(QUESTION.messages + results, (WEATHER,), temperature=0, max_tokens=30))
        greeted = await hear(gateway, asking("Hello", temperature=0, max_tokens=8))
        status = gateway.status()
        assert [check.status for check in await gateway.checks()] == ["ok", "ok"]
        assert await gateway.routes()[0].count_tokens("<|im_start|>") > 1
        with pytest.raises(PromptTooLongError):
            await hear(gateway, chat("word " * 3000))
    assert [(name, arguments["city"]) for name, arguments in first.calls] == [("weather", "Oslo")]
    assert "17" in second.text and "{" not in second.text and not second.calls
    assert second.done.usage.cached > first.done.usage.prompt * 0.9
    assert greeted.text and not greeted.calls
    assert (status["model"]["tool_calls"], status["model"]["dialect"]) == ("guided", "steps")
    assert (layout.content / f"engine/libggml-cpu-{status['cpu_variant']}.so").exists()


async def test_conversations_keep_their_slots_and_the_warm_start_outlives_the_engine(layout):
    async with gateway_of(layout=layout, model=LOCAL) as gateway:
        await gateway.warm(chat("Hello"))
    async with gateway_of(layout=layout, model=LOCAL) as gateway:
        asked = {name: f"My name is {name}, and I work in the harbour office." for name in ("Ada", "Bob")}
        firsts = {name: (await hear(gateway, chat(text, conversation=name))).done for name, text in asked.items()}
        for name, first in firsts.items():
            later = await hear(gateway, chat(asked[name], first.text, "Who am I?", conversation=name))
            assert first.usage.cached > first.usage.prompt / 2
            assert later.done.usage.cached >= first.usage.prompt


async def test_a_start_with_a_skill_is_kept_without_the_users_words(layout):
    skill = "Sign each answer as the harbour master, and name the tide. " * 3 + "\n\n"
    first, second = (Message("user", skill + words, shared=skill) for words in ("I am Ada.", "I am Bob."))
    async with gateway_of(layout=layout, model=LOCAL) as gateway:
        await gateway.warm(chat("Hello"))
        at_first = (await hear(gateway, ChatRequest((RULES, first), max_tokens=1))).done.usage
    kept = [file.read_text() for file in layout.cache.rglob("*.start")]
    async with gateway_of(layout=layout, model=LOCAL) as gateway:
        usage = (await hear(gateway, ChatRequest((RULES, second), max_tokens=1))).done.usage
    assert len(kept) == 2 and not any("Ada" in text for text in kept)
    assert usage.prompt - usage.cached < 15 < 40 < at_first.prompt - at_first.cached


async def test_the_local_model_takes_over_and_comes_back_after_it_is_killed(layout, model):
    async with gateway_of(
        upstream(model.fail(429, headers={"Retry-After": "3000"})), layout=layout, model=LOCAL
    ) as gateway:
        story = ChatRequest((Message("user", "Tell a long story."),), temperature=0)
        with pytest.raises(UnavailableError, match=r"local model.*signal 9.*started again"):
            async with aclosing(gateway.chat(story)) as chunks:
                killed = None
                async for chunk in chunks:
                    if isinstance(chunk, Text) and not killed:
                        os.kill(killed := gateway.status()["model"]["pid"], signal.SIGKILL)
        again = await hear(gateway, asking("Hello", tools=(), max_tokens=2))
        assert "SmolLM3" in again.done.model and again.text
        assert gateway.status()["model"]["restarts"] == 1


async def test_the_official_client_gets_embeddings(root, tmp_path):
    site = Site(tmp_path, root)
    del site.built["model"]
    async with client_of(site) as client:
        client._strict_response_validation = False  # By default it asks for base64, which its own type refuses.
        reply = await client.embeddings.create(model="default", input=["a cat", "一只猫", "quarterly tax return"])
        with pytest.raises(openai.BadRequestError, match="at most"):
            await client.embeddings.create(model="default", input="word " * 3000)
    cat, same, other = (each.embedding for each in reply.data)
    near, far = (sum(a * b for a, b in zip(cat, vector, strict=True)) for vector in (same, other))
    assert near > 0.7 > far and reply.usage.prompt_tokens > 6


@pytest.mark.parametrize("server", ["llama-server", "llama_cpp.server"])
async def test_a_real_server_works_as_an_upstream(layout, server):
    cache = CACHE.folder / "benchmarks"
    cache.mkdir(exist_ok=True)
    schema = {"type": "object", "properties": {"yes": {"type": "boolean"}}, "required": ["yes"]}
    with llama_server(layout) if server == "llama-server" else llama_cpp_server(layout, cache) as url:
        keys = {"url": url, "model": "smollm3", "timeout": 600, "extra_body": {"max_tokens": 80}}
        async with gateway_of(keys) as gateway:
            heard = await hear(gateway, QUESTION)
            shaped = await hear(gateway, asking("Is ice cold?", tools=(), response_schema=schema))
            assert gateway.status()["upstreams"][0]["tool_calls"] == "guided"
    assert [(name, arguments["city"]) for name, arguments in heard.calls] == [("weather", "Oslo")]
    assert isinstance(json.loads(shaped.text)["yes"], bool)
