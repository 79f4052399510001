"""One `llama-server` process on a Unix socket, started again whenever it dies."""

import asyncio
import ctypes
import logging
import os
import re
import signal
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

import httpx

from ferry.gateway.connection import Connection
from ferry.gateway.engine.backends import CPU, DEVICE_LOST, LOADING_SECONDS, Backends, server_command
from ferry.gateway.faults import ModelError, UnavailableError
from ferry.gateway.wire import Json
from ferry.i18n import sentences, t
from ferry.process import describe_exit
from ferry.settings.layout import Layout

log = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_LONGEST_PAUSE = 60
_DYING_SECONDS = 5  # Its sockets close before its memory is freed.


class Engine:
    def __init__(self, layout: Layout, role: str, name: str, backends: Backends | None = None) -> None:
        """Without `backends` it runs on the CPU."""
        self._backends = backends
        self.state: Literal["loading", "ready", "failed"] = "loading"
        self.error = ""  # The last, also once it runs again.
        self._failed_at: float | None = None
        self.properties: Json = {}
        self.cpu_variant: str | None = None
        self.pid: int | None = None
        self.starts = 0
        self.folder = layout.cache / "engine"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._layout = layout
        # A socket's path is limited to 107 bytes, and a prefix may be longer. The engine inherits the descriptor.
        self._descriptor = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        self._socket = Path(f"/proc/self/fd/{self._descriptor}/{role}.sock")
        # The engine closes idle connections, and a new one costs next to nothing here.
        limits = httpx.Limits(max_keepalive_connections=0)
        transport = httpx.AsyncHTTPTransport(uds=str(self._socket), verify=False, limits=limits)
        client = httpx.AsyncClient(transport=transport, base_url="http://localhost", timeout=None, trust_env=False)
        self.connection = Connection(name, client, silence=None)
        self._settled = asyncio.Event()
        self._ended = asyncio.Event()  # A new one for each process.
        self._task: asyncio.Task[None] | None = None

    def start(self, arguments: Callable[[], Sequence[str]]) -> None:
        """`arguments` may raise ModelError. It is asked at every start, so a mended file needs no restart."""
        self._task = asyncio.create_task(self._supervise(arguments))

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._fail(t("{connection} has been stopped.", connection=self.connection.name))
        await self.connection.close()
        os.close(self._descriptor)

    async def wait(self) -> None:
        """Raises: UnavailableError if the model could not be loaded."""
        await self._settled.wait()
        if self.state == "failed":
            raise UnavailableError(self.error)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Words a broken connection as what it means here: the engine has died."""
        await self.wait()
        ended = self._ended
        try:
            yield
        except UnavailableError:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _DYING_SECONDS)
            if not ended.is_set():
                raise
            raise UnavailableError(t("{error} It is being started again, so ask again.", error=self.error)) from None

    def status(self) -> Json:
        facts = {"cpu_variant": self.cpu_variant, "pid": self.pid, "restarts": max(self.starts - 1, 0)}
        return {"state": self.state, "error": self.error, "failed_at": self._failed_at, **facts}

    async def _supervise(self, arguments: Callable[[], Sequence[str]]) -> None:
        pause = 0.5
        while True:
            began = time.monotonic()
            try:
                self.error = await self._run(await asyncio.to_thread(arguments))
            except ModelError as error:
                self.error = str(error)
            except OSError as error:
                self.error = t(
                    "{connection} could not be started: {error}. Run `ferry verify`.",
                    connection=self.connection.name,
                    error=error,
                )
            log.error("%s", self.error)
            self._failed_at = time.time()
            if self._backends and self._on_gpu:
                self._backends.crashed(self.error, loading=self.state != "ready")
                if self.state != "ready":
                    continue  # Those who wait for the model get it on the next back end, or the CPU.
            if self.state == "ready":
                self.state = "loading"
                self._settled.clear()
            else:
                self._fail(self.error)
            self._ended.set()
            self._ended = asyncio.Event()
            pause = 0.5 if time.monotonic() - began > _LONGEST_PAUSE else min(pause * 2, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    @property
    def _on_gpu(self) -> bool:
        return self._backends is not None and self._backends.in_use is not CPU

    def _fail(self, error: str) -> None:
        self.state, self.error = "failed", error
        self._settled.set()

    async def _run(self, arguments: Sequence[str]) -> str:
        """Returns why it ended."""
        self._socket.unlink(missing_ok=True)
        folder = self._layout.content / "engine"
        command, environment = server_command(self._layout, self._backends.in_use if self._backends else CPU)
        process = await asyncio.create_subprocess_exec(
            *command,
            *("--host", str(self._socket), "--offline", "--no-ui", "--fit", "off", *arguments),
            cwd=folder,  # Where it looks for the CPU variants.
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            pass_fds=[self._descriptor],
            start_new_session=True,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),
        )
        self.pid, self.starts = process.pid, self.starts + 1
        loading = asyncio.create_task(self._await_loading(process))
        output: deque[bytes] = deque(maxlen=16)
        try:
            while process.stdout and (written := await process.stdout.read(4096)):
                output.append(written)
                if self._on_gpu and DEVICE_LOST in b"".join(output):
                    _abort(process)
            status = await process.wait()
        finally:
            loading.cancel()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            self.pid = None
        ended = t("{name}'s engine {ended}.", name=self.connection.name, ended=describe_exit(status))
        return sentences(ended, self._explain(status, output))

    def _explain(self, status: int, output: deque[bytes]) -> str:
        if status == -signal.SIGKILL:
            return t("If the host ran out of memory, lower context or parallel under [model].")
        # What it prints once it is serving may quote a prompt.
        lines = [] if self.state == "ready" else b"".join(output).decode(errors="replace").splitlines()
        return "\n".join(([line for line in lines if re.search("error|fail", line)] or lines)[-4:])

    async def _await_loading(self, process: asyncio.subprocess.Process) -> None:
        pid, began = process.pid, time.monotonic()
        while True:
            if self._on_gpu and time.monotonic() - began > LOADING_SECONDS:
                _abort(process)
                return
            with suppress(ModelError):
                self.properties = await self.connection.fetch("props")
                break
            await asyncio.sleep(0.03)
        with suppress(OSError):
            variant = re.search(rb"libggml-cpu-([\w.]+?)\.so", Path(f"/proc/{pid}/maps").read_bytes())
            self.cpu_variant = variant[1].decode() if variant else "generic"
        self.state = "ready"
        self._settled.set()


def _abort(process: asyncio.subprocess.Process) -> None:
    """Not SIGKILL, which would be explained as a lack of memory."""
    with suppress(ProcessLookupError):
        process.send_signal(signal.SIGABRT)
