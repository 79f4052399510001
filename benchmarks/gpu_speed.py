"""The bundled model through /v1 on this host's GPU, against its CPU. The bundle needs a GPU back end."""

import asyncio
import time
import uuid
from statistics import median

from benchmarks.figures import Figure, ratio
from benchmarks.stage import Ferry, Stage

ROUNDS, USERS, TOKENS = 3, 4, 128
LONG = "Add these up.\n" + "\n".join(f"Order {number} came to {number * 37} yuan." for number in range(200))
ENDLESS = "Count from 1 to 1000 in words."


async def rate(ferry: Ferry, text: str, limit: int, counted: str, users: int = 1) -> float:
    """Tokens a second, from sending to the last reply."""

    async def one() -> int:
        # Each starts differently, so that none is in a cache.
        messages = [{"role": "user", "content": f"{uuid.uuid4().hex[:8]}. {text}"}]
        body = {"model": "default", "max_tokens": limit, "messages": messages}
        reply = await ferry.client.post("v1/chat/completions", json=body)
        return int(reply.raise_for_status().json()["usage"][counted])

    began = time.monotonic()
    return sum(await asyncio.gather(*(one() for _ in range(users)))) / (time.monotonic() - began)


async def speeds(stage: Stage, settings: str) -> tuple[str, list[float]]:
    async with stage.serving(settings) as ferry:
        rounds = [
            (
                await rate(ferry, LONG, 1, "prompt_tokens"),
                await rate(ferry, ENDLESS, TOKENS, "completion_tokens"),
                await rate(ferry, ENDLESS, TOKENS, "completion_tokens", USERS),
            )
            for _ in range(1 + ROUNDS)
        ]
        backend = (await ferry.request("GET", "status"))["gateway"]["model"]["backend"]
    # The first round waits for the model, and for a driver that compiles its shaders.
    return backend, [median(each) for each in zip(*rounds[1:], strict=True)]


async def measure(stage: Stage) -> list[Figure]:
    backend, on_gpu = await speeds(stage, "")
    if backend == "cpu":
        raise RuntimeError("The model did not run on a GPU. `ferry doctor` says why.")
    _, on_cpu = await speeds(stage, "[engine]\ndevices = []\n")
    names = ("reading the prompt", "generating", f"generating for {USERS} users")
    return [
        ratio(f"{backend}: {name}", ours, theirs, "tokens/s", least=1)
        for name, ours, theirs in zip(names, on_gpu, on_cpu, strict=True)
    ]
