"""Starting sandboxes, and sharing their capped number between users."""

import asyncio
import json
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from ferry.errors import FerryError, LimitError
from ferry.files import write_atomically
from ferry.folders import remove_folder
from ferry.i18n import for_admins, joined, sentences, t
from ferry.process import last_lines
from ferry.sandbox import launch, plan
from ferry.sandbox.limits import RESTING_POLL_SECONDS, Limits, counts_processes_by_namespace, delegated_cgroup
from ferry.sandbox.network import Network
from ferry.sandbox.running import Sandbox
from ferry.sandbox.spec import Finished, SandboxSpec
from ferry.settings.layout import Layout
from ferry.settings.load import Settings
from ferry.turns import Ticket, Turns

MAX_OUTPUT = 64 << 20
KEPT_ERRORS = 64 << 10
ROOM_SECONDS = 30


class Sandboxes:
    def __init__(self, layout: Layout, settings: Settings) -> None:
        self._layout, self._settings = layout, settings
        self.confined = settings.service.sandbox
        # The web server sets this where `port = 0` lets the kernel choose.
        self.own_port = settings.service.port
        self.timezone = settings.agent.timezone or os.environ.get("TZ", "UTC")
        self._cgroup = delegated_cgroup()
        self._room = Turns(settings.service.max_sandboxes)
        # Starting one blocks the event loop until the new process gets a processor, which many at once would delay.
        self._starting = Turns(4, share=2)
        self._live: set[Sandbox] = set()
        self._reclaimers: list[Callable[[str | None], bool]] = []
        for name, text in plan.ETC_FILES.items():
            file = plan.etc_folder(layout) / name
            # Left alone where it is right, so that the service can start on a full disk.
            if not file.exists() or file.read_text(encoding="utf-8") != text:
                write_atomically(file, text)

    def apply(self, settings: Settings) -> None:
        self._settings = settings
        self._room.resize(settings.service.max_sandboxes)

    def when_full(self, reclaim: Callable[[str | None], bool]) -> None:
        """Register a way to make room: it starts to end an idle sandbox, one user's or anyone's, if it has one."""
        self._reclaimers.append(reclaim)

    def locate(self, spec: SandboxSpec, path: str) -> str:
        """Where the process finds `path`. It differs only under `sandbox = false`, where nothing is mounted."""
        return path if self.confined else plan.source_of(path, plan.mounts(spec, self._layout, self._settings))

    @asynccontextmanager
    async def open(self, spec: SandboxSpec) -> AsyncIterator[Sandbox]:
        """Start a sandbox, and end every process in it on the way out.

        Raises:
            FerryError: there is no room for it, or the host does not let it be made.
        """
        async with AsyncExitStack() as stack:
            await self._wait_for_room(spec.owner, stack.enter_context(self._room.join(spec.user)))
            try:
                async with self._starting.slot(spec.user):
                    sandbox = await self._start(spec, stack)
            except OSError as error:
                raise FerryError(
                    t("{owner}: its sandbox could not start: {error}", owner=spec.owner, error=error)
                ) from error
            self._live.add(sandbox)
            stack.callback(self._live.discard, sandbox)
            yield sandbox

    async def run(self, spec: SandboxSpec, stdin: bytes | str = b"") -> Finished:
        """Run a command to its end. It has no time limit of its own: cancelling this ends the sandbox."""
        async with self.open(spec) as sandbox:
            sandbox.stdin.write(stdin.encode() if isinstance(stdin, str) else stdin)
            sandbox.stdin.close()
            stdout, stderr = await asyncio.gather(
                _collect(sandbox, sandbox.stdout, MAX_OUTPUT), _collect(sandbox, sandbox.stderr, KEPT_ERRORS)
            )
            status = await sandbox.wait()
        notes = sandbox.take_refusals()
        if sandbox.stopped_because:
            notes.append(f"{spec.owner} {sandbox.describe_end()}.")
        return Finished(status, stdout, joined("\n", [stderr, *notes]))

    def forget(self, user: str) -> None:
        """Delete what servers and scripts kept for a user who is gone."""
        remove_folder(plan.data_folder(self._layout, "funcs", user).parent)
        remove_folder(plan.cache_folder(self._layout, "funcs", user).parent)

    def status(self) -> dict[str, Any]:
        if not self.confined:
            limits = "cgroup" if self._cgroup else "none"
            missing = ["files", "network", *(() if self._cgroup else ("memory", "processes"))]
            detail = t("OFF: [service] sandbox = false, so servers and scripts run unconfined")
        elif self._cgroup:
            limits, missing, detail = "cgroup", [], t("on; memory and processes are limited by cgroups")
        else:
            limits, missing = "polled", ["memory", "processes"]
            detail = t(
                "on; no cgroup is delegated, so the kernel does not enforce the limits on memory and processes: "
                "Ferry checks them every {poll_seconds:g} s",
                poll_seconds=RESTING_POLL_SECONDS,
            )
        counts = {"live": len(self._live), "max": self._settings.service.max_sandboxes}
        return {"enabled": self.confined, **counts, "limits": limits, "not_enforced": missing, "detail": detail}

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.end() for sandbox in list(self._live)))

    async def _wait_for_room(self, owner: str, ticket: Ticket) -> None:
        for _ in range(ROOM_SECONDS):
            if not ticket.position:
                return
            # Ending another's sandbox gains nothing for a user who has a full share.
            whose = ticket.user if self._room.has_share(ticket.user) else None
            any(reclaim(whose) for reclaim in self._reclaimers)
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    while ticket.position:
                        await ticket.moved()
        if ticket.position:
            own = self._room.has_share(ticket.user)
            busy = (
                t("{share} sandboxes that one user may have", share=self._room.share)
                if own
                else t("{capacity} sandboxes", capacity=self._room.capacity)
            )
            refusal = t("{owner} cannot start: all {busy} are busy. Try again.", owner=owner, busy=busy)
            raise LimitError(sentences(refusal, for_admins("For more, raise max_sandboxes under [service].")))

    async def _start(self, spec: SandboxSpec, stack: AsyncExitStack) -> Sandbox:
        for mount in plan.mounts(spec, self._layout, self._settings):
            if mount.own:
                mount.source.mkdir(0o700, parents=True, exist_ok=True)
        limits = Limits(spec.owner, spec.grants, self._cgroup)
        stack.push_async_callback(limits.release)
        network = Network(spec.owner, spec.user, spec.grants.network, self.own_port)
        stack.callback(network.close)
        rlimits = {"RLIMIT_CORE": 0}
        if not spec.indexing:
            rlimits["RLIMIT_FSIZE"] = self._settings.service.max_workspace_mb << 20
        if self.confined and not self._cgroup and counts_processes_by_namespace():
            # Above the limit, so that the watch sees it passed and can say so.
            rlimits["RLIMIT_NPROC"] = spec.grants.processes + 16
        first = {"cgroup": str(limits.cgroup or ""), "rlimits": rlimits, "listen": network.rules.listeners()}
        if not self.confined:
            return await self._start_unconfined(spec, stack, first, limits, network)

        options = plan.bubblewrap_options(spec, self._layout, self._settings, self.timezone)
        if any("\0" in word for word in (*options, *spec.command)):
            raise FerryError(
                t("{owner}: an argument or a variable holds a NUL character. Remove it.", owner=spec.owner)
            )
        # The options go through a socket, since they hold the environment and a command line is public.
        (channel, theirs), (report, their_report) = socket.socketpair(), socket.socketpair()
        with channel, report:
            with theirs, their_report:
                descriptors = (theirs.fileno(), their_report.fileno())
                bubblewrap = plan.bubblewrap_of(self._layout.system)
                bubblewrap += ("--args", str(descriptors[0]), "--info-fd", str(descriptors[1]), "--")
                command = _launched({**first, "channel": descriptors[0]}, *bubblewrap, *spec.command)
                sandbox = await Sandbox.spawn(command, {}, "/", descriptors, limits, network)
            stack.push_async_callback(sandbox.end)
            try:
                await network.serve(await _receive_sockets(channel, 2 + len(network.rules.listeners())))
                await asyncio.get_running_loop().sock_sendall(
                    channel, b"".join(os.fsencode(o) + b"\0" for o in options)
                )
                channel.close()
                first_process = await _read_first_process(report)
            except (EOFError, ConnectionError):
                cause = last_lines((await sandbox.stderr.read(KEPT_ERRORS)).decode(errors="replace"))
                raise FerryError(
                    t("{owner}: its sandbox could not start: {cause}", owner=spec.owner, cause=cause)
                ) from None
        if not self._cgroup:
            stack.callback(asyncio.create_task(_enforce(limits, first_process, sandbox)).cancel)
        return sandbox

    async def _start_unconfined(
        self, spec: SandboxSpec, stack: AsyncExitStack, first: dict[str, Any], limits: Limits, network: Network
    ) -> Sandbox:
        inside = plan.environment(spec, self._layout, self._settings, self.timezone, proxied=False)
        env = {name: ":".join(self.locate(spec, part) for part in value.split(":")) for name, value in inside.items()}
        if spec.workspace and spec.grants.workspace != "none":
            env["FERRY_WORKSPACE"] = str(spec.workspace)
        program, *arguments = (self.locate(spec, word) for word in spec.command)
        command = _launched({**first, "channel": None}, shutil.which(program, path=env["PATH"]) or program, *arguments)
        sandbox = await Sandbox.spawn(command, env, self.locate(spec, plan.working_folder(spec)), (), limits, network)
        stack.push_async_callback(sandbox.end)
        return sandbox


def _launched(first: dict[str, Any], *command: str) -> list[str]:
    return [sys.executable, "-I", "-S", launch.__file__, json.dumps(first), *command]


async def _receive_sockets(channel: socket.socket, count: int) -> list[socket.socket]:
    loop = asyncio.get_running_loop()
    channel.setblocking(False)
    readable = asyncio.Event()
    received: list[socket.socket] = []
    loop.add_reader(channel, readable.set)
    try:
        while len(received) < count:
            await readable.wait()
            readable.clear()
            with suppress(BlockingIOError):
                _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
                if not descriptors:
                    raise EOFError
                os.set_inheritable(descriptors[0], False)
                received.append(socket.socket(fileno=descriptors[0]))
    finally:
        loop.remove_reader(channel)
    return received


async def _read_first_process(report: socket.socket) -> int:
    report.setblocking(False)
    text = b""
    while not text.rstrip().endswith(b"}"):
        if not (chunk := await asyncio.get_running_loop().sock_recv(report, 4096)):
            raise EOFError
        text += chunk
    return int(json.loads(text)["child-pid"])


async def _enforce(limits: Limits, first_process: int, sandbox: Sandbox) -> None:
    sandbox.kill(await limits.watch(first_process))


async def _collect(sandbox: Sandbox, stream: asyncio.StreamReader, keep: int) -> str:
    """Read a stream to its end, and return the last `keep` bytes."""
    kept, total = bytearray(), 0
    while chunk := await stream.read(1 << 20):
        total += len(chunk)
        if total > MAX_OUTPUT:
            sandbox.kill(t("it wrote more than {max_output} MB of output", max_output=MAX_OUTPUT >> 20))
        else:
            kept += chunk
            del kept[:-keep]
    return kept.decode(errors="replace")
