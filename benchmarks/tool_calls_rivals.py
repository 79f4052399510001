"""Stock `llama-server` and `llama_cpp.server` on loopback, on an image's own engine and model."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx
from uv import find_uv_bin

from ferry.gateway.engine.backends import loader_for
from ferry.gateway.engine.sizing import share_of_host
from ferry.process import run
from ferry.settings.build import Mirrors
from ferry.settings.layout import Layout
from ferry_builder.mirrors import network_environment, python_indexes

BINDINGS = "llama-cpp-python==0.3.36"
_SERVER_NEEDS = (
    *("numpy", "diskcache", "jinja2", "typing-extensions", "pyyaml"),
    *("uvicorn", "fastapi", "pydantic-settings", "sse-starlette", "starlette-context"),
)
# The bindings share the engine's libraries, whose CPU variants are loaded only on request.
_SERVE_BINDINGS = """
import ctypes, os, runpy
folder = os.environ["LLAMA_CPP_LIB_PATH"]
ctypes.CDLL(folder + "/libggml.so", ctypes.RTLD_GLOBAL).ggml_backend_load_all_from_path(folder.encode())
runpy.run_module("llama_cpp.server", run_name="__main__")
"""


def uv_environment() -> dict[str, str]:
    """uv does not read pip's settings, which name this machine's mirror."""
    return network_environment() | {"UV_DEFAULT_INDEX": python_indexes(Mirrors())[-1]}


def pip(target: Path, *words: str) -> None:
    command = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", target, *words]
    run(command, env=uv_environment() | {"CMAKE_ARGS": "-DLLAMA_BUILD=OFF"})


def llama_server(layout: Layout, *options: str) -> AbstractContextManager[str]:
    """Yields its URL."""
    sizes = ("--ctx-size", "8192", "--threads", str(share_of_host().cores))
    return _serving(layout, [str(layout.content / "engine/llama-server"), "--offline", *sizes, *options], {})


def llama_cpp_server(layout: Layout, cache: Path, *options: str) -> AbstractContextManager[str]:
    """Yields its URL."""
    python = (layout.system / "usr/bin/python3").readlink().name
    folder = cache / f"bindings-{python}"
    if not folder.exists():
        pip(scratch := Path(tempfile.mkdtemp(dir=cache)), "--no-deps", BINDINGS)
        pip(scratch, "--python-version", python.removeprefix("python"), "--only-binary", ":all:", *_SERVER_NEEDS)
        scratch.rename(folder)
    env = {"PYTHONHOME": layout.system / "usr", "PYTHONPATH": folder, "LLAMA_CPP_LIB_PATH": layout.content / "engine"}
    cores = str(share_of_host().cores)
    sizes = ("--n_ctx", "8192", "--n_threads", cores, "--n_threads_batch", cores, "--logits_all", "false")
    return _serving(layout, [str(layout.system / "usr/bin" / python), "-c", _SERVE_BINDINGS, *sizes, *options], env)


@contextmanager
def _serving(layout: Layout, command: list[str], env: dict[str, Path]) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    engine, url = layout.content / "engine", f"http://127.0.0.1:{port}/v1"
    place = ["--model", str(layout.content / "models/chat.gguf"), "--host", "127.0.0.1", "--port", str(port)]
    command = [*loader_for(layout.system, engine), *command, *place]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=engine, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            while not _answers(url):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"The server ended:\n{log.read().decode(errors='replace')[-2000:]}")
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/models", trust_env=False, verify=False).is_success
    return False
