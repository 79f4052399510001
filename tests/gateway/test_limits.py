"""What a model or a client sends has a bound. At these sizes, work that is not linear would outlast the test run."""

import asyncio
import json
from contextlib import aclosing

import httpx
import openai
import pytest

from ferry.gateway.calls.dialects import plain_turns
from ferry.gateway.calls.judging import unfenced
from ferry.gateway.calls.schemas import simplified
from ferry.gateway.calls.splitter import Splitter
from ferry.gateway.calls.written_calls import find_written
from ferry.gateway.chat import ChatRequest, Message, Text
from ferry.gateway.faults import ModelError, PromptTooLongError
from tests.gateway.gateways import asking, gateway_of, hear, upstream
from tests.gateway.test_openai_api import HI, client_of
from tests.sandbox.rig import until
from tests.schemas.slow import SLOW, doubling
from tests.scripted_model import Hold, Raw, Reply

EVENTS = {"Content-Type": "text/event-stream"}


def called(arguments):
    return Reply([{"tool_calls": [{"index": 0, "id": "1", "function": {"name": "clock", "arguments": arguments}}]}])


def test_a_fence_is_taken_off_only_when_it_closes():
    opened = "```json" + "\n" * 1_000_000
    assert unfenced(opened) == opened
    assert unfenced(f" {opened}[1] \n```\n") == "[1]"
    assert unfenced("```") == "```"


@pytest.mark.parametrize(("opening", "piece"), [("<tool_call>", "word "), ("```", "\n\n\n\n"), ("", "    ")])
def test_a_stream_that_is_held_back_is_not_read_again_for_each_piece(opening, piece):
    reply = Splitter(watch_calls=True)
    for text in [opening, *[piece] * 400_000, "end"]:
        list(reply.feed(Text(text)))
    list(reply.finish(cut_off=False))
    assert reply.text + reply.held == opening + piece * 400_000 + "end"


def test_parameters_that_never_close_are_read_once():
    [written] = find_written("<function=clock>" + "<parameter=a>" * 500_000 + "</function>", ())
    assert isinstance(written.calls[0].arguments, str)


def test_references_add_a_bounded_amount_to_a_schema():
    schema = {"properties": {str(n): {"$ref": "#/$defs/a"} for n in range(500)}}
    schema["$defs"] = {"a": {"description": "x" * 100_000}}
    assert len(json.dumps(simplified(schema))) < 400_000
    assert simplified(doubling(60)) == {}


def test_many_messages_of_one_role_are_joined_once():
    messages = (Message("user", "x" * 100),) * 200_000
    [turn] = plain_turns(ChatRequest(messages))
    assert len(turn.content) == 102 * 200_000 - 2


async def test_a_prompt_far_past_the_context_is_refused(model):
    async with gateway_of(upstream(model)) as gateway:
        with pytest.raises(PromptTooLongError):
            await hear(gateway, asking("word " * 1_000_000))


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (lambda: Reply([{"content": "x" * 50_000}] * 10_000), "more than 2,000,000 characters"),
        (lambda: Reply(called("").deltas + called("x" * 50_000).deltas * 10_000), "more than 2,000,000 characters"),
        (lambda: Reply.calls(*[("clock", {})] * 200), "more than 128 calls"),
        (lambda: Raw(200, "data: " + "x" * 20_000_000, EVENTS), "more than 16 MB"),
        (lambda: Raw(200, " " * 20_000_000), "more than 16 MB"),
        (lambda: Raw(500, " " * 20_000_000), "more than 16 MB"),
        (lambda: Raw(200, '{"choices":' + "[" * 5000 + "]" * 5000 + "}"), "nested more than 64 deep"),
        (lambda: Raw(400, "[" * 5000 + "]" * 5000), "HTTP 400"),
        (lambda: called('{"a":' + "[" * 220 + "]" * 220 + "}"), "nested more than 64 deep"),
    ],
)
async def test_a_reply_past_a_limit_fails_its_own_request(model, reply, named):
    model.always(lambda _: reply())
    async with gateway_of(upstream(model)) as gateway:
        with pytest.raises(ModelError, match=named):
            await hear(gateway)
        model.say("Fine.")
        assert (await hear(gateway)).text == "Fine."


async def test_half_a_surrogate_pair_from_a_model_is_replaced(model):
    model.reply(Reply([{"content": "a\ud83d b😀"}, *called('{"zone": "\\ud83d"}').deltas]))
    async with gateway_of(upstream(model)) as gateway:
        heard = await hear(gateway)
    assert (heard.text, heard.calls) == ("a\ufffd b😀", [("clock", {"zone": "\ufffd"})])


async def test_a_pair_that_is_cut_between_two_events_is_joined(model):
    model.reply(Reply([{"content": "a\ud83d"}, {"content": "\ude00b"}]))
    async with gateway_of(upstream(model)) as gateway:
        assert (await hear(gateway)).text == "a😀b"


async def test_200_slow_requests_of_one_user_leave_another_a_slot(model):
    model.always(lambda request: "Hello." if "Hi" in str(request["messages"]) else Reply([Hold()]))
    async with gateway_of(upstream(model, concurrency=4)) as gateway:
        batch = [asyncio.create_task(hear(gateway, asking(user="batch"))) for _ in range(200)]
        await until(lambda: len(model.requests) == 3)
        async with aclosing(gateway.chat(asking("Hi", user="ada"))) as chunks:
            assert await anext(chunks) == Text("Hello.", "scripted")
        for task in batch:
            task.cancel()
        await asyncio.gather(*batch, return_exceptions=True)


async def test_a_schema_that_cannot_be_checked_in_time_fails_only_its_request(site, model, monkeypatch):
    monkeypatch.setattr("ferry.schemas.checking.CHECK_SECONDS", 0.5)
    async with client_of(site) as client:
        for schema, value in SLOW.values():
            tools = [{"type": "function", "function": {"name": "note", "parameters": schema}}]
            answer = {"type": "json_schema", "json_schema": {"name": "note", "schema": schema}}
            model.calls(("note", value)).say(json.dumps(value))
            for keys in ({"tools": tools}, {"response_format": answer}):
                with pytest.raises(openai.BadRequestError, match="Checking against the schema took over"):
                    await client.chat.completions.create(model="default", messages=HI, **keys)
        model.say("Fine.")
        tools = [{"type": "function", "function": {"name": f"t{n}", "parameters": doubling(2)}} for n in range(512)]
        reply = await client.chat.completions.create(model="default", messages=HI, tools=tools)
        assert reply.choices[0].message.content == "Fine."


async def test_v1_has_a_deadline_that_frees_the_slot(site, model):
    site.settings("[gateway]\nmax_seconds = 2")
    async with client_of(site) as client:
        hold = model.hold("Some")
        with pytest.raises(openai.APIStatusError, match="max_seconds") as stopped:
            await client.chat.completions.create(model="default", messages=HI)
        assert stopped.value.status_code == 504
        await until(hold.hung_up.is_set)
        model.hold("Some")
        with pytest.raises(openai.APIError, match="max_seconds"):
            async for _ in await client.chat.completions.create(model="default", messages=HI, stream=True):
                pass


async def test_a_client_that_stops_reading_loses_its_slot(site, model, monkeypatch):
    monkeypatch.setattr("ferry.web.v1.streaming.STALLED_SECONDS", 0.2)
    site.use(model, concurrency=1)
    # Escaped, this is 22 MB: more than the sockets between them can hold.
    model.reply(Reply([*[{"content": "😀" * 10_000}] * 190, Hold()])).say("Next.")
    async with (
        client_of(site) as client,
        await client.chat.completions.create(model="default", messages=HI, stream=True),
    ):
        reply = await client.chat.completions.create(model="default", messages=HI)
        assert reply.choices[0].message.content == "Next."


async def test_a_clients_json_is_bounded_and_its_half_pairs_are_replaced(site, model):
    async with client_of(site) as client, httpx.AsyncClient(trust_env=False, timeout=None) as raw:

        async def post(name, text, extra="0"):
            body = f'{{"model": "{name}", "messages": [{{"role": "user", "content": "{text}"}}], "extra": {extra}}}'
            headers = {"Authorization": f"Bearer {client.api_key}", "Content-Type": "application/json"}
            return await raw.post(f"{client.base_url}chat/completions", content=body, headers=headers)

        for extra, named in [("[" * 5000 + "]" * 5000, "64 deep"), (json.dumps([[]] * 200_000), "100,000 values")]:
            refused = await post("default", "Hi", extra)
            assert (refused.status_code, named in refused.json()["error"]["message"]) == (400, True)
        for name in ("default", "agent"):
            model.say("Fine.")
            assert (await post(name, "Cut \\ud83d")).status_code == 200
            assert model.requests[-1]["messages"][-1]["content"].endswith("Cut \ufffd")


async def test_a_silent_stream_is_kept_alive(site, model, monkeypatch):
    monkeypatch.setattr("ferry.web.v1.streaming.HEARTBEAT_SECONDS", 0.05)
    hold = model.hold("", "Done.")
    async with client_of(site) as client:
        asked = client.chat.completions.with_streaming_response.create(model="default", messages=HI, stream=True)
        async with asked as response:
            lines = response.iter_lines()
            assert await anext(lines) == ": working"
            hold.release()
            assert "Done." in "".join([line async for line in lines])
