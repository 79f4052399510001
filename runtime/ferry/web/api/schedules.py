"""Schedules and their runs."""

import asyncio

from fastapi import APIRouter
from pydantic import Field

from ferry.service.schedules.schedules import ListedSchedule, Wish
from ferry.service.wiring import Service
from ferry.store.schedules import Schedule
from ferry.turns import in_thread
from ferry.web.api.conversations import Started
from ferry.web.api.people import Everyones
from ferry.web.auth import Serving, Who
from ferry.web.bodies import Body

router = APIRouter(tags=["Schedules"])


class NewSchedule(Body, frozen=True):
    cron: str = Field(description="Five fields, in the agent's time zone, such as `0 9 * * MON`.")
    text: str
    allow: list[str] = Field([], description="Tools that it may use although they would ask.")
    sites: list[str] = Field([], description="Addresses of the sites where its browser may act.")
    model: str | None = Field(None, description="From /api/models.")

    def wish(self) -> Wish:
        return Wish(self.cron, self.text, self.allow, self.sites, self.model or "")


class Pausing(Body, frozen=True):
    paused: bool = Field(strict=True)


@router.get("/schedules")
async def list_schedules(who: Who, service: Serving, everyones: Everyones = False) -> list[ListedSchedule]:
    await service.scheduler.follow_runs()
    found = await in_thread(who.name, lambda: service.schedules.of(who, everyones=everyones))
    listed = []
    for schedule in found:
        listed.append(_listed(service, schedule))
        await asyncio.sleep(0)  # An admin's list can have thousands.
    return listed


@router.post("/schedules", status_code=201)
async def add_schedule(body: NewSchedule, who: Who, service: Serving) -> ListedSchedule:
    return _listed(service, service.schedules.add(who, body.wish()))


@router.post("/schedule-drafts")
async def draft_schedule(body: NewSchedule, who: Who, service: Serving) -> ListedSchedule:
    """When it would run, and what it could do unattended. Nothing is stored."""
    return _listed(service, service.schedules.draft(who, body.wish()))


@router.patch("/schedules/{schedule}")
async def pause_schedule(schedule: str, body: Pausing, who: Who, service: Serving) -> ListedSchedule:
    return _listed(service, service.schedules.pause(who, schedule, body.paused))


@router.delete("/schedules/{schedule}", status_code=204)
async def remove_schedule(schedule: str, who: Who, service: Serving) -> None:
    """The conversations of its runs stay, and a run that is under way goes on."""
    service.schedules.remove(who, schedule)


@router.post("/schedules/{schedule}/runs", status_code=202)
async def run_schedule(schedule: str, who: Who, service: Serving) -> Started:
    """Runs it now, as its owner, unless its last run is still open."""
    service.schedules.require_enabled()
    conversation = await service.scheduler.run_now(service.schedules.get(who, schedule).id, who.name)
    return Started(conversation=conversation, after=0)


def _listed(service: Service, schedule: Schedule) -> ListedSchedule:
    return service.schedules.listed(schedule, service.accounts.caller(schedule.user, even_shut_out=True))
