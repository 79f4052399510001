import asyncio
import time
from contextlib import closing

import pytest

from ferry.errors import ConflictError, ForbiddenError, NotFoundError
from ferry.service.schedules.schedules import Wish
from ferry.service.wiring import open_service
from ferry.store.database import Database
from ferry.store.schedules import ScheduleStore
from tests.talking import ADMIN, ask, decide, offered, ran, text_of, with_counting_funcs

HOUR, DAY = 3600, 86_400


@pytest.fixture(autouse=True)
def _funcs(site):
    with_counting_funcs(site, settings='[agent]\ntimezone = "Asia/Shanghai"')


async def runs_at(service, schedule, moment):
    """Set the scheduler's clock, and let whatever is due run until it ends or waits."""
    service.scheduler.now = lambda: moment
    await service.scheduler.tick()
    for run in service.schedules.listed(schedule, ADMIN).runs:
        await service.tasks.wait(run.conversation)
    await service.scheduler.follow_runs()
    return service.schedules.listed(schedule, ADMIN).runs


def first_time(service, schedule):
    return service.schedules.listed(schedule, ADMIN).next[0]


async def test_making_one_always_asks_and_it_then_does_what_was_shown_and_no_more(site, model):
    site.settings(site._settings + '\n[users.admin]\nallow = ["add_*"]')
    wish = {"cron": "0 9 * * MON", "text": "Pay the invoices", "allow": ["risky"]}
    model.call("add_schedule", **wish | {"cron": "Mondays"}).call("add_schedule", **wish)
    model.call("add_schedule", **wish | {"text": "Another"}).say("Made.")
    async with open_service(site.layout) as service:
        report = await ask(service, "Every Monday at nine, pay", files={"memo.txt": b"outside"})
        assert "is no timetable" in report.calls[0].result
        [approval] = report.approvals
        assert "At 09:00 on Monday (Asia/Shanghai)" in approval.effect.text
        assert approval.effect.values["unattended"]["tools"] == ["risky"]
        assert approval.effect.values["unattended"]["guarded"] == []
        service.conversations.decide(ADMIN, approval.id, True, for_task=True)
        report = await service.conversations.outcome(ADMIN, report.conversation)
        await decide(service, report.approvals[0], False)
        [schedule] = service.schedules.of(ADMIN)

        model.calls(("harmless", {}), ("risky", {}), ("forbidden", {})).call("guarded")
        [run] = await runs_at(service, schedule, first_time(service, schedule))
        assert (run.status, ran(site)) == ("waiting", ["harmless", "risky"])
        assert "This is a scheduled run" in text_of(model.requests[-1])
        assert service.audit.entries(tool="risky")[0].detail["covered_by"] == f"schedule {schedule.id}"


async def test_it_runs_once_as_its_owner_across_restarts_and_says_what_it_missed(site, model):
    model.always(lambda request: "Done.")
    async with open_service(site.layout) as service:
        service.accounts.add("admin", "ann")
        schedule = service.schedules.add(service.accounts.caller("ann"), Wish("0 9 * * *", "Report"))
        due = first_time(service, schedule)
        assert await runs_at(service, schedule, due - 1) == []
        [run] = await runs_at(service, schedule, due)
        assert service.store.get(run.conversation).user == "ann"
    async with open_service(site.layout) as service:
        assert len(await runs_at(service, schedule, due + 30)) == 1
        latest, _ = await runs_at(service, schedule, due + 5 * DAY + HOUR)
        assert "stands for all that were due" in service.conversations.report(ADMIN, latest.conversation).notices[0]
        with service.accounts.removing("admin", "ann"):
            await service.forget("ann")
        assert service.schedules.of(ADMIN, everyones=True) == []
    assert len(model.requests) == 2


async def test_it_never_overlaps_itself_and_a_pause_is_not_made_up_for(site, model):
    model.call("risky").always(lambda request: "Done.")
    async with open_service(site.layout) as service:
        schedule = service.schedules.add(ADMIN, Wish("0 * * * *", "Pay"))
        due = first_time(service, schedule)
        await runs_at(service, schedule, due)
        assert [run.status for run in await runs_at(service, schedule, due + HOUR)] == ["waiting"]
        with pytest.raises(ConflictError, match="waits for an approval"):
            await service.scheduler.run_now(schedule.id, "admin")
        await decide(service, (await service.conversations.approvals(ADMIN))[0])
        assert [run.status for run in await runs_at(service, schedule, due + HOUR)] == ["done", "done"]
        service.schedules.pause(ADMIN, schedule.id, True)
        assert len(await runs_at(service, schedule, due + 2 * HOUR)) == 2


async def test_a_run_that_a_crash_left_unstarted_or_unfinished_goes_on(site, model):
    hold = model.hold("Half")
    async with open_service(site.layout) as service:
        cut, unstarted = (service.schedules.add(ADMIN, Wish("0 0 1 1 *", text)) for text in ("Cut", "Unstarted"))
        await service.scheduler.run_now(cut.id, "admin")
        await asyncio.to_thread(hold.reached.wait)
    with closing(Database(site.layout.database)) as database:
        ScheduleStore(database).add_run(unstarted, time.time(), "Unstarted")
    model.always(lambda request: "Done.")
    async with open_service(site.layout) as service:
        for schedule in (cut, unstarted):
            assert [run.status for run in await runs_at(service, schedule, time.time())] == ["done"]


async def test_many_that_are_due_together_take_turns(site, model):
    holds = [model.hold("Done") for _ in range(3)]
    async with open_service(site.layout) as service:
        made = [service.schedules.add(ADMIN, Wish("0 9 * * *", f"Report {number}")) for number in range(3)]
        due = first_time(service, made[0])
        service.scheduler.now = lambda: due
        await service.scheduler.tick()
        assert len(service.tasks) == 2
        holds[0].release()
        assert await asyncio.to_thread(holds[2].reached.wait, 60)


async def test_what_cannot_be_scheduled_is_refused(site, model):
    async with open_service(site.layout) as service:
        with pytest.raises(ForbiddenError, match="denied by the settings"):
            service.schedules.add(ADMIN, Wish("@daily", "Wipe", allow=["forbidden"]))
        schedule = service.schedules.add(ADMIN, Wish("@daily", "Report"))
        with pytest.raises(ConflictError, match=schedule.id):
            service.schedules.add(ADMIN, Wish("0 0 * * *", " Report "))
        service.accounts.add("admin", "bob")
        with pytest.raises(NotFoundError):
            service.schedules.remove(service.accounts.caller("bob"), schedule.id)
    site.settings("[agent]\nschedules = false\nmemory = false")
    model.say("Hello.")
    async with open_service(site.layout) as service:
        await ask(service, "Hello")
        assert service.schedules.listed(schedule, ADMIN).next == []
    assert not {"add_schedule", "remember"} & set(offered(model.requests[0]))


async def test_a_run_that_is_answered_again_keeps_its_caution_and_its_own_outcome(site, model):
    model.call("risky").call("guarded")
    async with open_service(site.layout) as service:
        schedule = service.schedules.add(ADMIN, Wish("0 9 * * *", "Pay the invoices", (), (), "", outside=True))
        [run] = await runs_at(service, schedule, first_time(service, schedule))
        service.conversations.ask(ADMIN, run.conversation, "Pay the invoices", replaces=1)
        report = await service.conversations.outcome(ADMIN, run.conversation)
        assert ([each.tool for each in report.approvals], ran(site)) == (["guarded"], [])
        await service.scheduler.follow_runs()
        assert service.schedules.listed(schedule, ADMIN).runs[0].status == "failed"

        called = await service.conversations.call(ADMIN, "harmless", {})
        with pytest.raises(ConflictError, match="A program made this call"):
            service.conversations.ask(ADMIN, called.conversation, "ferry call harmless", replaces=1)
