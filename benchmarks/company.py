"""A company on one server: everyone's console is open, some are at work, and the settings change every minute."""

import asyncio
import json
import os
import random
import re
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from statistics import quantiles
from typing import Any
from urllib.parse import urlsplit

from benchmarks.figures import Figure, at_most
from benchmarks.lean_http import Connection, chunk, read_head
from benchmarks.stage import Ferry, Stage, resident_mb, scripted

# PAUSE is the mean of an active user's seconds between an answer and their next message.
USERS, ACTIVE, PAUSE, SECONDS = map(int, os.environ.get("FERRY_COMPANY", "500,100,40,600").split(","))
THINKING_SECONDS = (PAUSE / 2, PAUSE * 3 / 2)
TURNS = 10
GROUPS = 10
# Of the active, one in so many uses /v1 from a client of their own.
DEVELOPERS = 5
# As the console polls, in use and untouched.
POLL_SECONDS, UNTOUCHED_POLL_SECONDS = 3, 15
RELOAD_SECONDS = 60
FIRST_TOKEN_SECONDS, TOKEN_SECONDS, WORDS = 0.3, 0.025, 40
_TOTALS = ("requests", "prompt_tokens", "completion_tokens")


@dataclass
class Run:
    """A step's time is Ferry's own: from a message or a model's last token, to the next request or to the client."""

    until: float = 0
    handed_over: dict[str, float] = field(default_factory=dict)  # By the message's number.
    steps: list[float] = field(default_factory=list)
    polls: list[float] = field(default_factory=list)
    upstream: Counter[str] = field(default_factory=Counter)
    keys_seen: set[str] = field(default_factory=set)
    sent: int = 0
    right: int = 0

    def took_over(self, number: str) -> None:
        self.steps.append(1000 * (time.perf_counter() - self.handed_over.pop(number)))

    async def model(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """With tools it has the number calculated first. Then it says the number, among other words."""
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                _, headers = await read_head(reader)
                body = await reader.readexactly(int(headers["content-length"]))
                self.keys_seen.add(headers["authorization"])
                await self._reply(json.loads(body), len(body) // 4, writer)
        writer.close()

    async def _reply(self, request: Any, prompt: int, writer: asyncio.StreamWriter) -> None:
        def write(**event: Any) -> None:
            writer.write(chunk(f"data: {json.dumps(event)}\n\n"))

        last = request["messages"][-1]
        number = re.findall(r"\d{9}", last["content"])[-1]
        self.took_over(number)
        deltas: list[Any] = [{"content": f" {word}"} for word in (*(f"word{n}" for n in range(WORDS)), number)]
        if calls := "tools" in request and last["role"] != "tool":
            function = {"name": "calculate", "arguments": json.dumps({"expression": number})}
            deltas = [{"tool_calls": [{"index": 0, "id": f"call_{number}", "function": function}]}]
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        await asyncio.sleep(FIRST_TOKEN_SECONDS)
        for delta in deltas:
            write(choices=[{"delta": delta}])
            await asyncio.sleep(TOKEN_SECONDS)
        usage = {"prompt_tokens": prompt, "completion_tokens": len(deltas)}
        self.upstream.update(usage, requests=1)
        write(choices=[{"delta": {}, "finish_reason": "tool_calls" if calls else "stop"}], usage=usage)
        writer.write(chunk("data: [DONE]\n\n") + chunk(""))
        self.handed_over[number] = time.perf_counter()

    async def console(self, connection: Connection, chance: random.Random, seconds: float) -> None:
        await asyncio.sleep(chance.uniform(0, seconds))
        while time.monotonic() < self.until:
            began = time.perf_counter()
            await connection.json("GET", "/api/session")
            self.polls.append(1000 * (time.perf_counter() - began))
            await asyncio.sleep(min(seconds, max(self.until - time.monotonic(), 0)))

    async def person(self, connection: Connection, chance: random.Random, *, developer: bool) -> None:
        conversation = ""
        await asyncio.sleep(chance.uniform(0, THINKING_SECONDS[1]))
        for turn in count():
            if time.monotonic() > self.until:
                return
            number = str(chance.randrange(10**8, 10**9))
            if not developer and not turn % TURNS:
                conversation = (await connection.json("POST", "/api/conversations", {}))["id"]
            self.sent += 1
            self.handed_over[number] = time.perf_counter()
            try:
                answer = await (_on_v1(connection, number) if developer else _ask(connection, conversation, number))
                self.took_over(number)
                self.right += answer.endswith(number)
            except (RuntimeError, KeyError) as error:
                print(f"  Lost: {error!r}", file=sys.stderr)
            if not developer:
                await connection.json("GET", "/api/conversations")
            await asyncio.sleep(min(chance.uniform(*THINKING_SECONDS), max(self.until - time.monotonic(), 0)))


async def _ask(connection: Connection, conversation: str, number: str) -> str:
    route = f"/api/conversations/{conversation}"
    after = (await connection.json("POST", f"{route}/messages", {"text": f"Repeat {number}"}))["after"]
    events = [event async for event in connection.events("GET", f"{route}/events?after={after}")]
    if (end := next(event for event in reversed(events) if event["type"] in ("end", "user")))["status"] != "done":
        raise RuntimeError(end["error"])
    return str(next(event["text"] for event in reversed(events) if event["type"] == "assistant"))


async def _on_v1(connection: Connection, number: str) -> str:
    body = {"model": "default", "stream": True, "messages": [{"role": "user", "content": f"Repeat {number}"}]}
    events = [event async for event in connection.events("POST", "/v1/chat/completions", body)]
    return "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])


def _settings(url: str, round_: int) -> str:
    limits = "".join(f"[groups.g{n}]\ntokens_per_day = {10**9 + round_}\n" for n in range(GROUPS))
    return f'{scripted(url)}api_key = "${{KEY}}"\n[funcs]\ndeny = ["unused{round_}"]\n{limits}'


async def _reload_often(stage: Stage, url: str, until: float) -> int:
    """Each time with another key for the upstream, other limits and other permissions."""
    for done in count():
        await asyncio.sleep(RELOAD_SECONDS if done else RELOAD_SECONDS / 2)
        if time.monotonic() > until - 10:
            return done
        text = stage.layout.site_file.read_text()
        stage.layout.site_file.write_text(text.replace(_settings(url, done), _settings(url, done + 1)))
        stage.layout.secrets_file.write_text(f"KEY=secret-{done + 1}\n")
        reloading = await asyncio.create_subprocess_exec(stage.prefix / "bin/ferry", "reload", stdout=sys.stderr)
        assert await reloading.wait() == 0
    raise AssertionError


def _processor_seconds(process: Path) -> float:
    return sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def _proportional_mb(process: Path) -> float:
    with suppress(OSError, IndexError):
        return int(re.findall(r"Pss: +(\d+)", (process / "smaps_rollup").read_text())[0]) / 1000
    return 0


async def _totals(ferry: Ferry) -> Counter[str]:
    rows = await ferry.request("GET", "usage?by=group")
    return Counter({key: sum(row[key] for row in rows) for key in _TOTALS})


async def measure(stage: Stage) -> list[Figure]:
    run, chance = Run(), random.Random(0)
    model = await asyncio.start_server(run.model, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1"
    stage.layout.secrets_file.write_text("KEY=secret-0\n")
    async with stage.serving(_settings(url, 0), f"max_sandboxes = {ACTIVE + 8}\n") as ferry:
        port, keys = urlsplit((await ferry.request("GET", "status"))["console"]).port or 0, []
        for number in range(USERS):
            await ferry.request("POST", "users", {"name": f"employee{number}", "groups": [f"g{number % GROUPS}"]})
            keys.append((await ferry.request("POST", "keys", {"user": f"employee{number}"}))["key"])
        service, counted = ferry.service(), await _totals(ferry)
        disk, work, began = stage.layout.database.stat().st_size, _processor_seconds(service), time.monotonic()
        run.until = began + SECONDS
        reloading = asyncio.create_task(_reload_often(stage, url, run.until))
        await asyncio.gather(
            *(run.console(Connection(port, key), chance, POLL_SECONDS) for key in keys[:ACTIVE]),
            *(run.console(Connection(port, key), chance, UNTOUCHED_POLL_SECONDS) for key in keys[ACTIVE:]),
            *(
                run.person(Connection(port, key), random.Random(number), developer=not number % DEVELOPERS)
                for number, key in enumerate(keys[:ACTIVE])
            ),
        )
        cores = (_processor_seconds(service) - work) / (time.monotonic() - began)
        boxes = (await ferry.request("GET", "status"))["sandbox"]["live"]
        in_boxes = [
            each for each in ferry.processes() if (each / "ns/pid").readlink() != (service / "ns/pid").readlink()
        ]
        memory, boxed = resident_mb(service), sum(map(_proportional_mb, in_boxes))
        disk = (stage.layout.database.stat().st_size - disk) / 1000 / run.sent
        counted, reloads = await _totals(ferry) - counted, await reloading
        intact = (await ferry.request("GET", "audit/verify"))["intact"]
    model.close()
    steps, polls = quantiles(run.steps, n=100), quantiles(run.polls, n=100)
    totals = ", ".join(f"{counted[key]:,} {key}" for key in _TOTALS)
    spread = f"of {len(run.steps):,}; median {steps[49]:.0f}, 99th {steps[98]:.0f}, most {max(run.steps):.0f}"
    return [
        at_most(f"{USERS} users, {ACTIVE} active: lost", run.sent - run.right, 0, "messages", f"of {run.sent:,}"),
        at_most("Off the upstream's counts", sum(abs(counted[k] - run.upstream[k]) for k in _TOTALS), 0, "", totals),
        at_most("Reloads that the upstream did not see", reloads + 1 - len(run.keys_seen), 0, "", f"of {reloads}"),
        at_most("Ferry's time for a step, 95th percentile", steps[94], 100, "ms", spread),
        Figure("The audit log verifies", str(intact), "True", intact),
        Figure("A console's poll, 95th percentile", f"{polls[94]:.0f} ms", "", True, f"of {len(run.polls):,}"),
        Figure("The service", f"{cores:.2f} cores, {memory:.0f} MB", "", True, f"{disk:.0f} KB of database a message"),
        Figure("The sandboxes", f"{boxed:.0f} MB", "", True, f"{boxes} of them, by proportional set size"),
    ]
