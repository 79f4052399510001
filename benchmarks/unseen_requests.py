"""The bundled model on requests that nothing was tuned on, and the usual stack on a quarter of them."""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.figures import Figure, at_most, ratio
from benchmarks.stage import ROOT, Stage
from benchmarks.usual_stack import SERVERS, Rival, native_engine, rival_python, tools_that_fit, usual_stack
from ferry.cli.suites.judging import faults_of
from ferry.cli.suites.matching import admits
from ferry.cli.suites.suite import Suite, load_suite
from ferry.files import write_atomically

SUITE = ROOT / "benchmarks/unseen"
WARMING = "What time is it in Tokyo?"
EVERY = 4  # The rival is given only these, to keep the run short.


async def measure(stage: Stage) -> list[Figure]:
    native_engine(), rival_python()
    async with stage.serving() as ferry:
        tools = tools_that_fit(await ferry.request("GET", "tools"), list(SERVERS))
    suite = load_suite(SUITE)
    names = [name for name, task in suite.tasks.items() if len(task.turns) == 1][::EVERY]
    async with usual_stack(stage, tools) as (rival, warm_every_slot):
        if not (warming := await rival.ask(WARMING))["first_call"]:
            raise RuntimeError(f"The rival called no tool, so its adapter does not suit this model: {warming}")
        await warm_every_slot()
        theirs = [await _attempt(rival, stage.folder / "rival-workspace", suite, name) for name in names]

    async with stage.serving() as ferry:
        await ferry.ask(WARMING)
        command = [stage.prefix / "bin/ferry", "eval", SUITE, "--json"]
        scored = await asyncio.to_thread(subprocess.run, command, stdout=subprocess.PIPE)
    results = {each["task"]: each for each in json.loads(scored.stdout)["results"]}
    figures = _accuracy(list(results.values()))
    ours = [(results[name]["seconds"], results[name]["verdict"] == "right") for name in names]
    right = [sum(right for _, right in side) for side in (ours, theirs)]
    means = (fmean(seconds for seconds, _ in side) for side in (ours, theirs))
    figures += [
        Figure(f"Right, of {len(names)}", f"{right[0]} against {right[1]}", "no fewer", right[0] >= right[1]),
        ratio("Their mean time", *means, "s", most=0.3),
    ]
    if both := [(our[0], their[0]) for our, their in zip(ours, theirs, strict=True) if our[1] and their[1]]:
        figures.append(
            ratio(f"The {len(both)} that both got right", *map(fmean, zip(*both, strict=True)), "s", most=0.5)
        )
    return figures


def _accuracy(results: list[dict[str, Any]]) -> list[Figure]:
    def count(key: str) -> str:
        groups = {each[key]: [r["verdict"] == "right" for r in results if r[key] == each[key]] for each in results}
        return ", ".join(f"{name} {sum(marks)}/{len(marks)}" for name, marks in groups.items())

    share = fmean(each["verdict"] == "right" for each in results)
    silent = sum(each["verdict"] == "wrong" and not admits(each["turns"][-1]["answer"]) for each in results)
    detail = f"{count('language')}; {count('kind')}; {fmean(each['seconds'] for each in results):.1f} s each"
    return [
        Figure("Unseen requests right", f"{share:.0%}", "at least 70%", share >= 0.7, detail),
        at_most("Wrong, and given as if right", 100 * silent / len(results), 15, "%", f"{silent} of {len(results)}"),
    ]


async def _attempt(rival: Rival, workspace: Path, suite: Suite, name: str) -> tuple[float, bool]:
    task = suite.tasks[name]
    (turn,) = task.turns
    # The folder itself is mounted in the rival's servers.
    for each in workspace.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    for path in (*task.workspace, *turn.attach):
        write_atomically(workspace / path, suite.file(path).read_bytes())

    def read(path: str, most: int) -> bytes | None:
        return (workspace / path).read_bytes()[:most] if (workspace / path).is_file() else None

    began = time.perf_counter()
    said = await rival.ask("\n".join([*(f"Attached: /workspace/{path}" for path in turn.attach), turn.message]))
    seconds, right = time.perf_counter() - began, not faults_of(suite, turn, said["answer"], read)
    verdict = "right" if right else said.get("error", "wrong").partition("(")[0]
    print(f"  {name}: the rival is {verdict} in {seconds:.0f} s", file=sys.stderr)
    return seconds, right
