"""What the real engine reads and holds for the default local model, under the whole agent."""

import json
import re
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import openai
import pytest

from ferry.agent.budget import Budget
from ferry.agent.warming import warm
from ferry.gateway.engine.gguf import read_header
from ferry.gateway.engine.sizing import CHECKPOINTS, Share
from ferry.service.wiring import open_service
from ferry.web.serve import listening
from ferry_builder.starter import QWEN_MODEL
from tests.gateway.tiny_qwen import ANSWER, CUE, write_model
from tests.image import unpacked
from tests.sites import Site
from tests.talking import ADMIN, ask

pytestmark = pytest.mark.full

LEDGER = '''
import ferry

@ferry.func
def ledger() -> str:
    """Read the ledger."""
    return "\\n".join(f"{day}: {day * 37} crates" for day in range(250))
'''
LOOK_UP = f"Look up the {CUE} orders."
# The date, a short message, and the opening of the reply.
SHORT_MESSAGE = 40


@pytest.fixture(scope="module")
def root(with_models):
    with unpacked(with_models.parts) as root:
        yield root


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "tiny.gguf")


@pytest.fixture
def starter(root, weights, tmp_path):
    site = Site(tmp_path, root)
    del site.built["embedding"]
    site.built["model"] = QWEN_MODEL | {"path": str(weights), "threads": 1}
    site.bundle("")
    return site


@pytest.fixture
def site(starter):
    starter.only()
    starter.funcs(LEDGER)
    starter.bundle('[funcs]\nallow = ["ledger"]\ntrusted = true')
    return starter


@asynccontextmanager
async def serving(site, more="", **model):
    site.settings("[model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in model.items()) + more)
    async with open_service(site.layout) as service:
        await warm(service.agent, ADMIN)
        yield service


class Talk:
    def __init__(self, service, caller=ADMIN):
        self.service, self.caller, self.id = service, caller, service.conversations.create(caller).id
        self.before = self.size = self.read = 0

    async def say(self, text, **options):
        """Notes the `size` of the last prompt in tokens, how many were `read`, and the size `before` this turn."""
        report = await ask(self.service, text, caller=self.caller, conversation=self.id, **options)
        assert (report.status, report.answer) == ("done", ANSWER), report.error
        journal = await self.service.conversations.load(self.caller, self.id)
        step = [event for event in journal.events if event.type == "assistant"][-1]
        self.before, self.size, self.read = self.size, step.prompt_tokens, step.prompt_tokens - step.cached_tokens
        return self

    async def goes_on(self):
        await self.say("And then?")
        assert self.read < self.before * 0.05


async def test_a_later_turn_reads_only_what_is_new(site):
    async with serving(site, parallel=1) as service:
        talk = await Talk(service).say("Good morning to you all. " * 40)
        await talk.goes_on()
        await talk.say(LOOK_UP)
        assert talk.size - talk.before > 2500 and talk.size - talk.read >= talk.before
        await talk.goes_on()
        await talk.goes_on()


@pytest.mark.parametrize("slots", [2, 1])
async def test_two_conversations_take_turns(site, slots):
    async with serving(site, parallel=slots) as service:
        talks = [await Talk(service).say(f"I am {name}. {LOOK_UP}") for name in ("Ada", "Bob")]
        for talk in talks * 3:
            await talk.goes_on()


@pytest.mark.parametrize("parking", [True, False])
async def test_a_new_conversation_reads_only_what_follows_the_shared_start(site, parking, monkeypatch):
    if not parking:
        monkeypatch.setattr("ferry.gateway.engine.local.share_of_host", lambda: Share(1, 0))
    site.skill("tides", "Name the tide.", "Sign each answer as the harbour master. " * 40)
    async with serving(site, parallel=2) as service:
        await Talk(service).say("/tides Now?")
        await Talk(service).say(LOOK_UP)
        for text in ("Hello", "Hello", "/tides Tomorrow?", "Good morning", "你好"):
            talk = await Talk(service).say(text)
            assert talk.read < SHORT_MESSAGE < talk.size / 10
    async with serving(site, parallel=2) as service:
        assert (await Talk(service).say("/tides Later?")).read < SHORT_MESSAGE


async def test_a_changed_list_of_skills_is_a_new_shared_start_and_a_clients_words_are_not(site):
    async with serving(site, parallel=1) as service:
        site.skill("tides", "Name the tide.")
        first, second = [await Talk(service).say(text) for text in ("I am Ada.", "I am Bob.")]
        await Talk(service).say("Hello", instructions="Call me Cyd.")
    assert second.read < SHORT_MESSAGE < first.read
    assert not any(re.search("Ada|Bob|Cyd", file.read_text()) for file in site.layout.cache.rglob("*.start"))


async def test_checkpoints_take_no_more_memory_than_was_counted(site, weights):
    def held():
        status = Path(f"/proc/{service.gateway.status()['model']['pid']}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024

    async with serving(site, parallel=1) as service:
        talk = await Talk(service).say("Hello")
        at_first = held()
        for number in range(15):
            await talk.say(f"Question {number}")
        assert held() - at_first < (1 + CHECKPOINTS) * read_header(weights).state_bytes


async def sampling_of(service):
    """As the engine used it for the last request."""
    (slot,) = (await service.gateway.routes()[0].engine.connection._client.get("slots")).json()
    return [round(slot["params"][key], 3) for key in ("temperature", "top_p", "top_k", "min_p", "presence_penalty")]


async def test_the_presets_sampling_holds_unless_a_client_sets_its_own(site):
    async with serving(site, parallel=1) as service, listening(service) as address:
        await Talk(service).say("Hello")
        assert await sampling_of(service) == [0.7, 0.8, 20, 0, 1.5]
        service.accounts.add("admin", "ada")
        _, key = service.accounts.add_key(service.accounts.caller("ada"), "ada")
        request = {"model": "default", "messages": [{"role": "user", "content": "Hi"}]}
        async with openai.AsyncOpenAI(base_url=f"{address.rstrip('/')}/v1", api_key=key) as client:
            await client.chat.completions.create(**request, temperature=0, presence_penalty=0)
            assert await sampling_of(service) == [0, 0.8, 20, 0, 0]
            await client.chat.completions.create(**request)
            assert await sampling_of(service) == [0.7, 0.8, 20, 0, 1.5]


@pytest.mark.parametrize(
    ("more", "temperature"), [('profile = "small"\ntool_calls = "native"', 0.7), ("[agent]\ntemperature = 0.2", 0.2)]
)
async def test_a_sites_sampling_wins_and_a_profiles_does_not(site, more, temperature):
    async with serving(site, more, parallel=1, top_k=5) as service:
        await Talk(service).say("Hello")
        assert await sampling_of(service) == [temperature, 0.8, 5, 0, 1.5]


async def test_the_preset_leaves_the_whole_starter_room_to_work(starter, catalogues):
    shutil.copytree(catalogues, starter.layout.var / "catalogues")
    async with serving(starter, parallel=1) as service:
        talk, budget = await Talk(service).say("Hello"), Budget.of(service.gateway.routes()[0])
        await talk.goes_on()
    assert budget.profile.name == "capable"
    # The largest result, at three bytes a token, and a skill.
    assert budget.prompt_tokens - talk.size > budget.profile.result_bytes / 3 + 2000
