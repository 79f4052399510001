"""Choosing between the GPU and the CPU, with a stand-in for `llama-server`. `scripts/try-vulkan` runs the real one."""

import asyncio
import json
import os
import signal
import struct
import sys
from pathlib import Path

import pytest

from ferry.gateway.engine.gpu_apis import runs_on
from ferry.gateway.engine.prefix_cache import PrefixCache
from ferry.gateway.engine.sizing import Share
from ferry.gateway.engine.slots import Slots
from ferry.settings.layout import Layout
from tests.gateway.gateways import gateway_of

ENGINE = """
import json, os, socketserver, sys, http.server
from pathlib import Path
here = Path(__file__).parent
driver = json.loads((here / "driver.json").read_text())
on_gpu = "GGML_BACKEND_PATH" in os.environ
on_cuda = os.environ.get("GGML_BACKEND_PATH", "").endswith("cuda.so")
driver = driver["cuda"] if on_cuda else driver
if "--list-devices" in sys.argv and on_cuda:
    for number, capability in enumerate(driver.get("cards", [])):
        print(f"  CUDA{number}: Tesla (24000 MiB, 20480 MiB free)")
        print(f"0.1 I   Device {number}: Tesla, compute capability {capability}, VMM: yes", file=sys.stderr)
    print(driver.get("says", ""), file=sys.stderr)
    sys.exit()
if "--list-devices" in sys.argv:
    for number, free in enumerate(driver.get("free", [])):
        print(f"  Vulkan{number}: Card (rev 2) (24000 MiB, {free} MiB free)")
        print(f"0.1 D ggml_vulkan: {number} = Card | uma: {int(number == driver.get('integrated'))}", file=sys.stderr)
    os.abort() if driver.get("aborts") else sys.exit()
(here / "arguments").write_text(" ".join(sys.argv))
if on_gpu and driver.get("fails"):
    sys.exit("error: ErrorOutOfDeviceMemory")
if on_gpu and driver.get("lost"):
    print("srv decode() failed: vk::Queue::submit: ErrorDeviceLost", flush=True)
if on_gpu and (driver.get("hangs") or driver.get("lost")):
    __import__("time").sleep(600)
given = dict(zip(sys.argv, sys.argv[1:]))
slots = int(given["--parallel"])
properties = {
    "chat_template_caps": {}, "total_slots": slots, "build_info": "b",
    "default_generation_settings": {"n_ctx": int(given["--ctx-size"]) // slots},
}
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + json.dumps(properties).encode())
socketserver.UnixStreamServer(given["--host"], Handler).serve_forever()
"""
# 128 KiB of cache for each token.
NUMBERS = {"block_count": 32, "context_length": 32768, "attention.head_count": 8, "attention.key_length": 128}


def gguf():
    def text(words):
        return struct.pack("<Q", len(words)) + words.encode()

    fields = [text("general.architecture") + struct.pack("<I", 8) + text("x")]
    fields += [text(f"x.{key}") + struct.pack("<II", 4, value) for key, value in NUMBERS.items()]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + b"".join(fields)


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The model's status, the GPU's check and the engine's arguments, on a host whose driver behaves as given."""
    # The stand-in answers no prompt, and the model's check would wait to see whether it has died.
    monkeypatch.setattr("ferry.gateway.engine.process._DYING_SECONDS", 0)
    server = f"#!{sys.executable}\n{ENGINE}".encode()
    files = {"engine/llama-server": server, "backends/vulkan/libggml-vulkan.so": b""}
    files |= {f"models/chat-0000{number}-of-00002.gguf": gguf() for number in (1, 2)}
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    (tmp_path / "engine/llama-server").chmod(0o755)

    async def start(engine=(), model=(), meanwhile=None, **driver):
        (tmp_path / "engine/driver.json").write_text(json.dumps(driver))
        if "cuda" in driver:
            (tmp_path / "backends/cuda").mkdir(exist_ok=True)
            (tmp_path / "backends/cuda/libggml-cuda.so").touch()
        layout = Layout(Path("/"), tmp_path, tmp_path, tmp_path)
        async with gateway_of(layout=layout, model=dict(model), engine=dict(engine)) as gateway:
            await gateway.loaded()
            if meanwhile:
                await meanwhile(gateway)
            check = next(check for check in await gateway.checks() if check.name == "gpu")
            assert not check.local
            return gateway.status()["model"], check, (tmp_path / "engine/arguments").read_text()

    return start


async def test_the_layers_are_shared_among_the_gpus_whose_memory_sets_the_context_and_the_slots(started):
    status, check, arguments = await started(free=[9216, 5120])
    assert (status["backend"], status["context"], status["parallel"]) == ("vulkan", 32768, 2)
    assert (check.status, check.detail) == ("ok", "33/33 layers on Card (rev 2), Card (rev 2), through Vulkan")
    assert "--gpu-layers 33 --tensor-split 8192,4096 --flash-attn auto" in arguments
    assert "chat-00001-of-00002.gguf" in arguments
    *_, arguments = await started(free=[32768, 9216], integrated=0)
    assert "--device Vulkan1 --gpu-layers 33 --tensor-split 8192 " in arguments
    status, *_ = await started(model={"context": 8192}, free=[9216, 5120])
    assert (status["context"], status["parallel"]) == (8192, 8)


@pytest.mark.parametrize(
    ("driver", "verdict", "why"),
    [
        ({}, "skipped", "Vulkan finds no GPU. Install a driver"),
        ({"free": [9000], "aborts": True}, "skipped", "was ended by signal 6"),
        ({"free": [1030]}, "skipped", "too little free memory"),
        ({"free": [9000], "fails": True}, "failed", "restart Ferry.\nThe local model's engine exited with status 1"),
        ({"free": [9000], "lost": True}, "failed", "ErrorDeviceLost"),
        ({"free": [9000], "engine": {"devices": []}}, "skipped", "devices is empty"),
        ({"engine": {"devices": [3]}}, "skipped", "cannot use [engine] devices"),
    ],
)
async def test_a_gpu_that_cannot_be_used_leaves_the_model_on_the_cpu_and_says_why(started, driver, verdict, why):
    status, check, arguments = await started(**driver)
    assert (status["state"], status["backend"], status["context"]) == ("ready", "cpu", 8192)
    assert check.status == verdict and why in check.detail and why in status["why_cpu"]
    assert "--flash-attn off" in arguments and "--gpu-layers" not in arguments


async def test_cuda_goes_first_and_leaves_out_a_card_that_it_has_no_code_for(started):
    status, check, arguments = await started(free=[9000], cuda={"cards": ["7.0", "8.6"]})
    assert (status["backend"], check.detail) == ("cuda", "33/33 layers on Tesla, through CUDA")
    assert "--device CUDA1 " in arguments


@pytest.mark.parametrize(
    ("cuda", "why"),
    [
        ({"says": "libcuda.so.1: cannot open shared object file"}, "no NVIDIA driver"),
        ({"says": "CUDA driver version is insufficient for CUDA runtime version"}, "too old for CUDA 13"),
        ({"says": "no CUDA-capable device is detected"}, "CUDA finds no GPU"),
        ({"cards": ["7.0"]}, "no code for Tesla, of compute capability 7.0"),
        ({"cards": ["9.0"], "fails": True}, "It failed on the GPU"),
    ],
)
async def test_where_cuda_cannot_be_used_vulkan_is_and_the_check_says_why(started, cuda, why):
    status, check, _ = await started(free=[9000], cuda=cuda)
    assert (status["backend"], status["why_cpu"], check.status) == ("vulkan", "", "ok")
    assert why in check.detail


@pytest.mark.parametrize(
    ("architecture", "runs"),
    [("80-real", [80, 86]), ("86", [86, 90, 120, 121]), ("90-virtual", [90, 120, 121]), ("120a-real", [120])],
)
def test_machine_code_runs_within_its_generation_and_ptx_on_every_later_one(architecture, runs):
    assert [each for each in (75, 80, 86, 90, 120, 121) if runs_on(architecture, each)] == runs


async def test_after_the_gpu_is_given_up_the_slots_are_sized_for_the_host(started, monkeypatch):
    async def crash(gateway):
        before = gateway.status()["model"]
        assert (before["backend"], before["parallel"]) == ("vulkan", 8)
        os.kill(before["pid"], signal.SIGSEGV)
        while gateway.status()["model"]["state"] == "ready":
            await asyncio.sleep(0.01)
        await gateway.loaded()

    monkeypatch.setattr("ferry.gateway.engine.backends.MOST_CRASHES", 1)
    monkeypatch.setattr("ferry.gateway.engine.local.share_of_host", lambda: Share(cores=2, memory=2 << 30))
    status, *_ = await started(model={"context": 8192}, meanwhile=crash, free=[20000])
    assert (status["backend"], status["parallel"]) == ("cpu", 1)


async def test_requests_that_were_admitted_for_more_slots_wait_for_one(tmp_path):
    async def steps(slot, _):
        yield slot["id_slot"]
        await asyncio.sleep(0)
        yield "done"

    async def ask(user):
        async for piece in slots.run(user, "Hi", "", steps):
            heard.append((user, piece))

    slots, heard = Slots(None, 1, PrefixCache(tmp_path, "engine")), []
    await asyncio.gather(ask("a"), ask("b"))
    assert heard == [("a", 0), ("a", "done"), ("b", 0), ("b", "done")]


async def test_a_driver_that_hangs_while_the_model_loads_is_given_up(started, monkeypatch):
    monkeypatch.setattr("ferry.gateway.engine.process.LOADING_SECONDS", 0)
    status, check, _ = await started(free=[9000], hangs=True)
    assert (status["state"], status["backend"], check.status) == ("ready", "cpu", "failed")


async def test_a_missing_file_of_a_model_is_named(tmp_path):
    (tmp_path / "m-00001-of-00002.gguf").write_bytes(gguf())
    model = {"path": str(tmp_path / "m-00002-of-00002.gguf")}
    async with gateway_of(layout=Layout(tmp_path, tmp_path, tmp_path, tmp_path), model=model) as gateway:
        await gateway.loaded()
        assert "m-00002-of-00002.gguf, which is missing" in gateway.status()["model"]["error"]
