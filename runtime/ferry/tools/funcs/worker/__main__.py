"""Imports the funcs once, then forks for each call: calls run side by side, and one that hangs is killed alone.

It speaks lines of JSON. The first that it writes is the catalogue. It reads {"id", "name", "arguments", "user",
"groups"}, answered by {"id", "status", "text", "printed"}, and {"cancel": id}.
"""

import contextlib
import json
import os
import select
import signal
import sys
import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NoReturn

from ferry.tools.funcs.worker.loading import describe, load
from ferry.tools.funcs.worker.signatures import Func, WrongArgumentsError

PRINTED_BYTES = 8000
RESULT_MB = 30


@dataclass
class Call:
    id: int
    pid: int
    printed: IO[bytes]
    reply: bytearray = field(default_factory=bytearray)


class Worker:
    def __init__(self, folder: Path) -> None:
        # The funcs get neither end of the conversation: what they print goes to stderr.
        self._requests = os.dup(0)
        self._replies = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._folder = folder
        self._calls: dict[int, Call] = {}  # by the pipe that brings the reply
        self._funcs, problems = load(folder)
        self._send({"funcs": [func.entry for func in self._funcs.values()], "problems": problems})

    def serve(self) -> None:
        unread = b""
        while True:
            ready = select.select([self._requests, *self._calls], [], [])[0][0]
            data = os.read(ready, 1 << 20)
            if ready != self._requests:
                self._receive(ready, data)
                continue
            if not data:
                return
            *lines, unread = (unread + data).split(b"\n")
            for request in map(json.loads, lines):
                if "cancel" not in request:
                    self._begin(request)
                for pipe in [pipe for pipe, call in self._calls.items() if call.id == request.get("cancel")]:
                    self._end(pipe)

    def _begin(self, request: dict[str, Any]) -> None:
        reading, writing = os.pipe()
        printed = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the call ends)
        pid = os.fork()
        if pid == 0:
            for descriptor in (reading, self._requests, self._replies.fileno(), *self._calls):
                os.close(descriptor)
            os.dup2(printed.fileno(), 1)
            os.dup2(printed.fileno(), 2)
            _answer(self._funcs[request["name"]], request, self._folder, writing)
        os.close(writing)
        self._calls[reading] = Call(request["id"], pid, printed)

    def _receive(self, pipe: int, data: bytes) -> None:
        call = self._calls[pipe]
        call.reply += data
        too_long = len(call.reply) > RESULT_MB * 1_000_000
        if data and not data.endswith(b"\n") and not too_long:
            return
        status, printed = self._end(pipe)
        if too_long:
            reply = {"status": "error", "text": f"The result is over {RESULT_MB} MB. Write it to the workspace."}
        elif data:
            reply = json.loads(call.reply)
        else:
            how = f"exit status {status}" if status >= 0 else f"signal {-status}, {signal.strsignal(-status)}"
            reply = {"status": "unknown", "text": f"The func's process ended without a result ({how})."}
        self._send({"id": call.id, "printed": printed, **reply})

    def _end(self, pipe: int) -> tuple[int, str]:
        """Kill a call with whatever it started. Gives its exit status and the end of what it printed."""
        call = self._calls.pop(pipe)
        os.close(pipe)
        os.kill(call.pid, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(call.pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(call.pid, 0)[1])
        with call.printed as printed:
            printed.seek(max(0, printed.seek(0, os.SEEK_END) - PRINTED_BYTES))
            return status, printed.read().decode(errors="replace")

    def _send(self, message: dict[str, Any]) -> None:
        self._replies.write(json.dumps(message, ensure_ascii=False) + "\n")
        self._replies.flush()


def _answer(func: Func, request: dict[str, Any], folder: Path, pipe: int) -> NoReturn:
    try:
        os.setsid()
        filled = {
            "ferry_user": request["user"],
            "ferry_groups": frozenset(request["groups"]),
            "ferry_workspace": Path(os.environ.get("FERRY_WORKSPACE", "/workspace")),
        }
        try:
            reply = {"status": "ok", "text": func.call(request["arguments"], filled)}
        except WrongArgumentsError as error:
            reply = {"status": "error", "text": f"Wrong arguments for {func.name}. {error}"}
        except BaseException as error:
            traceback.print_exc(file=sys.stderr)
            reply = {"status": "error", "text": describe(error, folder)}
        with os.fdopen(pipe, "w") as stream:
            stream.write(json.dumps(reply) + "\n")
    finally:
        os._exit(0)


if __name__ == "__main__":
    Worker(Path(sys.argv[1])).serve()
    # Without waiting for threads that a func's module started.
    os._exit(0)
