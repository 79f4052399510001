"""Ferry and the usual stack on the real model: starting, four users, and what is read twice."""

import asyncio
import itertools
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from benchmarks.figures import Figure, at_most, ratio
from benchmarks.stage import Ferry, Stage
from benchmarks.tasks import Task, files, tasks
from benchmarks.usual_stack import SERVERS, SLOTS, native_engine, rival_python, tools_that_fit, usual_stack
from ferry.files import write_atomically

Side = tuple[Callable[[str], Awaitable[str]], Path]
FIRST = "What time is it in Tokyo?"
TOGETHER = 8  # Tasks.
TURNS = 3


async def attempt(side: Side, task: Task) -> tuple[float, bool]:
    answer, workspace = side
    began = time.perf_counter()
    said = await answer(task.text)
    seconds, right = time.perf_counter() - began, task.right(said, workspace)
    print(
        f"  {workspace.name:16} {seconds:5.1f} s {'right' if right else 'WRONG'} {task.text} {said[:100]!r}",
        file=sys.stderr,
    )
    return seconds, right


async def together(side: Side, work: list[Task]) -> tuple[float, int]:
    """Seconds until four users, who each take the next task, have done them all, and how many were right."""
    remaining, began = iter(work), time.perf_counter()

    async def user() -> int:
        return sum([(await attempt(side, task))[1] for task in remaining])

    right = sum(await asyncio.gather(*(user() for _ in range(SLOTS))))
    return time.perf_counter() - began, right


async def measure(stage: Stage) -> list[Figure]:
    native_engine(), rival_python()
    workspaces = stage.layout.workspaces / "admin", stage.folder / "rival-workspace"
    for workspace in workspaces:
        for name, text in (files(0) | files(1) | files(2)).items():
            write_atomically(workspace / name, text)
    async with stage.serving() as ferry:
        tools = tools_that_fit(await ferry.request("GET", "tools"), list(SERVERS))
        # It keeps the start of its prompts on disk, as it has after an install's checks.
        await ferry.ask(FIRST)

    began = time.time()
    async with stage.serving() as ferry:
        our_start = await ferry.first_call(FIRST) - began
        await ferry.ask(FIRST)
        began = time.time()
        async with usual_stack(stage, tools) as (rival, warm_every_slot):
            their_start = (await rival.ask(FIRST))["first_call"] - began
            sides = list(zip((ferry.answer, rival.answer), workspaces, strict=True))
            await warm_every_slot()
            work = tasks(2)[:TOGETHER]
            (our_time, our_right), (their_time, their_right) = [await together(side, work) for side in sides]
        reread = await _read_again(ferry)

    return [
        ratio("Start to first tool call", our_start, their_start, "s", most=0.25),
        ratio(
            "Four users",
            60 * TOGETHER / our_time,
            60 * TOGETHER / their_time,
            f"tasks a minute, with {our_right} against {their_right} right",
            least=2,
        ),
        reread,
    ]


async def _read_again(ferry: Ferry) -> Figure:
    """Of each later turn's first prompt, the share that the prompt before held too, and that was read all the same."""
    conversations, sizes = [""] * SLOTS, [0] * SLOTS
    again = whole = 0
    for turn, index in itertools.product(range(TURNS), range(SLOTS)):
        began = time.time()
        report = await ferry.ask(tasks(turn)[index + SLOTS * turn].text, conversations[index])
        conversations[index] = report["conversation"]
        entries = (await ferry.request("GET", f"conversations/{conversations[index]}/trace"))["entries"]
        usages = [each["detail"]["usage"] for each in entries if each["kind"] == "prompt" and each["at"] > began]
        if turn:
            again += max(sizes[index] - usages[0]["cached"], 0)
            whole += usages[0]["prompt"]
        sizes[index] = usages[-1]["prompt"]
    return at_most("Prompt read again on a later turn", 100 * again / whole, 5, "%", f"{again} of {whole} tokens")
