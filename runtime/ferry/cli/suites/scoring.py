"""A whole suite, from the first task to the exit status."""

import os
import signal
from collections.abc import Sequence

from ferry.cli.client import Client
from ferry.cli.output import note, print_json, table
from ferry.cli.suites.confinement import settings_in_force
from ferry.cli.suites.running import Result, Runner, models_of
from ferry.cli.suites.scratch_user import STOPPING, remove_leftovers
from ferry.cli.suites.suite import Suite
from ferry.cli.suites.summary import print_summary, summarise
from ferry.errors import FerryError, UsageError
from ferry.i18n import t

BELOW_PASS_MARK = 4
_UNSCORED_IN_A_ROW = 3


def list_tasks(suite: Suite, as_json: bool) -> None:
    tasks = [
        {"task": name, "language": task.language, "kind": task.kind, "turns": len(task.turns)}
        for name, task in suite.tasks.items()
    ]
    if as_json:
        print_json(tasks)
    else:
        table(["TASK", "LANGUAGE", "KIND", "TURNS"], (list(task.values()) for task in tasks))


def score(
    suite: Suite,
    *,
    runs: int,
    allowed: Sequence[str],
    timeout: float,
    pass_mark: float,
    name: str | None,
    as_json: bool,
) -> int:
    """Print the summary, also of a run that is cut short, and return the exit status."""
    if os.environ.get("FERRY_KEY", "").strip():
        raise UsageError(
            t("A suite runs as users of its own, and a key cannot act as them. Use sudo, without FERRY_KEY.")
        )
    admin = Client()
    remove_leftovers(admin)
    model = models_of(admin, name)[0]["model"]
    runner = Runner(admin, suite, settings_in_force(admin), allowed, timeout, name)
    for number in STOPPING:
        # Under nohup a hang-up is ignored, and stays so.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)

    plan = list(suite.tasks) * runs
    results: list[Result] = []
    try:
        for task in plan:
            if [each.verdict for each in results[-_UNSCORED_IN_A_ROW:]] == ["unscored"] * _UNSCORED_IN_A_ROW:
                raise FerryError(
                    t(
                        "{model} did not answer {unscored_in_a_row} tasks in a row. See `ferry status`.",
                        model=model,
                        unscored_in_a_row=_UNSCORED_IN_A_ROW,
                    )
                )
            results.append(result := runner.run(task))
            why = f": {'; '.join(result.faults)}" if result.faults else ""
            note(f"[{len(results)}/{len(plan)}] {task}: {result.verdict}{why}")
    finally:
        if results:
            summary = summarise(str(suite.folder), model, results, plan[len(results) :])
            (print_json if as_json else print_summary)(summary)
    verdicts = [result.verdict for result in results]
    if "unscored" in verdicts:
        return 1
    return 0 if verdicts.count("right") * 100 >= pass_mark * len(verdicts) else BELOW_PASS_MARK
