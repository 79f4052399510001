"""Whether a task that no process runs can go on."""

import time

from ferry.i18n import t
from ferry.store.events import AssistantSaid, TaskEnded
from ferry.store.journal import Journal
from ferry.store.tasks import TaskRow

RESUMED = t("The service was restarted, and the task goes on.")
# With no step between them. The task itself may be what brings the service down.
MOST_RESTARTS = 3


def is_unfinished(journal: Journal) -> bool:
    return bool(journal.events) and not isinstance(journal.events[-1], TaskEnded)


def only_waits(journal: Journal) -> bool:
    return bool(journal.undecided()) and not _was_cut_off(journal)


def fruitless_restarts(journal: Journal, row: TaskRow) -> int:
    return row.restarts if len(journal.of_task(AssistantSaid)) == row.resumed_at else 0


def may_resume(journal: Journal, row: TaskRow, patience: float) -> bool:
    """`patience` is for how many seconds a request is taken to be still wanted."""
    return (
        row.resumable
        and is_unfinished(journal)
        and not _was_cut_off(journal)
        and fruitless_restarts(journal, row) < MOST_RESTARTS
        and time.time() - journal.events[-1].at < patience
    )


def _was_cut_off(journal: Journal) -> bool:
    return any(map(journal.started, journal.open_calls()))
