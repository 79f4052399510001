"""What Ferry itself costs, with no real model: a tool step, a command, an install, and memory at rest."""

import asyncio
import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, at_most, ratio
from benchmarks.stage import Stage, resident_mb, scripted
from benchmarks.usual_stack import rival_agent
from tests.scripted_model import Reply, ScriptedModel

STEPS = 20
ROUNDS = 5


async def step_times(model: ScriptedModel, tool: str, ask: Callable[[], Awaitable[object]]) -> list[float]:
    """From one request at the model to the next: the reply, the gate, the server's answer and the next prompt."""
    arrivals: list[float] = []

    def respond(_: object) -> Reply | str:
        arrivals.append(time.perf_counter())
        return Reply.call(tool, timezone="UTC") if len(arrivals) <= STEPS else "Done."

    model.always(respond)
    await ask()
    assert len(arrivals) == STEPS + 1, "the task ended early"
    return [1000 * (later - earlier) for earlier, later in itertools.pairwise(arrivals)]


def seconds(command: Sequence[str | Path]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


async def measure(stage: Stage) -> list[Figure]:
    ours, theirs = list[float](), list[float]()
    with ScriptedModel() as model:
        tools = {"time": ["get_current_time", "convert_time"]}
        async with (
            stage.serving(scripted(model.url)) as ferry,
            rival_agent(stage, model.url, tools, adapter=False) as rival,
        ):
            for _ in range(ROUNDS + 1):
                ours += await step_times(model, "mcp_time__get_current_time", lambda: ferry.ask("What time is it?"))
                theirs += await step_times(model, "get_current_time", lambda: rival.ask("What time is it?", STEPS + 1))
            command = [stage.prefix / "bin/ferry", "call", "calculate", '{"expression": "6*7"}']
            calls = [await asyncio.to_thread(seconds, command) for _ in range(11)]
            idle = resident_mb(ferry.service())
    # The first round starts the server.
    step = median(ours[STEPS:])
    return [
        at_most("One tool step", step, 20, "ms"),
        ratio("One tool step, against pydantic-ai", step, median(theirs[STEPS:]), "ms", most=1),
        at_most("`ferry call` of a func", median(calls), 0.5, "s"),
        *_install(stage),
        at_most("Idle service, without the models", idle, 150, "MB", "resident, after the steps above"),
    ]


def _install(stage: Stage) -> list[Figure]:
    target, copies, installs, peaks = stage.folder / "target", [], [], []
    # Run from a small process: a child starts out with its parent's peak memory.
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True);"
    peak += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    for _ in range(3):
        copies.append(
            seconds(["cp", "--reflink=never", stage.run_file, target]) + seconds(["sha256sum", stage.run_file])
        )
        target.unlink()
        subprocess.run(["sync"], check=True)
        began = time.perf_counter()
        peaks.append(int(subprocess.check_output([sys.executable, "-c", peak, *stage.install_command(target)])) / 1000)
        installs.append(time.perf_counter() - began)
        shutil.rmtree(target)
        subprocess.run(["sync"], check=True)
    return [
        ratio("Install, against `cp` and `sha256sum`", median(installs), median(copies), "s", most=2),
        at_most("Install's memory", max(peaks), 200, "MB", "the largest process"),
    ]
