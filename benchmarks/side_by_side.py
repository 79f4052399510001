"""Ferry and the usual stack on the real model: starting, whole tasks, four users, and what is read twice."""

import asyncio
import itertools
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import fmean

import httpx

from benchmarks.figures import Figure, at_most, ratio
from benchmarks.stage import Ferry, Stage
from benchmarks.tasks import Task, files, tasks
from benchmarks.usual_stack import SERVERS, SLOTS, native_engine, rival_python, tools_that_fit, usual_stack
from ferry.files import write_atomically

Side = tuple[Callable[[str], Awaitable[str]], Path]
FIRST = "What time is it in Tokyo?"
WARMING = 4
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
        # It keeps the start of each kind of prompt that it has met. The rival has only one.
        await together((ferry.answer, workspaces[0]), tasks(0))

    began = time.time()
    async with stage.serving() as ferry:
        our_start = await ferry.first_call(FIRST) - began
        await together((ferry.answer, workspaces[0]), tasks(0)[:WARMING])
        began = time.time()
        async with usual_stack(stage, tools) as (rival, warm_every_slot):
            their_start = (await rival.ask(FIRST))["first_call"] - began
            sides = list(zip((ferry.answer, rival.answer), workspaces, strict=True))
            await warm_every_slot()
            ours, theirs = zip(*[[await attempt(side, task) for side in sides] for task in tasks(1)], strict=True)
            (our_time, our_right), (their_time, their_right) = [await together(side, tasks(2)) for side in sides]
        reread = await _read_again(stage, ferry)

    count = len(ours)
    right = [sum(right for _, right in side) for side in (ours, theirs)]
    # A wrong answer can be very quick or very slow.
    both = [(our[0], their[0]) for our, their in zip(ours, theirs, strict=True) if our[1] and their[1]]
    offered = f"the rival has {sum(map(len, tools.values())) + 2} tools"
    return [
        ratio("Start to first tool call", our_start, their_start, "s", most=0.25),
        ratio("Whole task", *(sum(seconds for seconds, _ in side) / count for side in (ours, theirs)), "s", most=0.5),
        ratio(f"The {len(both)} tasks that both got right", *map(fmean, zip(*both, strict=True)), "s", most=0.5),
        Figure(
            "Tasks right", f"{right[0]} against {right[1]}", "no fewer", right[0] >= right[1], f"of {count}; {offered}"
        ),
        ratio(
            "Four users",
            60 * count / our_time,
            60 * count / their_time,
            f"tasks a minute, with {our_right} against {their_right} right",
            least=2,
        ),
        reread,
    ]


async def _read_again(stage: Stage, ferry: Ferry) -> Figure:
    """Of each later turn's first prompt, the share that comes before the new message and was read all the same."""
    conversations = [""] * SLOTS
    again = whole = 0
    transport = httpx.AsyncHTTPTransport(uds=str(stage.layout.cache / "engine/chat.sock"))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost/") as engine:
        for turn, index in itertools.product(range(TURNS), range(SLOTS)):
            began = time.time()
            report = await ferry.ask(tasks(turn)[index + SLOTS * turn].text, conversations[index])
            conversations[index] = report["conversation"]
            entries = (await ferry.request("GET", f"conversations/{conversations[index]}/trace"))["entries"]
            first = next(each["detail"] for each in entries if each["kind"] == "prompt" and each["at"] > began)
            if turn:
                earlier = {"content": first["sent"].rpartition("<|im_start|>user")[0]}
                tokens = len((await engine.post("tokenize", json=earlier)).json()["tokens"])
                again += max(tokens - first["usage"]["cached"], 0)
                whole += first["usage"]["prompt"]
                print(f"  turn {turn + 1}: {tokens} tokens before the message, {first['usage']}", file=sys.stderr)
    return at_most("Prompt read again on a later turn", 100 * again / whole, 5, "%", f"{again} of {whole} tokens")
