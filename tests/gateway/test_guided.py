import pytest

from ferry.gateway.calls.dialects import plain_turns
from ferry.gateway.chat import ChatRequest, Message
from ferry.gateway.faults import ModelError
from ferry.web.openai.bodies import ChatMessage
from tests.gateway.gateways import asking, gateway_of, hear, upstream
from tests.scripted_model import Raw

OSLO = ("weather", {"city": "Oslo"})
GOOD = '{"name": "weather", "arguments": {"city": "Oslo"}}'
BAD = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo", "days": "many"}}</tool_call>'


@pytest.fixture
async def gateway(model):
    async with gateway_of(upstream(model, tool_calls="guided")) as gateway:
        yield gateway


async def test_the_tools_go_in_the_prompt_and_calls_come_back(model, gateway):
    model.say(f'<tool_call>{GOOD}</tool_call>\n<tool_call>{{"name": "clock"}}</tool_call>')
    assert (await hear(gateway)).calls == [OSLO, ("clock", {})]
    assert "tools" not in model.requests[0]
    assert "The weather in a city." in model.requests[0]["messages"][0]["content"]


async def test_a_call_that_does_not_fit_is_asked_for_again_under_its_schema(model, gateway):
    model.say(BAD).say(f'{{"tool_calls": [{GOOD}]}}')
    heard = await hear(gateway)
    assert (heard.calls, heard.text) == ([OSLO], "")
    again = model.requests[1]
    assert "days: 'many' is not of type 'integer'" in again["messages"][-1]["content"]
    options = again["response_format"]["json_schema"]["schema"]["properties"]["tool_calls"]["items"]["anyOf"]
    assert [option["properties"]["name"]["const"] for option in options] == ["weather", "clock"]


async def test_a_server_that_cannot_constrain_is_asked_without(model, gateway):
    def unable(request):
        return Raw.error(400, "response_format is not supported") if "response_format" in request else GOOD

    model.always(unable)
    assert (await hear(gateway, asking(tool_choice="required"))).calls == [OSLO]
    assert [each.get("response_format", {}).get("type") for each in model.requests] == [
        "json_schema",
        "json_object",
        None,
    ]
    await hear(gateway, asking(tool_choice="required"))
    assert len(model.requests) == 4


async def test_a_call_that_never_fits_is_an_error(model, gateway):
    model.always(lambda _: BAD)
    with pytest.raises(ModelError, match="days"):
        await hear(gateway)


async def test_with_tool_choice_none_no_tool_is_described_or_called(model, gateway):
    model.say(GOOD)
    heard = await hear(gateway, asking(tool_choice="none"))
    assert (heard.calls, heard.text) == ([], GOOD)
    assert model.requests[0]["messages"] == [{"role": "user", "content": "Weather in Oslo?"}]


async def test_an_answer_is_held_to_its_schema(model, gateway):
    model.say("Forty-two").say('```json\n{"n": 42}\n```')
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    heard = await hear(gateway, ChatRequest((Message("user", "6*7?"),), response_schema=schema))
    assert heard.text == heard.done.text == '{"n": 42}'


@pytest.mark.parametrize(
    ("answer_probe", "found"),
    [
        (None, "native"),
        (lambda request: "I cannot look up the weather.", "guided"),
        (lambda request: Raw.error(400, "needs --enable-auto-tool-choice") if "tools" in request else "OK", "guided"),
        (lambda request: Raw.error(500, "tools param requires --jinja") if "tools" in request else "OK", "guided"),
    ],
)
async def test_auto_probes_once_and_status_shows_what_it_found(model, answer_probe, found):
    model.answer_probe = answer_probe or model.answer_probe
    async with gateway_of(upstream(model.always(lambda _: "Mild."), tool_calls="auto")) as gateway:
        await hear(gateway)
        await hear(gateway)
        assert gateway.status()["upstreams"][0]["tool_calls"] == found
    assert sum("tools" in probe for probe in model.probes) == 1
    assert ("tools" in model.requests[0]) == (found == "native")


@pytest.mark.parametrize(
    ("results", "ending"),
    [
        ([Message("tool", '{"celsius": 9}')], "from these results."),
        ([Message("tool", "Ann rejected this call.", failed=True), Message("tool", "9 °C")], "what went wrong."),
        ([ChatMessage(role="tool", content='{"error": "no such city"}').to_message()], "what went wrong."),
        ([Message("tool", "Failed logins today: 3")], "from these results."),
    ],
)
def test_the_model_is_told_whether_a_call_failed(results, ending):
    turns = plain_turns(ChatRequest((Message("user", "Weather?"), Message("assistant", "…"), *results)))
    assert turns[-1].content.endswith(ending)
