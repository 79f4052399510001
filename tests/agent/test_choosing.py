from types import SimpleNamespace

import pytest

from ferry.agent.small.narrowing import chosen, grouped
from ferry.service.wiring import open_service
from tests.talking import ask, offered, text_of, with_counting_funcs


@pytest.fixture
def site(site, model):
    site.use(model, profile="small")
    return site


def tools(**sizes):
    return [SimpleNamespace(source=source, name=f"{source}{n}") for source in sizes for n in range(sizes[source])]


def test_few_tools_are_all_offered():
    assert chosen(grouped(tools(a=5, b=3), 8), [], 8) == [tool.name for tool in tools(a=5, b=3)]


def test_many_tools_come_in_whole_groups_and_a_fixed_order():
    groups = grouped(tools(a=2, big=12, b=2, c=3, d=3), 8)
    assert chosen(groups, [], 8) == ["a0", "a1", "b0", "b1"]
    assert chosen(groups, ["big5"], 8)[4:] == ["big4", "big5", "big6", "big7"]
    assert chosen(groups, ["d1", "c0", "big0"], 8) == chosen(groups, ["c2", "a0", "d2"], 8)


async def test_about_eight_tools_are_offered_and_the_model_finds_the_rest(service, model):
    model.call("find_tools", query="take a screenshot").say("Found.")
    await ask(service, "What time is it in Tokyo?")
    before, after = map(offered, model.requests)
    assert len(before) <= 11
    assert {"find_tools", "mcp_time__get_current_time"} <= set(before)
    assert "mcp_browser__browser_take_screenshot" in set(after) - set(before)


async def test_a_file_or_page_that_is_named_brings_the_tool_that_opens_it(service, model):
    model.always(lambda request: "Fine.")
    service.workspaces.of("admin").save("notes/monday.txt", b"Ann chaired.")
    for text in ("Who chaired? See tuesday.txt", "Who chaired? 见monday.txt", "Who chaired? http://wiki.corp.example"):
        await ask(service, text)
    absent, present, page = map(offered, model.requests)
    assert "mcp_files__read_text_file" in set(present) - set(absent)
    assert "mcp_files__read_file" not in present  # Its server calls it deprecated.
    assert "mcp_browser__browser_navigate" in set(page) - set(absent)


async def test_a_model_that_is_decided_for_is_not_shown_unlikely_skills(site, model):
    with_counting_funcs(site)
    site.skill("leave", "Handles requests for leave.")
    model.name = "smollm2"
    site.use(model.always(lambda request: "Hello."), tool_calls="guided")
    async with open_service(site.layout) as service:
        await ask(service, "Hi")
        await ask(service, "Hi")
    assert "Handles requests for leave" not in text_of(model.requests[-1])


async def test_a_model_that_is_decided_for_gets_a_skill_without_its_markup(site, model):
    with_counting_funcs(site)
    site.skill("leave", "Handles requests for leave.", "Always name the HR desk.")
    model.name = "smollm2"
    site.use(model.always(lambda request: "Ask HR."), tool_calls="guided")
    async with open_service(site.layout) as service:
        await ask(service, "/leave tomorrow")
    assert "Always name the HR desk." in text_of(model.requests[0])
    assert "<skill" not in text_of(model.requests[0])


async def test_the_model_loads_a_skill_from_the_short_list(site, model):
    with_counting_funcs(site)
    site.skill("leave", "Handles requests for leave.", "Always name the HR desk.")
    model.call("use_skill", name="leave").say("Ask HR.")
    async with open_service(site.layout) as service:
        report = await ask(service, "我想休假")
    before, after = map(text_of, model.requests)
    assert "leave: Handles requests for leave." in before
    assert "HR desk" not in before
    assert "Always name the HR desk." in after
    assert report.skills == ["leave"]


async def test_allowed_tools_chooses_what_is_offered(site, model):
    with_counting_funcs(site)
    site.skill("narrow", "Does one thing.", allowed_tools="echo forbidden")
    model.say("Done.")
    async with open_service(site.layout) as service:
        await ask(service, "/Narrow go")
    assert offered(model.requests[0]) == ["find_tools", "echo"]


async def test_a_skill_that_cannot_fit_is_refused_with_its_size(site, model):
    with_counting_funcs(site)
    site.use(model, context=2048)
    site.skill("huge", "Is long.", "Step after step. " * 2000)
    async with open_service(site.layout) as service:
        report = await ask(service, "/huge go")
    assert (report.status, model.requests) == ("failed", [])
    assert "huge was not loaded" in report.error
    assert "2,048" in report.error
