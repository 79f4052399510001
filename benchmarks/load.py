"""Fifty users on a scripted upstream for ten minutes: what is lost, and what is left behind."""

import asyncio
import itertools
import os
import random
import re
import sys
import time
from collections import Counter

from benchmarks.figures import Figure, at_most
from benchmarks.stage import Ferry, Stage, resident_mb, scripted
from tests.scripted_model import Json, Reply, ScriptedModel

USERS = 50
SECONDS = float(os.environ.get("FERRY_LOAD_SECONDS", 600))
THINKING_SECONDS = 10
IDLE_SECONDS = 30
TURNS = 10


def echo_through_a_func(request: Json) -> Reply | str:
    last = request["messages"][-1]
    if last["content"].endswith("Hello"):
        return "Hello."
    number = (re.findall(r"\d+", last["content"]) or [last["content"]])[-1]
    return f"Number {number}" if last["role"] == "tool" else Reply.call("calculate", expression=number)


async def user(ferry: Ferry, name: str, until: float) -> tuple[int, int]:
    """How many messages were sent, and how many got their own answer."""
    chance, conversation, right = random.Random(name), "", 0
    for sent in itertools.count():
        await asyncio.sleep(chance.uniform(0, THINKING_SECONDS))
        if time.monotonic() > until:
            return sent, right
        number = chance.randrange(1, 10**9)
        report = await ferry.ask(f"Repeat {number}", conversation if sent % TURNS else "", name)
        conversation = report["conversation"]
        if report["answer"] == f"Number {number}":
            right += 1
        else:
            print(f"  Lost: {report['error'] or report['calls']}", file=sys.stderr)
    raise AssertionError


async def at_rest(ferry: Ferry) -> tuple[int, Counter[str], float]:
    await asyncio.sleep(IDLE_SECONDS + 15)
    # The pool of connections to the upstream drops its idle ones only at the next request.
    await ferry.ask("Hello")
    service = ferry.service()
    kinds = Counter(each.readlink().name.partition(":[")[0] for each in (service / "fd").iterdir())
    return len(ferry.processes()), kinds, resident_mb(service)


async def measure(stage: Stage) -> list[Figure]:
    names, counts, rests = [f"user{number}" for number in range(USERS)], [], []
    with ScriptedModel() as model:
        settings = scripted(model.always(echo_through_a_func).url) + f"[funcs]\nidle_timeout = {IDLE_SECONDS}\n"
        async with stage.serving(settings) as ferry:
            for name in names:
                await ferry.request("POST", "users", {"name": name})
            # Pools and caches fill in the short first run, so what the second adds has leaked.
            for seconds in (SECONDS / 10, SECONDS):
                until = time.monotonic() + seconds
                counts += await asyncio.gather(*(user(ferry, name, until) for name in names))
                rests.append(await at_rest(ferry))
                model.requests.clear()
    sent, right = map(sum, zip(*counts, strict=True))
    (processes, descriptors, memory), later = rests
    before, after = descriptors.total(), later[1].total()
    gained = "".join(f"; {kind} +{count}" for kind, count in (later[1] - descriptors).items())
    return [
        at_most(f"{USERS} users for {SECONDS / 60:g} minutes: lost", sent - right, 0, "messages", f"of {sent}"),
        at_most("Left behind", later[0] - processes, 0, "processes", f"{processes}, then {later[0]}"),
        at_most("Left open", after - before, 0, "descriptors", f"{before}, then {after}{gained}"),
        at_most("Memory gained", later[2] - memory, 10, "MB", f"{memory:.0f}, then {later[2]:.0f}"),
    ]
