"""Making a check where it can hold no one up: here if it is sure to be quick, and else in a process that can be killed.

A thread would not do, since `re` keeps the GIL. Nor would a linear engine for patterns: references can double too.
"""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from typing import Any

from ferry.errors import FerryError, LimitError
from ferry.i18n import t
from ferry.process import describe_exit
from ferry.schemas.problems import BrokenSchemaError, Schema, value_problems
from ferry.turns import Turns

CHECK_SECONDS = 2.0
IDLE_SECONDS = 30.0
# Without these, a check takes at most one step for each pair of a part of the schema and a part of the value.
_UNBOUNDED = frozenset(
    {"pattern", "patternProperties", "uniqueItems", "unevaluatedItems", "unevaluatedProperties"}
    | {"$ref", "$dynamicRef", "$recursiveRef"}
)
_QUICK_STEPS = 1000
_CHARACTERS_IN_A_STEP = 2000

_turns = Turns(4, share=1)
_idle: dict["_Worker", asyncio.TimerHandle] = {}


async def problems_with(value: Any, schema: Schema, user: str = "") -> list[str]:
    """Why the value does not fit the schema. Users take turns at the checks that may be slow.

    Raises: BrokenSchemaError; LimitError if the check takes too long.
    """
    if _size(schema, _UNBOUNDED) * _size(value) > _QUICK_STEPS:
        return await _in_worker({"schema": schema, "value": value}, user)
    # Many quick checks in a row are slow too.
    await asyncio.sleep(0)
    return value_problems(value, schema)


async def problems_of_schema(schema: Schema, user: str = "") -> list[str]:
    """Why it is not a JSON Schema. Raises: LimitError if the check takes too long."""
    return await _in_worker({"schema": schema}, user)


def _size(data: Any, unbounded: frozenset[str] = frozenset()) -> int:
    """Its number of parts, counted only until it is too large to be quick."""
    size, parts = 1, [data]
    for part in parts:
        if isinstance(part, str):
            size += len(part) // _CHARACTERS_IN_A_STEP
        elif isinstance(part, dict | list):
            size += len(part)
            if size > _QUICK_STEPS or (isinstance(part, dict) and not unbounded.isdisjoint(part)):
                return _QUICK_STEPS + 1
            parts += [*part, *part.values()] if isinstance(part, dict) else part
    return size


async def _in_worker(job: dict[str, Any], user: str) -> list[str]:
    async with _turns.slot(user):
        worker = _idle_worker() or _Worker()
        try:
            answer = await worker.ask(job | {"seconds": CHECK_SECONDS})
        except BaseException:
            worker.end()
            raise
        _idle[worker] = asyncio.get_running_loop().call_later(IDLE_SECONDS, worker.end)
    if "broken" in answer:
        raise BrokenSchemaError(answer["broken"])
    return list(answer["problems"])


def _idle_worker() -> "_Worker | None":
    for worker in reversed(list(_idle)):
        _idle.pop(worker).cancel()
        if worker.process.poll() is None:
            return worker
        worker.end()
    return None


class _Worker:
    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair()
        self._channel.setblocking(False)
        command = [sys.executable, "-I", "-B", "-m", "ferry.schemas.worker"]
        with theirs:
            self.process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno(), process_group=0)

    async def ask(self, job: dict[str, Any]) -> Any:
        loop, line = asyncio.get_running_loop(), bytearray()
        try:
            await loop.sock_sendall(self._channel, json.dumps(job).encode() + b"\n")
            while chunk := await loop.sock_recv(self._channel, 1 << 16):
                line += chunk
                if line.endswith(b"\n"):
                    return json.loads(line)
        except ConnectionError:
            pass
        status = await asyncio.to_thread(self.process.wait)
        if status == -signal.SIGPROF:
            raise LimitError(
                t(
                    "Checking against the schema took over {check_seconds:g} s, and was stopped. Simplify the schema: "
                    "look for a pattern that repeats a repetition, or for references that multiply.",
                    check_seconds=CHECK_SECONDS,
                )
            )
        raise FerryError(
            t(
                "The process that checks schemas {describe_exit}. See the service's log.",
                describe_exit=describe_exit(status),
            )
        )

    def end(self) -> None:
        _idle.pop(self, None)
        self._channel.close()
        self.process.kill()
        # It may have to wait for a processor before it can die.
        asyncio.get_running_loop().run_in_executor(None, self.process.wait)
