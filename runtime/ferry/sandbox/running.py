"""A sandbox that has been started."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ferry.i18n import t
from ferry.process import describe_exit
from ferry.sandbox.limits import Limits
from ferry.sandbox.network import Network

LONGEST_LINE = 1 << 25


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """Tells of the exit at once. `Process.wait` also waits until the pipes are read to their end."""

    def __init__(self) -> None:
        super().__init__(limit=LONGEST_LINE, loop=asyncio.get_running_loop())
        self.exited = asyncio.Event()
        self.group = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.group = transport.get_extra_info("subprocess").pid

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.group, signal.SIGKILL)

    def process_exited(self) -> None:
        self.kill()  # Under `sandbox = false`, nothing else ends its children.
        super().process_exited()
        self.exited.set()


class Sandbox:
    """Whoever holds one reads both `stdout` and `stderr`, and bounds what it keeps of them."""

    def __init__(self, transport: asyncio.SubprocessTransport, pipes: _Pipes, limits: Limits, network: Network) -> None:
        assert pipes.stdin and pipes.stdout and pipes.stderr
        self.stdin: asyncio.StreamWriter = pipes.stdin
        self.stdout: asyncio.StreamReader = pipes.stdout
        self.stderr: asyncio.StreamReader = pipes.stderr
        self._transport, self._pipes, self._limits, self._network = transport, pipes, limits, network
        self._reason: str | None = None

    @classmethod
    async def spawn(
        cls,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        descriptors: Sequence[int],
        limits: Limits,
        network: Network,
    ) -> "Sandbox":
        # A session of its own: it has no terminal to type into, and one signal reaches the whole of it.
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            _Pipes, *command, env=env, cwd=cwd, pass_fds=descriptors, start_new_session=True
        )
        return cls(transport, pipes, limits, network)

    @property
    def returncode(self) -> int | None:
        return self._transport.get_returncode()

    async def wait(self) -> int:
        await self._pipes.exited.wait()
        assert self.returncode is not None
        return self.returncode

    def kill(self, reason: str | None = None) -> None:
        """End every process of the sandbox."""
        if self.returncode is None:
            self._reason = self._reason or reason
            self._pipes.kill()

    @property
    def stopped_because(self) -> str | None:
        """The limit that it went past, if any."""
        self._reason = self._reason or self._limits.exceeded()
        return self._reason

    def describe_end(self) -> str:
        """Word how it ended, to follow its name."""
        status = self.returncode
        if reason := self.stopped_because:
            return t("was stopped: {reason}", reason=reason)
        if status is None:
            return t("closed its output")
        # Bubblewrap reports a signal as a shell does.
        return describe_exit(128 - status if 128 < status < 128 + signal.SIGRTMIN else status)

    def take_refusals(self) -> list[str]:
        """The connections refused since the last time, each with the line that would allow it."""
        refusals = list(self._network.refusals)
        self._network.refusals.clear()
        return refusals

    async def end(self) -> None:
        self.kill()
        try:
            await self.wait()
            self._reason = self.stopped_because
        finally:
            self._transport.close()
