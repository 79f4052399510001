import pytest

from ferry.gateway.profiles import profile_for
from ferry.service.wiring import open_service
from ferry.tools.tool import Caller
from tests.talking import ask, offered, text_of, with_counting_funcs


@pytest.mark.parametrize(
    ("context", "name", "chosen", "expected"),
    [
        (32_768, "qwen3-235b", None, "capable"),
        (8192, "unheard-of", None, "capable"),
        (4096, "qwen3-235b", None, "small"),
        (8192, "SmolLM2-1.7B-Instruct", None, "small"),
        (32768, "qwen2_5-1_5b-instruct", None, "small"),
        (32768, "llama_3_8b", None, "capable"),
        (32768, "Qwen3-30B-A3B", None, "capable"),
        (32768, "chat-us-east-1b", None, "capable"),
        (32768, "chat-eu-central-1b", None, "capable"),
        (8192, "SmolLM2-1.7B-Instruct", "capable", "capable"),
        (131_072, "qwen3-235b", "small", "small"),
    ],
)
def test_a_profile_follows_from_the_family_and_the_context_unless_it_is_set(context, name, chosen, expected):
    assert profile_for(context, (name,), chosen).name == expected


async def test_a_capable_model_has_every_tool_that_fits_whatever_is_asked(site, model):
    site.use(model.always(lambda request: "Fine."), context=131_072)
    async with open_service(site.layout) as service:
        await ask(service, "Hi")
        await ask(service, "Take a screenshot")
        general = {tool.name for tool in service.toolbox.visible(Caller("admin")).values() if not tool.skill}
    first, second = map(offered, model.requests)
    assert first == second
    denied = {"mcp_browser__browser_evaluate", "mcp_browser__browser_run_code_unsafe"}
    schedules = {"add_schedule", "list_schedules", "remove_schedule"}
    assert set(first) == general - denied | {"use_skill", "search_history", "remember"} | schedules


async def test_past_a_tenth_of_the_context_it_has_the_everyday_tools_and_finds_the_rest(site, model):
    site.use(model, context=16_384)
    model.call("find_tools", query="press a key on the keyboard").say("Found.")
    async with open_service(site.layout) as service:
        await ask(service, "What is our leave policy?")
    before, after = map(offered, model.requests)
    assert {"find_tools", "mcp_documents__search", "mcp_documents__read", "mcp_files__write_file"} <= set(before)
    assert after[: len(before)] == before
    assert "mcp_browser__browser_press_key" in after[len(before) :]


async def test_it_is_told_of_its_own_folders_the_servers_and_the_skills(site, model, tmp_path):
    site.settings(f"""
        [folders.policies]
        path = "{tmp_path}"
        to = ["servers.documents"]
        description = "HR and travel rules"
        [folders.salaries]
        path = "{tmp_path}"
        to = ["servers.documents"]
        groups = ["finance"]
    """)
    model.say("Hello.")
    async with open_service(site.layout) as service:
        await ask(service, "Hi", caller=Caller("li"))
    system = model.requests[0]["messages"][0]["content"]
    assert "/folders/policies (read-only, through mcp_documents__*): HR and travel rules" in system
    assert "salaries" not in system
    assert all(words in system for words in ("/workspace", "search finds passages", "- weekly-report: "))


@pytest.mark.parametrize(
    ("profile", "settings", "sent"), [("capable", "", None), ("small", "", 0), ("capable", "temperature = 0.3", 0.3)]
)
async def test_sampling_is_the_servers_own_unless_it_is_set(site, model, profile, settings, sent):
    with_counting_funcs(site, settings=f"[agent]\n{settings}")
    site.use(model.say("Hello."), profile=profile)
    async with open_service(site.layout) as service:
        await ask(service, "Hi")
    assert model.requests[0].get("temperature") == sent


async def test_a_skill_takes_no_tool_away_and_can_be_left(site, model):
    with_counting_funcs(site)
    site.skill("narrow", "Does one thing.", "Only ever echo.", allowed_tools="echo")
    model.call("use_skill", name="none").say("Left.").say("Hello.")
    async with open_service(site.layout) as service:
        report = await ask(service, "/narrow go")
        await ask(service, "Hi")
    assert offered(model.requests[0]) == offered(model.requests[2])
    assert (report.calls[0].status, "No skill applies now" in text_of(model.requests[1])) == ("ok", True)
