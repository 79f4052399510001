"""Starting the runs that are due, and passing on how each one ends."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile

from ferry.errors import ConflictError, FerryError
from ferry.i18n import Reader, language_of_text, t
from ferry.service.accounts import Accounts
from ferry.service.conversations import Conversations
from ferry.service.notify.notifier import Notifier
from ferry.service.schedules.timetable import Timetable, clock_went_back
from ferry.service.tasks import Tasks
from ferry.store.audit import Audit
from ferry.store.conversations import ConversationStore
from ferry.store.events import Event, TaskEnded
from ferry.store.outbox import Notification
from ferry.store.schedules import Run, Schedule, ScheduleStore

log = logging.getLogger(__name__)

# Monday at nine is everyone's time, and people must still get their turn with the model.
RUNS_AT_ONCE, RUNS_OF_ONE_USER = 4, 2
LATE_SECONDS = 600
# Every task's end wakes the scheduler, which on a busy site must not keep it looking.
REST_SECONDS = 0.5
TITLE_CHARACTERS = 50


class Scheduler:
    def __init__(
        self,
        store: ScheduleStore,
        timetable: Timetable,
        conversations: Conversations,
        tasks: Tasks,
        stored: ConversationStore,
        notifier: Notifier,
        audit: Audit,
        accounts: Accounts,
    ) -> None:
        self._store, self._timetable, self._conversations, self._tasks = store, timetable, conversations, tasks
        self._stored, self._notifier, self._audit, self._accounts = stored, notifier, audit, accounts
        self.now: Callable[[], float] = time.time
        self._looking = asyncio.Lock()
        self._held_back = True  # Whether a run that is due may be waiting for another to end.

    async def keep_up(self) -> None:
        minute = None
        while True:
            self._tasks.ended.clear()
            minute, last = self.now() // 60, minute
            try:
                await (self.tick() if minute != last or self._held_back else self.follow_runs())
            except FerryError as error:
                log.error("%s", error)
            except Exception:
                log.exception("The schedules could not be looked at")
            await asyncio.sleep(REST_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(max((minute + 1) * 60 - self.now(), 0), 60)):
                    await self._tasks.ended.wait()

    async def tick(self) -> None:
        await self.follow_runs()
        now = self.now()
        found = await asyncio.to_thread(self._find_due, now)
        self._held_back = False
        open_runs = self._store.open_runs()
        busy = {run.schedule for run in open_runs}
        running = Counter(self._owner(run) for run in open_runs if run.status == "running")
        for due, schedule in found:
            if self._store.get(schedule.id) != schedule:
                self._held_back = True
            elif due is None:
                self._store.save(schedule.marked(now))
            elif self._accounts.is_shut_out(schedule.user):
                # Passed over, so that nothing is made up for when they return.
                self._store.save(schedule.marked(due))
            elif schedule.id in busy:
                continue
            elif running.total() >= RUNS_AT_ONCE or running[schedule.user] >= RUNS_OF_ONE_USER:
                self._held_back = True
            else:
                try:
                    self._start(schedule.marked(due), due, self._lateness(schedule, due, now), schedule.user)
                    running[schedule.user] += 1
                except FerryError as error:
                    log.warning("Schedule %s did not start: %s", schedule.id, error)

    async def run_now(self, schedule: str, by: str) -> str:
        """Returns the run's conversation. The timetable is left as it is."""
        await self.follow_runs()
        if (found := self._store.get(schedule)) is None:
            raise ConflictError(t("This schedule has just been removed."))
        if earlier := next((run for run in self._store.open_runs() if run.schedule == schedule), None):
            state = t("waits for an approval") if earlier.status == "waiting" else t("is still at work")
            raise ConflictError(
                t(
                    "Its last run {state}, in conversation {conversation}. Let that end, or stop it.",
                    state=state,
                    conversation=earlier.conversation,
                )
            )
        return self._start(found, self.now(), "", by)

    async def follow_runs(self) -> None:
        """Bring each open run's status up to date, and queue the word of what has ended or begun to wait."""
        async with self._looking:
            for run in self._store.open_runs():
                try:
                    await self._follow(run)
                except FerryError as error:
                    log.warning("The run in conversation %s: %s", run.conversation, error)

    async def _follow(self, run: Run) -> None:
        if (conversation := self._stored.get(run.conversation)) is None:
            return
        if conversation.status == run.status == "running" and self._tasks.is_running(conversation.id):
            return
        journal = await self._tasks.load(conversation)
        if (schedule := self._store.get(run.schedule)) is None:
            return
        if not journal.history:
            # The service stopped just as the run was made.
            self._tasks.admit()
            self._conversations.run_schedule(schedule, conversation, "")
            return
        # Its owner may have gone on in that conversation since.
        events = [journal.history[0], *takewhile(lambda event: event.type != "user", journal.history[1:])]
        last = events[-1]
        if isinstance(last, TaskEnded) and last.seq != run.told:
            told = run.model_copy(update={"status": last.status, "told": last.seq})
            notification = None if last.stopped else _notification(schedule, run, events, last)
            self._store.update_run(told, notification, self._notifier.channels)
            self._notifier.wake()
            self._held_back = True
        elif not isinstance(last, TaskEnded) and run.status != "running":
            self._store.update_run(run.model_copy(update={"status": "running"}))

    def _find_due(self, now: float) -> list[tuple[float | None, Schedule]]:
        """The longest overdue first. None is for one whose marks must follow the clock back."""
        found: list[tuple[float | None, Schedule]] = []
        for schedule in self._store.everyones():
            if clock_went_back(schedule.marks, now):
                found.append((None, schedule))
            elif not schedule.paused and (due := self._timetable.due(schedule.cron, schedule.marks, now)):
                found.append((due, schedule))
        return sorted(found, key=lambda each: (each[0] or 0, each[1].marks[-1]))

    def _owner(self, run: Run) -> str:
        schedule = self._store.get(run.schedule)
        return schedule.user if schedule else ""

    def _lateness(self, schedule: Schedule, due: float, now: float) -> str:
        first = self._timetable.upcoming(schedule.cron, self._timetable.dealt_with(schedule.marks, now), 1)[0]
        if first < due:
            return t("This one run stands for all that were due from {local} on.", local=self._timetable.local(first))
        return t("This run was due at {local}.", local=self._timetable.local(due)) if now - due > LATE_SECONDS else ""

    def _start(self, schedule: Schedule, due: float, notice: str, by: str) -> str:
        self._tasks.admit()
        self._accounts.caller(schedule.user)  # Refuses an owner who is shut out, before a run is made.
        title = f"{self._timetable.local(due)[5:]} {' '.join(schedule.text[:500].split())[:TITLE_CHARACTERS]}"
        conversation = self._store.add_run(schedule, due, title)
        detail = {"schedule": schedule.id, "owner": schedule.user}
        self._audit.record(by, "schedule.run", "ok", conversation=conversation.id, detail=detail)
        self._conversations.run_schedule(schedule, conversation, notice)
        return conversation.id


def _notification(schedule: Schedule, run: Run, events: Sequence[Event], end: TaskEnded) -> Notification:
    decided = {event.approval for event in events if event.type == "decision"}
    waiting = [event for event in events if event.type == "approval" and event.id not in decided]
    results = [event for event in events if event.type == "result"]
    reader = Reader(language_of_text(schedule.text))
    return Notification(
        schedule=schedule.id,
        conversation=run.conversation,
        user=schedule.user,
        request=schedule.text,
        status=end.status,
        time=end.at,
        answer="\n\n".join(
            event.text for event in events if event.type == "assistant" and event.text and not event.calls
        ),
        error=reader.text(end.error),
        notices=tuple(reader.text(event.text) for event in events if event.type == "notice"),
        # Not the arguments, which may hold what is to be typed into a page.
        waiting_for=tuple(asked.effect.text if asked.effect else asked.call.tool for asked in waiting),
        files={path: result.versions.get(path, "") for result in results for path in result.files},
    )
