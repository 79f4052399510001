"""The rival: pydantic-ai on a stock llama-server compiled for this CPU, with the image's own servers and model."""

import asyncio
import itertools
import json
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from rich.console import Console

from benchmarks.stage import ROOT, Stage
from benchmarks.tool_calls_rivals import uv_environment
from ferry.gateway.engine.sizing import share_of_host
from ferry.process import run
from ferry_builder import engine
from ferry_builder.cache import Cache
from ferry_builder.context import BuildContext
from ferry_builder.debian.groups import COMPILER, tool_root
from ferry_builder.lockfile import read_lock
from ferry_builder.progress import BuildProgress
from ferry_builder.project import read_bundle
from ferry_builder.target import host_architecture

CONTEXT = 8192
SLOTS = 4
# What is left of the context is for the request, the results and the answer.
TOOL_TOKENS = 5500
BYTES_PER_TOKEN = 3.6
NATIVE_FLAGS = (
    *("-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON"),
    *("-DLLAMA_BUILD_UI=OFF", "-DLLAMA_USE_PREBUILT_UI=OFF", "-DLLAMA_OPENSSL=OFF", "-DLLAMA_BUILD_TESTS=OFF"),
)
SERVERS = {
    "time": ["/ferry/servers/time/venv/bin/mcp-server-time"],
    "documents": ["env", "-C", "/ferry/servers/documents/src", "../venv/bin/python", "-m", "documents"],
    "files": ["/ferry/servers/files/node_modules/.bin/mcp-server-filesystem", "/workspace"],
    "browser": [
        *("/ferry/servers/browser/venv/bin/python", "-m", "playwright", "mcp", "--headless", "--isolated"),
        *("--executable-path", "/usr/bin/chromium-headless-shell", "--no-sandbox"),
    ],
}

Warming = Callable[[], Awaitable[None]]


def native_engine() -> Path:
    """The same source and compiler as the shipped engine, with llama.cpp's own defaults and -march=native."""
    lock = read_lock(ROOT / "bundle.lock", host_architecture())
    context = BuildContext(Cache.of_user(), BuildProgress(Console(stderr=True)), read_bundle(ROOT).mirrors, lock=lock)

    def make(folder: Path) -> None:
        places = {"read": {"/src": engine.source(context)}, "write": {"/build": folder}, "cwd": "/build"}
        for command in (
            ["cmake", "-S", "/src", "-G", "Ninja", *NATIVE_FLAGS],
            ["ninja", "llama-server", "llama-bench"],
        ):
            tool_root(context, COMPILER).run(command, what="Compiling the native engine", **places)

    cpu = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("flags")][:1]
    return context.cache.made("benchmarks", "native", [engine.SOURCE, NATIVE_FLAGS, cpu], make) / "bin"


def in_image(stage: Stage, *command: str | Path, binds: dict[str, Path]) -> list[str]:
    """Only the image's files, with none of Ferry's confinement."""
    root = stage.layout.system.resolve()
    libraries = root / f"usr/lib/{host_architecture()}-linux-gnu"
    words = [next(libraries.glob("ld-linux*")), "--library-path", libraries, root / "usr/bin/bwrap"]
    words += ["--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--clearenv"]
    words += ["--setenv", "PATH", "/usr/bin", "--setenv", "HOME", "/tmp"]
    for name in ("usr", "etc", "ferry", "bin", "lib", "lib64"):
        words += ["--ro-bind-try", root / name, f"/{name}"]
    for inside, outside in binds.items():
        words += ["--bind", outside, inside]
    return [str(word) for word in (*words, *command)]


def tools_that_fit(tools: list[dict[str, Any]], servers: list[str]) -> dict[str, list[str]]:
    """`tools` is Ferry's list, which gives each tool's size."""
    room, fitting = TOOL_TOKENS * BYTES_PER_TOKEN, {server: list[str]() for server in servers}
    for server in servers:
        for tool in tools:
            if tool["name"].startswith(f"mcp_{server}__") and tool["permission"] != "deny":
                room -= len(json.dumps([tool["name"], tool["description"], tool["parameters"]]))
                if room > 0:
                    fitting[server].append(tool["name"].partition("__")[2])
    return fitting


def rival_python() -> Path:
    requirements = Path(__file__).parent / "rival/requirements.txt"

    def make(folder: Path) -> None:
        uv = Path(sys.executable).with_name("uv")
        run([uv, "venv", "--relocatable", "--python", sys.executable, folder], env=os.environ)
        run([uv, "pip", "install", "--compile-bytecode", "--python", folder, "-r", requirements], env=uv_environment())

    return Cache.of_user().made("benchmarks", "rival", [requirements.read_text(), sys.version], make) / "bin/python"


class Rival:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self.reading = asyncio.create_task(self._read())

    async def ask(self, text: str, steps: int = 6) -> Any:
        assert self._process.stdin
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._process.stdin.write(json.dumps({"id": number, "text": text, "steps": steps}).encode() + b"\n")
        return await self._waiting[number]

    async def answer(self, text: str) -> str:
        return str((await self.ask(text))["answer"])

    async def _read(self) -> None:
        assert self._process.stdout
        async for line in self._process.stdout:
            result = json.loads(line)
            self._waiting.pop(result["id"]).set_result(result)
        for waiting in self._waiting.values():
            waiting.set_exception(RuntimeError("The rival's agent ended. See rival.log."))


@asynccontextmanager
async def rival_agent(stage: Stage, url: str, tools: dict[str, list[str]], *, adapter: bool) -> AsyncIterator[Rival]:
    workspace = stage.folder / "rival-workspace"
    workspace.mkdir(exist_ok=True)
    servers = [
        {"command": in_image(stage, *SERVERS[name], binds={"/workspace": workspace}), "tools": names}
        for name, names in tools.items()
        if names
    ]
    setup = {"url": f"{url}/", "servers": servers, "adapter": adapter}
    with (stage.folder / "rival.log").open("a") as log:
        process = await asyncio.create_subprocess_exec(
            *(rival_python(), Path(__file__).parent / "rival/agent.py", json.dumps(setup)),
            env={"PYTHONPATH": f"{ROOT / 'funcs'}:{ROOT / 'runtime'}", "PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    try:
        yield Rival(process)
    finally:
        process.kill()
        await process.wait()


@asynccontextmanager
async def usual_stack(stage: Stage, tools: dict[str, list[str]]) -> AsyncIterator[tuple[Rival, Warming]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["/build/bin/llama-server", "--model", "/ferry/models/chat.gguf", "--port", str(port), "--offline"]
    command += ["--threads", str(share_of_host().cores), "--parallel", str(SLOTS), "--ctx-size", str(SLOTS * CONTEXT)]
    command += ["--flash-attn", "off", "--no-cache-idle-slots", "--slot-save-path", "/tmp"]
    with (stage.folder / "rival.log").open("a") as log:
        server = subprocess.Popen(in_image(stage, *command, binds={"/build/bin": native_engine()}), stderr=log)
    try:
        # The agent and its servers start while the model loads.
        async with (
            rival_agent(stage, f"http://127.0.0.1:{port}/v1", tools, adapter=True) as rival,
            httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
        ):
            while server.poll() is None:
                with suppress(httpx.HTTPError):
                    (await client.get("health")).raise_for_status()
                    break
                await asyncio.sleep(0.05)
            yield rival, partial(_warm_every_slot, client)
    finally:
        server.kill()
        server.wait()


async def _warm_every_slot(client: httpx.AsyncClient) -> None:
    """As if each had been in use for a while. Reading the tools three more times would only take longer."""

    async def act(slot: int, action: str) -> Any:
        return (await client.post(f"slots/{slot}?action={action}", json={"filename": "warm"})).raise_for_status().json()

    for slot in range(SLOTS):
        if (await act(slot, "save"))["n_saved"]:
            break
    for slot in range(SLOTS):
        await act(slot, "restore")
