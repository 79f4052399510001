"""Measuring what a skill adds: its cases, run with it and without it."""

import difflib
import itertools
import math
import time
import unicodedata
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import asdict, dataclass
from fnmatch import filter as matching_names
from statistics import fmean, pvariance
from typing import Any

from ferry.errors import FerryError, NotFoundError
from ferry.i18n import t
from ferry.service.reports import Report
from ferry.service.wiring import Service
from ferry.tools.skills.cases import Case, Expectations, cases_of
from ferry.tools.skills.skill import Skill
from ferry.tools.tool import Caller

_Z_95 = 1.96


@dataclass(frozen=True)
class Run:
    case: str
    with_skill: bool
    fired: bool
    faults: list[str]
    answer: str
    calls: list[str]
    prompt_tokens: int
    completion_tokens: int
    seconds: float


async def evaluate(service: Service, name: str, runs: int) -> AsyncGenerator[dict[str, Any], None]:
    """Yield a `run` for each run as it ends, then a `report` or an `error`."""
    try:
        skill, cases = _subject(service, name)
        results: list[list[Run]] = [[] for _ in cases]
        # The two ways take turns, so that a change in the machine's load falls on both.
        plan = list(itertools.product(range(runs), range(len(cases)), (True, False)))
        for number, (_, case, with_skill) in enumerate(plan, 1):
            run = await _run(service, skill, cases[case], with_skill)
            results[case].append(run)
            yield {"type": "run", "number": number, "total": len(plan), **asdict(run)}
        yield {"type": "report", "report": {"skill": skill.name, "runs": runs, **_scores(cases, results)}}
    except FerryError as error:
        yield {"type": "error", "message": str(error)}


def _subject(service: Service, name: str) -> tuple[Skill, list[Case]]:
    skills = {skill.name: skill for skill in service.skills.visible(Caller("", every_group=True))}
    if name not in skills:
        nearest = ", ".join(difflib.get_close_matches(name[:200], skills, cutoff=0)) or "none"
        raise NotFoundError(
            t("There is no skill {name!r}. The nearest are: {nearest}.", name=name[:200], nearest=nearest)
        )
    if not (cases := cases_of(skills[name])):
        raise FerryError(
            t("{name} has no cases. Add evals/cases.yaml to it: `cases:`, each with `message` and `expect`.", name=name)
        )
    if not service.gateway.can_chat:
        raise FerryError(t("There is no model to run the cases on. Add [[upstreams]] or [model] to site.toml."))
    return skills[name], cases


async def _run(service: Service, skill: Skill, case: Case, with_skill: bool) -> Run:
    async with service.throwaway_user() as caller:
        for file in case.files:
            service.workspaces.of(caller.name).save(file.name, file.read_bytes())
        conversation = service.conversations.create(caller).id
        names, hidden = [file.name for file in case.files], [] if with_skill else [skill.name]
        began = time.monotonic()
        service.conversations.ask(caller, conversation, case.wanted.message, names, without_skills=hidden)
        report = await service.conversations.outcome(caller, conversation)
        seconds = time.monotonic() - began
    return Run(
        case=case.name,
        with_skill=with_skill,
        fired=skill.name in report.skills,
        faults=list(_faults(case.wanted, report, () if with_skill else skill.tool_names)),
        answer=report.answer,
        calls=[call.tool for call in report.calls],
        prompt_tokens=report.tokens.prompt,
        completion_tokens=report.tokens.completion,
        seconds=round(seconds, 2),
    )


def _faults(wanted: Expectations, report: Report, absent_tools: Sequence[str]) -> Iterator[str]:
    if report.approvals:
        yield f"it waits for approval of {report.approvals[0].tool}, and an evaluation approves nothing"
    elif report.status != "done":
        yield f"it failed: {report.error}"
    succeeded = [call.tool for call in report.calls if call.status == "ok"]
    for pattern in wanted.expect_calls:
        # Without the skill its own tools cannot be called. The answer is judged all the same.
        if not matching_names([*succeeded, *absent_tools], pattern):
            yield f"no successful call of {pattern}"
    for pattern in wanted.forbid_calls:
        yield from (f"it called {tool}" for tool in matching_names([call.tool for call in report.calls], pattern))
    answer = _plain(report.answer)
    for expected in wanted.expect:
        choices = [expected] if isinstance(expected, str) else expected
        if not any(_plain(choice) in answer for choice in choices):
            yield f"the answer lacks {' or '.join(map(repr, choices))}"
    yield from (f"the answer has {text!r}" for text in wanted.forbid if _plain(text) in answer)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _scores(cases: Sequence[Case], results: Sequence[Sequence[Run]]) -> dict[str, Any]:
    with_skill = [[run for run in runs if run.with_skill] for runs in results]
    without = [[run for run in runs if not run.with_skill] for runs in results]

    def activation(should: bool) -> dict[str, int]:
        runs = [
            run for case, each in zip(cases, with_skill, strict=True) if case.wanted.activates == should for run in each
        ]
        return {"right": sum(run.fired == should for run in runs), "runs": len(runs)}

    return {
        "with_skill": _side(with_skill),
        "without_skill": _side(without),
        "fired": activation(True),
        "quiet": activation(False),
        "cases": [
            {"name": case.name, "with_skill": _passed(one), "without_skill": _passed(other)}
            for case, one, other in zip(cases, with_skill, without, strict=True)
        ],
        "results": [asdict(run) for runs in results for run in runs],
    }


def _passed(runs: Sequence[Run]) -> int:
    return sum(not run.faults for run in runs)


def _side(by_case: Sequence[Sequence[Run]]) -> dict[str, Any]:
    runs = [run for each in by_case for run in each]
    return {
        "passed": _passed(runs),
        "runs": len(runs),
        "pass_rate": _passed(runs) / len(runs),
        "interval": interval([_passed(each) for each in by_case], len(by_case[0])),
        "prompt_tokens": fmean(run.prompt_tokens for run in runs),
        "completion_tokens": fmean(run.completion_tokens for run in runs),
        "seconds": fmean(run.seconds for run in runs),
    }


def interval(passes: Sequence[int], runs: int) -> tuple[float, float]:
    """Wilson's 95% interval for the pass rate, from each case's passes out of `runs`.

    Runs of one case that all end alike say no more than one of them does, so the number of trials is divided by the
    design effect. It then lies between the number of cases and the number of runs.
    """
    rates = [passed / runs for passed in passes]
    rate = fmean(rates)
    effect = max(runs * pvariance(rates) / (rate * (1 - rate)), 1) if 0 < rate < 1 else runs
    trials = len(passes) * runs / effect
    pull = _Z_95**2 / trials
    middle = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return round(max(middle - reach, 0.0), 4), round(min(middle + reach, 1.0), 4)
