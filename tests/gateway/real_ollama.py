"""A real Ollama as an upstream, with the starter's model. It takes minutes, so only scripts/ollama runs it."""

import os
import shutil
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from ferry.gateway.chat import ChatRequest, Message, Text
from tests.gateway.gateways import WEATHER, asking, gateway_of, hear
from tests.image import unpacked
from tests.offline import loopback_only

pytestmark = [pytest.mark.full, pytest.mark.timeout(1800)]

PACKAGE = "ollama=0.24.0=cpu_hacd46da_0"
CONTEXT = 512  # The less it reads, the sooner it is done.
ADDRESS = "127.0.0.1:11434"  # In a network of the test's own.
# On its OpenAI route, Ollama ignores a Modelfile's temperature.
SAMPLING = {"max_tokens": 40, "temperature": 0}
# Ollama knows no template for this GGUF, and would pass on the last message alone.
TEMPLATE = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
UPSTREAM = {"url": f"http://{ADDRESS}", "model": "smollm3", "timeout": 900, "extra_body": SAMPLING}


@pytest.fixture(scope="module", autouse=True)
def _ollama(with_models, tmp_path_factory):
    home = tmp_path_factory.mktemp("ollama")
    create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", home / "program", PACKAGE], check=True)
    env = {"HOME": home, "PATH": f"{home}/program/bin:{os.defpath}", "OLLAMA_HOST": ADDRESS, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_CONTEXT_LENGTH"] = str(CONTEXT)
    with unpacked(with_models.parts) as root, loopback_only(), subprocess.Popen(["ollama", "serve"], env=env) as server:
        try:
            while not _listens():
                assert server.poll() is None, "Ollama ended"
                time.sleep(0.1)
            # On a busy machine its threads would mostly wait for each other.
            modelfile = f'FROM {root}/ferry/models/chat.gguf\nPARAMETER num_thread 1\nTEMPLATE """{TEMPLATE}"""\n'
            (home / "Modelfile").write_text(modelfile)
            subprocess.run(["ollama", "create", "smollm3"], cwd=home, env=env, check=True, capture_output=True)
            yield
        finally:
            server.terminate()
    shutil.rmtree(home)


def _listens():
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{ADDRESS}", trust_env=False).is_success


async def test_doctor_passes_and_a_call_is_answered_from_its_result():
    question = asking("What is the weather in Oslo?", tools=(WEATHER,))
    async with gateway_of(UPSTREAM | {"context": CONTEXT}) as gateway:
        (check,) = await gateway.checks()
        assert check.status == "ok", check.detail
        first = await hear(gateway, question)
        assert [(name, arguments["city"]) for name, arguments in first.calls] == [("weather", "Oslo")]
        result = Message("tool", '{"celsius": 17}', call_id=first.done.calls[0].id)
        turns = (*question.messages, Message("assistant", calls=first.done.calls), result)
        chunks = [chunk async for chunk in gateway.chat(ChatRequest(turns, question.tools))]
    assert "17" in chunks[-1].text and sum(isinstance(chunk, Text) for chunk in chunks) > 3


async def test_doctor_says_that_it_drops_the_start_of_a_long_prompt():
    async with gateway_of(UPSTREAM) as gateway:
        (check,) = await gateway.checks()
    assert check.status == "failed" and "OLLAMA_CONTEXT_LENGTH" in check.detail, check.detail


async def test_a_reply_says_that_earlier_messages_were_dropped():
    turns = [Message(role, "The tide is out. " * 15) for _ in range(20) for role in ("user", "assistant")]
    async with gateway_of(UPSTREAM) as gateway:
        heard = await hear(gateway, ChatRequest((*turns, Message("user", "Say OK."))))
    assert "dropped part of the prompt" in heard.done.warning, heard.done.usage
