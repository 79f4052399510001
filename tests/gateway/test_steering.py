"""What a steered model is shown, and what is made of its words, behind any upstream."""

import json

import pytest

from ferry.gateway.chat import ChatRequest, Message, ToolCall, ToolSpec
from ferry.gateway.steering.signatures import short_names, signature
from ferry.gateway.steering.steps import Steps
from ferry.schemas.problems import value_problems
from tests.gateway.gateways import CLOCK, WEATHER, asking, gateway_of, hear, upstream
from tests.scripted_model import Raw, Reply

OSLO = ("weather", {"city": "Oslo"})
COMPARED = {"wanted": 'the "answer": rain, or not', "tool": "weather", "does": "The weather in a city."}
VAN = ToolSpec("van", "Books a van.", {"type": "object", "properties": {"kg": {"type": "integer"}}, "required": ["kg"]})
ASKED = Message("user", "(Today is Monday.)\n\nWeather?", own_words="Weather?")
CALLED = Message("assistant", calls=(ToolCall("1", *OSLO),))


@pytest.fixture
async def gateway(model):
    async with gateway_of(upstream(model, model="tiny:3b", tool_calls="auto")) as gateway:
        yield gateway


async def test_a_small_model_writes_its_calls_under_a_schema(model, gateway):
    calls = [{"weather": {"city": "Oslo"}}, {"clock": {}}, {"weather": {"city": "Oslo"}}]
    model.say(json.dumps(COMPARED | {"fits": True, "calls": calls}))
    heard = await hear(gateway)
    assert (heard.calls, heard.text) == ([OSLO, ("clock", {})], "")
    (request,) = model.requests
    assert "tools" not in request and request["response_format"]["type"] == "json_schema"
    assert "weather(city, days?: integer): The weather in a city." in request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("count", "status"),
    [
        (lambda request: len(json.dumps(request["messages"])) // 4, "ok"),
        (lambda request: len(json.dumps(request["messages"][-1])) // 4, "failed"),
        (lambda request: 10, "ok"),
    ],
    ids=["reads all", "reads the last message", "invents its counts"],
)
async def test_doctor_finds_a_server_that_drops_the_system_message(model, gateway, count, status):
    model.count = count
    (check,) = await gateway.checks()
    assert (check.status, "TEMPLATE" in check.detail) == (status, status == "failed"), check.detail


@pytest.mark.parametrize("before", [{}, COMPARED | {"fits": False}])
async def test_an_answer_streams_as_plain_text_however_its_json_is_cut(model, gateway, before):
    answer = 'It is "mild".\n气温 9 °C \\ 😀'
    model.reply(Reply([{"content": each} for each in json.dumps(before | {"answer": answer})]))
    heard = await hear(gateway)
    assert (heard.text, heard.done.text, heard.calls) == (answer, answer, [])


async def test_a_server_that_cannot_constrain_still_gives_calls_and_answers(model, gateway):
    said = iter(['```json\n{"weather": {"city": "Oslo"}}\n```', "Mild, I think."])
    model.always(
        lambda asked: Raw.error(400, "response_format is not supported") if "response_format" in asked else next(said)
    )
    assert (await hear(gateway)).calls == [OSLO]
    assert (await hear(gateway)).text == "Mild, I think."


async def test_without_tools_the_request_goes_as_it_is(model, gateway):
    model.say("Hello.")
    assert (await hear(gateway, asking("Hi", tools=()))).text == "Hello."
    assert model.requests[0]["messages"] == [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(("limit", "finish"), [(None, "length"), (5000, "stop")])
async def test_an_answer_that_goes_in_circles_is_cut_off_unless_the_client_sets_a_limit(model, gateway, limit, finish):
    pieces = ['[{"answer": "', *["This line has a bug, and the fix is to mend the line. "] * 60, '"}]']
    model.reply(Reply([{"content": each} for each in pieces]))
    heard = await hear(gateway, asking(max_tokens=limit))
    assert heard.done.finish == finish and (len(heard.text) < 800) == (limit is None)


@pytest.mark.parametrize(
    ("choice", "step", "fits"),
    [
        ("auto", {"weather": {"city": "Oslo"}}, True),
        ("auto", {"answer": "Mild."}, True),
        ("auto", {"weather": {"town": "Oslo"}}, False),
        ("auto", {"weather": {"city": "Oslo"}, "answer": "Mild."}, False),
        ("required", {"answer": "Mild."}, False),
        ("none", {"clock": {}}, False),
    ],
)
def test_a_step_is_one_call_or_the_answer(choice, step, fits):
    schema = Steps(asking(tool_choice=choice, parallel_calls=False)).schema()
    assert (not value_problems(step, schema)) == fits


@pytest.mark.parametrize(
    ("said", "step", "fits"),
    [
        ((ASKED,), COMPARED | {"fits": True, "calls": [{"clock": {}}]}, True),
        ((ASKED,), COMPARED | {"fits": False, "answer": "I cannot."}, True),
        ((ASKED,), {"answer": "Hello."}, True),
        ((ASKED,), {"calls": [{"clock": {}}]}, False),
        ((ASKED,), COMPARED | {"fits": False, "calls": [{"clock": {}}]}, False),
        ((ASKED,), COMPARED | {"does": "Anything.", "fits": True, "calls": [{"clock": {}}]}, False),
    ],
)
def test_a_clients_new_request_is_compared_with_a_tool_before_any_call(said, step, fits):
    assert (not value_problems(step, Steps(ChatRequest(said, (WEATHER, CLOCK))).schema())) == fits


def test_an_earlier_call_is_shown_as_the_schema_has_it():
    steps = Steps(ChatRequest((ASKED, CALLED, Message("tool", "9 °C")), (WEATHER,)))
    assert not value_problems(json.loads(steps.turns()[2].content), steps.schema())


@pytest.mark.parametrize(
    ("rest", "text", "calls"),
    [
        ({"tool": None, "fits": True, "answer": "Mild.\nDry."}, "Mild.\nDry.", []),
        ({"fits": True, "calls": [], "answer": "Which city?"}, "Which city?", []),
        ({"fits": True, "calls": {"weather": {"city": "Oslo"}}}, "", [OSLO]),
    ],
)
async def test_a_comparison_that_strays_from_the_schema_never_reaches_the_client(model, gateway, rest, text, calls):
    model.say(json.dumps(COMPARED | rest))
    heard = await hear(gateway)
    assert (heard.text, heard.calls) == (text, calls)


async def test_the_comparison_does_not_use_up_a_tight_limit(model, gateway):
    whole = json.dumps(COMPARED | {"fits": True, "calls": [{"weather": {"city": "Oslo"}}]})
    model.reply(Reply([{"content": whole[:70]}], finish="length")).say(whole)
    heard = await hear(gateway, asking(max_tokens=30))
    assert (heard.text, heard.calls) == ("", [OSLO])
    assert [each["max_tokens"] for each in model.requests] == [30, 130]


@pytest.mark.parametrize(("system", "tries"), [("Today is 2026-03-09.", 2), ("Our loads are 500 kg.", 1)])
async def test_a_system_message_vouches_only_for_its_own_figures(model, gateway, system, tries):
    model.say(json.dumps({"calls": [{"van": {"kg": 500}}]})).say(json.dumps({"answer": "多重？"}))
    await hear(gateway, ChatRequest((Message("system", system), Message("user", "帮我订一辆货车")), (VAN,)))
    assert len(model.requests) == tries


async def test_a_figure_that_nobody_gave_is_asked_for(model, gateway):
    call = {"calls": [{"van": {"kg": 500}}]}
    model.say(json.dumps(call)).say(json.dumps({"answer": "How heavy is it?"}))
    heard = await hear(gateway, asking("Book a van", tools=(VAN,)))
    assert (heard.calls, heard.text) == ([], "How heavy is it?")
    assert "gives no figure for kg" in model.requests[1]["messages"][-1]["content"]
    assert "van" not in json.dumps(model.requests[1]["response_format"])


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        ("A van for 500 kg", "auto"),
        ("A van for half a ton", "auto"),
        ("五百公斤的货", "auto"),
        ("A van for ninety kilos", "auto"),
        ("A van", "required"),
    ],
)
async def test_a_call_is_not_doubted_where_a_figure_is_given_or_a_call_is_required(model, gateway, text, choice):
    model.say(json.dumps({"calls": [{"van": {"kg": 500}}]}))
    assert (await hear(gateway, asking(text, tools=(VAN,), tool_choice=choice))).calls == [("van", {"kg": 500})]
    assert len(model.requests) == 1


async def test_a_tool_named_calls_is_still_called(model, gateway):
    model.say(json.dumps({"calls": [{"calls": {}}]})).say(json.dumps({"calls": {}}))
    for parallel in (True, False):
        request = asking(tools=(ToolSpec("calls", "Lists phone calls.", CLOCK.parameters),), parallel_calls=parallel)
        assert (await hear(gateway, request)).calls == [("calls", {})]


def test_the_request_is_put_again_after_a_result_and_earlier_turns_stay_as_they_were():
    first = (ASKED, CALLED, Message("tool", "9 °C"))
    before, after = (Steps(ChatRequest(each, (WEATHER,))).turns() for each in (first, (*first, *first[1:])))
    assert before[-1].content.startswith("Result: 9 °C\n\nThe request: Weather?")
    assert after[: len(before)] == before


def test_a_tool_that_comes_later_leaves_the_start_of_the_prompt_alone():
    plain = Steps(ChatRequest((ASKED,), (WEATHER,))).turns()
    more = Steps(ChatRequest((Message("user", "Time?", offers=("clock",)),), (WEATHER, CLOCK))).turns()
    assert more[0] == plain[0] and more[1].content.startswith("More tools:\nclock(): The time.\n\nTime?")


@pytest.mark.parametrize(("tools", "warned"), [((WEATHER,), False), ((WEATHER, CLOCK), True)])
def test_only_a_tool_that_takes_nothing_brings_a_word_on_greetings(tools, warned):
    assert ("greeting" in Steps(asking("Hello", tools=tools)).turns()[-1].content) == warned


def test_short_names_never_collide():
    names = ["mcp_a__read", "mcp_b__read", "answer"]
    assert list(short_names(names).values()) == ["read", "mcp_b__read", "answer_"]


def test_a_signature_has_required_arguments_first_and_no_translation():
    fields = {"unit": {"enum": ["C", "F"]}, "days": {"type": "array", "items": {"type": "string", "format": "date"}}}
    tool = ToolSpec("x", "The weather. 天气。", {"type": "object", "properties": fields, "required": ["days"]})
    assert signature("x", tool) == 'x(days: list of date, unit?: "C" | "F"): The weather.'


@pytest.mark.parametrize("answer", ["Step one.\nStep two: do not pay.", 'It is "not paid" as of May.'])
async def test_an_answer_that_is_not_escaped_comes_whole(model, gateway, answer):
    model.reply(Reply([{"content": each} for each in f'{{"answer": "{answer}"}}']))
    assert (await hear(gateway)).text == answer


async def test_a_blank_form_is_no_circle(model, gateway):
    form = "|          |          |          |\n" * 40
    model.reply(Reply([{"content": each} for each in json.dumps({"weather": {"city": form}})]))
    assert (await hear(gateway)).calls == [("weather", {"city": form})]
