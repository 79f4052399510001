"""One run of one task: its turns, the decisions on its calls, and its verdict."""

import json
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from ferry.cli.client import Client
from ferry.cli.suites.confinement import Confinement
from ferry.cli.suites.judging import faults_of
from ferry.cli.suites.scratch_user import ScratchUser, scratch_user
from ferry.cli.suites.suite import Suite, Turn
from ferry.errors import FerryError, UsageError
from ferry.i18n import t
from ferry.settings.load import Settings

Json = dict[str, Any]
# "unfinished" counts against the model. "unscored" says nothing about it: it was down, or another one answered.
Verdict = Literal["right", "wrong", "unfinished", "unscored"]


@dataclass
class Result:
    task: str
    language: str
    kind: str
    verdict: Verdict = "right"
    faults: list[str] = field(default_factory=list)
    steps: int = 0  # The model's replies.
    calls: int = 0
    approvals: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0
    turns: list[Json] = field(default_factory=list)


class _StopError(Exception):
    def __init__(self, verdict: Verdict, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


def models_of(admin: Client, name: str | None) -> list[Json]:
    """In the order in which the gateway tries them. The first is the one that is scored."""
    gateway = admin.get("/api/status")["gateway"]
    # A task's user is in no group.
    upstreams = [each for each in gateway["upstreams"] if not each["groups"]]
    if name not in (None, "default"):
        if models := [each for each in upstreams if each["name"] == name]:
            return models
        raise UsageError(
            t("--model: no upstream without groups is named {name!r}. `ferry status` lists the names.", name=name)
        )
    if models := [*upstreams, *filter(None, [gateway["model"]])]:
        return models
    raise FerryError(t("There is no model to score. Add [[upstreams]] or [model] to site.toml, and restart."))


@dataclass(frozen=True)
class Runner:
    admin: Client
    suite: Suite
    settings: Settings
    allowed: Sequence[str]
    timeout: float
    model: str | None

    def run(self, name: str) -> Result:
        task = self.suite.tasks[name]
        result = Result(name, task.language, task.kind)
        with scratch_user(self.admin) as user:
            confinement = Confinement.of(user, self.settings, self.allowed)
            for path in task.workspace:
                user.put_file(path, self.suite.file(path))
            route = f"/api/conversations/{user.post('/api/conversations')['id']}"
            for number, turn in enumerate(task.turns, 1):
                verdict, faults = _Exchange(self, user, confinement, route, turn, result).play()
                result.faults += (f"turn {number}: {fault}" if len(task.turns) > 1 else fault for fault in faults)
                if verdict != "right":
                    result.verdict = verdict
                if verdict in ("unfinished", "unscored"):
                    break
        return result


@dataclass
class _Exchange:
    """One turn, whose counts are added to `result`."""

    runner: Runner
    user: ScratchUser
    confinement: Confinement
    route: str
    turn: Turn
    result: Result
    steps: int = 0
    rejections: list[str] = field(default_factory=list)  # The script's, and the confinement's with their reasons.

    def play(self) -> tuple[Verdict, list[str]]:
        suite, stop = self.runner.suite, None
        for path in self.turn.attach:
            self.user.put_file(path, suite.file(path))
        models = models_of(self.runner.admin, self.runner.model)
        stand_ins = {model["model"] for model in models} - {models[0]["model"]}
        began = time.monotonic()
        try:
            with _time_limit(self.runner.timeout):
                self._converse(stand_ins)
        except _StopError as error:
            stop = error
            self.user.post(f"{self.route}/stop")
        seconds = time.monotonic() - began
        report = self.user.get(f"{self.route}/report")
        self._count(report, seconds)
        if stop and stop.verdict == "unscored":
            return "unscored", [str(stop)]
        if report["status"] != "done" or report["error"]:
            reason = str(stop or report["error"] or f"The task ended as {report['status']}.")
            return ("unscored" if self._model_was_down(reason) else "unfinished"), [reason]
        faults = faults_of(suite, self.turn, _all_said(report), self.user.read)
        if faults and self.turn.reject and not self.rejections:
            faults.append("no call asked that the task could have rejected")
        return ("wrong", [*faults, *dict.fromkeys(self.rejections)]) if faults else ("right", [])

    def _converse(self, stand_ins: set[str]) -> None:
        message = {"text": self.turn.message, "files": self.turn.attach, "model": self.runner.model}
        started = self.user.post(f"{self.route}/messages", message)
        after = started["after"]
        while True:
            for event in self._events(after):
                after = max(after, event.get("seq", 0))
                self.result.approvals += event["type"] == "approval"
                if event["type"] == "assistant" and event["model"] in stand_ins:
                    scored = models_of(self.runner.admin, self.runner.model)[0]
                    why = f" {scored['error']}" if scored["error"] else ""
                    raise _StopError("unscored", f"{event['model']} answered in place of {scored['model']}.{why}")
                self.steps += event["type"] == "assistant" and bool(event["model"])
            report = self.user.get(f"{self.route}/report")
            if report["status"] == "waiting":
                # One at a time, since a rejection settles the calls behind it.
                self._decide(report["approvals"][0])
            elif report["status"] != "running":
                return

    def _events(self, after: int) -> Iterator[Json]:
        for line in self.user.lines(f"{self.route}/events", after=after):
            if line == "event: idle":
                return
            if line.startswith("data:"):
                yield json.loads(line.removeprefix("data:"))
        raise FerryError(t("The service stopped before it had answered. See `ferry status` and its log."))

    def _decide(self, approval: Json) -> None:
        tool = approval["tool"]
        if any(fnmatchcase(tool, pattern) for pattern in self.turn.reject):
            why = "the task says so"
        else:
            why = self.confinement.objection(tool) or ""
        if why:
            self.rejections.append(f"{tool} was rejected, since {why}")
        # The model is given no reason, so that it cannot tell a task from real work.
        self.user.post(f"/api/approvals/{approval['id']}", {"approve": not why})

    def _count(self, report: Json, seconds: float) -> None:
        result = self.result
        result.steps += self.steps
        result.calls += len(report["calls"])
        result.prompt_tokens += report["tokens"]["prompt"]
        result.completion_tokens += report["tokens"]["completion"]
        result.seconds = round(result.seconds + seconds, 2)
        calls = [{key: call[key] for key in ("tool", "arguments", "status")} for call in report["calls"]]
        result.turns.append({"answer": _all_said(report), "calls": calls, "notices": report["notices"]})

    def _model_was_down(self, reason: str) -> bool:
        """A task's error has no code. But an upstream's fault shows in the status, or names its address."""
        scored = models_of(self.runner.admin, self.runner.model)[0]
        silent = not self.steps and "gave an empty reply" not in reason
        return silent or bool(scored["error"]) or ("url" in scored and scored["url"] in reason)


def _all_said(report: Json) -> str:
    """As the user reads it: a model may give a figure, and then go on to save it."""
    return "\n\n".join([*report["remarks"], report["answer"]])


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def out_of_time(*_: object) -> None:
        raise _StopError("unfinished", f"Stopped at the limit of {seconds:g} s that --timeout sets.")

    signal.signal(signal.SIGALRM, out_of_time)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
