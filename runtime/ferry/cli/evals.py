"""`ferry eval`: a skill's own cases, or a suite of tasks."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from ferry.cli.client import Client
from ferry.cli.output import AsJson, note, print_json, table
from ferry.errors import FerryError, UsageError
from ferry.i18n import t

Only = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Suite: the tasks of this name, language or kind. Repeats.")
]
Allow = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Suite: run and approve these tools, though they reach outside. Repeats."),
]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0.001, max=1e7, help="Suite: the limit of a turn. Default: 1800.")
]
PassMark = Annotated[
    float | None, typer.Option(metavar="PERCENT", min=0, max=100, help="Suite: how many must be right. Default: 100.")
]
Runs = Annotated[
    int | None, typer.Option(min=1, max=100, help="How often to run each case. Default: 3 each way, or 1 in a suite.")
]


def register(app: typer.Typer) -> None:
    app.command("eval")(evaluate)


def evaluate(
    subject: Annotated[str, typer.Argument(metavar="SKILL|SUITE", help="A skill's name, or a suite's folder.")],
    runs: Runs = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Suite: the upstream to score.")] = None,
    only: Only = None,
    allow: Allow = None,
    timeout: Timeout = None,
    pass_mark: PassMark = None,
    list_only: Annotated[bool, typer.Option("--list", help="Suite: check it and list its tasks. Runs none.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a skill's evals/ cases with and without it, or score the site's model on a suite of tasks.

    A suite exits with 4 below the pass mark, and with 1 if a task could not be scored.
    """
    from ferry.cli.suites.suite import SUITE_FILE, load_suite

    # A folder alone does not make a suite: a skill's own may be right here. Unlike Path's, this takes any name.
    named_file = subject == SUITE_FILE or os.path.isfile(f"{subject}/{SUITE_FILE}")  # noqa: PTH113
    if "/" not in subject and not named_file:
        if model or only or allow or list_only or timeout is not None or pass_mark is not None:
            raise UsageError(
                t(
                    "There is no {subject}/{suite_file}, and a skill takes only --runs and --json.",
                    subject=subject,
                    suite_file=SUITE_FILE,
                )
            )
        _evaluate_skill(subject, runs or 3, as_json)
        return
    from ferry.cli.suites.scoring import list_tasks, score

    suite = load_suite(Path(subject)).only(only or [])
    if list_only:
        list_tasks(suite, as_json)
        return
    mark = 100 if pass_mark is None else pass_mark
    raise typer.Exit(
        score(
            suite,
            runs=runs or 1,
            allowed=allow or [],
            timeout=timeout or 1800,
            pass_mark=mark,
            name=model,
            as_json=as_json,
        )
    )


def _evaluate_skill(skill: str, runs: int, as_json: bool) -> None:
    for line in Client().lines("/api/evals", {"skill": skill, "runs": runs}):
        update = json.loads(line)
        if update["type"] == "error":
            raise FerryError(update["message"])
        if update["type"] == "run":
            way, verdict = "with" if update["with_skill"] else "without", "; ".join(update["faults"]) or "passed"
            note(f"[{update['number']}/{update['total']}] {update['case']}, {way} the skill: {verdict}")
        elif update["type"] == "report":
            (print_json if as_json else _print_scores)(update["report"])
            return
    raise FerryError(t("The service stopped before the evaluation ended. See its log."))


def _print_scores(report: dict[str, Any]) -> None:
    sides = report["with_skill"], report["without_skill"]
    rows = [
        ["Passed", *(f"{side['passed']} of {side['runs']}" for side in sides)],
        ["Pass rate", *(f"{side['pass_rate']:.0%}" for side in sides)],
        ["95% interval", *("{:.0%} to {:.0%}".format(*side["interval"]) for side in sides)],
        ["Prompt tokens a run", *(f"{side['prompt_tokens']:,.0f}" for side in sides)],
        ["Reply tokens a run", *(f"{side['completion_tokens']:,.0f}" for side in sides)],
        ["Seconds a run", *(f"{side['seconds']:.1f}" for side in sides)],
    ]
    rows += (
        [f"Case: {case['name']}", *(f"{case[way]} of {report['runs']}" for way in ("with_skill", "without_skill"))]
        for case in report["cases"]
    )
    table([report["skill"], "WITH", "WITHOUT"], rows)
    print("\nFired when it should: {right} of {runs}".format(**report["fired"]))
    print("Stayed quiet when it should: {right} of {runs}".format(**report["quiet"]))
