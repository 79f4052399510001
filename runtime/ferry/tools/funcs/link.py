"""The service's end of one worker: starts it, matches replies to calls, and ends it when idle."""

import asyncio
import itertools
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from ferry.errors import FerryError
from ferry.i18n import joined, t
from ferry.process import last_lines
from ferry.sandbox.running import Sandbox
from ferry.sandbox.sandboxes import Sandboxes
from ferry.sandbox.spec import SandboxSpec
from ferry.settings.tools import FuncsSettings
from ferry.tools.funcs.catalogue import Catalogue

KEPT_ERRORS = 8000
# Each call is a process, and hundreds of one user's would take the processors from everyone.
SIDE_BY_SIDE = 32


class Reply(BaseModel, frozen=True):
    id: int
    status: Literal["ok", "error", "unknown"]
    text: str
    printed: str = ""


class Link:
    def __init__(self, sandboxes: Sandboxes, spec: SandboxSpec, settings: FuncsSettings) -> None:
        self._settings = settings
        self._processes = asyncio.Semaphore(SIDE_BY_SIDE)
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Reply]] = {}
        self._expecting = 0  # Callers that wait for the start, and have yet to send their call.
        self._sandbox: Sandbox | None = None
        self._catalogue: Catalogue | None = None
        self._settled = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        self._errors = b""
        self._retired = False
        self._end = ""  # Why it is over, once it is.
        self.task = asyncio.create_task(self._live(sandboxes, spec))
        self.task.add_done_callback(self._release_callers)

    @property
    def alive(self) -> bool:
        return not self._end

    @property
    def idle(self) -> bool:
        return self.alive and self._catalogue is not None and not (self._waiting or self._expecting)

    async def ready(self) -> Catalogue:
        """Raises: FerryError, if it did not start."""
        self._expecting += 1
        try:
            await self._settled.wait()
        finally:
            self._expecting -= 1
        if self._catalogue is None:
            raise FerryError(self._end)
        return self._catalogue

    async def call(self, request: Mapping[str, Any]) -> Reply:
        """Cancelling this kills the call's process, and no other."""
        await self.ready()
        if self._sandbox is None or not self.alive:
            raise FerryError(self._end)
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with self._processes:
                self._send({"id": number, **request})
                reply = await self._waiting[number]
        except asyncio.CancelledError:
            self._send({"cancel": number})
            raise
        finally:
            del self._waiting[number]
            self._restart_idle_time()
            if self._retired:
                self.retire()
        return reply.model_copy(update={"text": joined("\n", [reply.text, *self._sandbox.take_refusals()])})

    def retire(self) -> None:
        """End once the calls that it has are answered."""
        self._retired = True
        if self.idle:
            self.stop()

    def stop(self) -> None:
        self._end = self._end or t("The funcs' worker was stopped.")
        if self._sandbox:
            self._sandbox.kill()
        else:
            self.task.cancel()

    def _send(self, message: Mapping[str, Any]) -> None:
        if self._sandbox and self.alive:
            self._sandbox.stdin.write(json.dumps(message).encode() + b"\n")

    def _restart_idle_time(self) -> None:
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(self._settings.idle_timeout, self._stop_if_idle)

    def _stop_if_idle(self) -> None:
        if self.idle:
            self.stop()

    async def _live(self, sandboxes: Sandboxes, spec: SandboxSpec) -> None:
        try:
            async with sandboxes.open(spec) as self._sandbox:
                await asyncio.gather(self._listen(self._sandbox), self._keep_errors(self._sandbox))
                await self._sandbox.wait()
                errors = last_lines(self._errors.decode(errors="replace"))
                self._end = (
                    self._end
                    or t(
                        "The funcs' worker {describe_end}.\n{errors}",
                        describe_end=self._sandbox.describe_end(),
                        errors=errors,
                    ).strip()
                )
        except FerryError as error:
            self._end = str(error)

    async def _listen(self, sandbox: Sandbox) -> None:
        try:
            async with asyncio.timeout(self._settings.start_timeout):
                line = await sandbox.stdout.readline()
            if not line:
                return
            self._catalogue = Catalogue.model_validate_json(line)
            self._settled.set()
            self._restart_idle_time()
            while line := await sandbox.stdout.readline():
                reply = Reply.model_validate_json(line)
                with suppress(KeyError, asyncio.InvalidStateError):  # Its caller gave up meanwhile.
                    self._waiting[reply.id].set_result(reply)
        except TimeoutError:
            limit = self._settings.start_timeout
            sandbox.kill(t("importing the funcs took over {limit:g} s. Raise start_timeout under [funcs]", limit=limit))
        except ValueError:
            sandbox.kill(t("it wrote something that is not a reply"))

    async def _keep_errors(self, sandbox: Sandbox) -> None:
        while chunk := await sandbox.stderr.read(1 << 16):
            self._errors = (self._errors + chunk)[-KEPT_ERRORS:]

    def _release_callers(self, _: object) -> None:
        self._end = self._end or t("The funcs' worker ended unexpectedly. See the service's log.")
        self._settled.set()
        if self._idle:
            self._idle.cancel()
        for number, future in self._waiting.items():
            if not future.done():
                future.set_result(Reply(id=number, status="unknown", text=self._end))
