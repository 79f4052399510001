"""Making, listing and removing schedules. An admin may see, pause and remove anyone's."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field, computed_field

from ferry.errors import ConflictError, ForbiddenError, LimitError, NotFoundError, UsageError
from ferry.gateway.choice import ModelChoice
from ferry.gateway.gateway import Gateway
from ferry.i18n import for_admins, sentences, t
from ferry.service.schedules.timetable import Timetable
from ferry.settings.gateway import DEFAULT_MODEL
from ferry.settings.load import Settings
from ferry.store.audit import Audit
from ferry.store.events import StandingApproval
from ferry.store.schedules import Run, Schedule, ScheduleStore
from ferry.store.site_passwords import require_origin
from ferry.tools.gate import no_such_tool
from ferry.tools.policy import cover_for
from ferry.tools.tool import Caller
from ferry.tools.toolbox import Toolbox

MOST_SCHEDULES = 50
LONGEST_REQUEST = 20_000
MOST_APPROVALS = 50
RUNS_LISTED = 10


@dataclass(frozen=True)
class Wish:
    cron: str
    text: str
    allow: Sequence[str] = ()
    sites: Sequence[str] = ()
    model: str = ""
    outside: bool = False


class Unattended(BaseModel):
    """What a run may do with no one asked. All else waits."""

    tools: list[str] = Field(description="Approved for this schedule.")
    sites: list[str] = Field(description="Where the browser may act.")
    allowed: list[str] = Field(description="The tools that never ask its owner.")
    guarded: list[str] = Field(description="Those that run until it has read outside content.")

    @computed_field(description="All this in words.")  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        given = [*self.tools, *(f"the browser on {site}" for site in self.sites)]
        parts = [f"use {', '.join(given)}"] if given else []
        parts.append(f"use the {len(self.allowed)} tools that never ask you")
        if self.guarded:
            parts.append(f"use the {len(self.guarded)} guarded ones until it has read a file or a page")
        return f"Unattended, it may {', and '.join(parts)}. Anything else waits for your approval."


class ListedSchedule(BaseModel):
    id: str
    user: str
    cron: str
    when: str = Field(description="The timetable in words.")
    timezone: str
    text: str
    model: str | None
    paused: bool
    next: list[float] = Field(description="Its next three times.")
    unattended: Unattended
    runs: list[Run] = Field(description="The latest, newest first.")


class Schedules:
    def __init__(
        self,
        settings: Settings,
        store: ScheduleStore,
        timetable: Timetable,
        toolbox: Toolbox,
        gateway: Gateway,
        audit: Audit,
    ) -> None:
        self.enabled, self.timetable = settings.agent.schedules, timetable
        self._store, self._toolbox, self._gateway, self._audit = store, toolbox, gateway, audit

    def require_enabled(self) -> None:
        if not self.enabled:
            raise ForbiddenError(
                sentences(t("Schedules are switched off on this site."), for_admins("See [agent] schedules."))
            )

    def draft(self, caller: Caller, wish: Wish) -> Schedule:
        """What `add` would store. Raises: FerryError with why it would not."""
        self.require_enabled()
        if caller.every_group:
            raise ForbiddenError(t("A check has no schedules."))
        now, text = time.time(), wish.text.strip()
        cron = self.timetable.valid(wish.cron, now)
        if not text:
            raise UsageError(t("Say what the schedule is to do."))
        if len(text) > LONGEST_REQUEST:
            raise LimitError(
                t(
                    "A schedule's request has at most {longest_request:,} characters. Name a file instead.",
                    longest_request=LONGEST_REQUEST,
                )
            )
        model = "" if wish.model == DEFAULT_MODEL else wish.model
        self._gateway.require_known(ModelChoice(model or DEFAULT_MODEL, caller.belongs))
        own = self._store.of_user(caller.name)
        if same := next((each for each in own if (each.cron, each.text) == (cron, text)), None):
            raise ConflictError(
                t("The schedule {id} does that at that time already. To change it, remove it first.", id=same.id)
            )
        if len(own) >= MOST_SCHEDULES:
            raise LimitError(
                t("A user has at most {most_schedules} schedules. Remove one first.", most_schedules=MOST_SCHEDULES)
            )
        return Schedule(
            id=secrets.token_hex(4),
            user=caller.name,
            cron=cron,
            text=text,
            model=model,
            standing=self._standing(caller, wish),
            outside=wish.outside,
            created=now,
            marks=(now,),
        )

    def add(self, caller: Caller, wish: Wish) -> Schedule:
        schedule = self.draft(caller, wish)
        self._store.add(schedule)
        approved = [each.site or each.tool for each in schedule.standing]
        self._record(caller, "schedule.add", schedule, cron=schedule.cron, approved=approved)
        return schedule

    def of(self, caller: Caller, *, everyones: bool = False) -> list[Schedule]:
        return self._store.everyones() if everyones and caller.admin else self._store.of_user(caller.name)

    def get(self, caller: Caller, schedule: str) -> Schedule:
        found = self._store.get(schedule)
        if found is None or not (found.user == caller.name or caller.admin):
            missing = t("There is no schedule {schedule!r} of yours.", schedule=schedule[:40])
            raise NotFoundError(sentences(missing, for_admins("`ferry schedule list` has the ids.")))
        return found

    def pause(self, caller: Caller, schedule: str, paused: bool) -> Schedule:
        found = self.get(caller, schedule)
        if found.paused != paused:
            # What fell due during the pause is not made up for.
            found = found.model_copy(update={"paused": paused}).marked(time.time())
            self._store.save(found)
            self._record(caller, "schedule.pause" if paused else "schedule.resume", found)
        return found

    def remove(self, caller: Caller, schedule: str) -> None:
        found = self.get(caller, schedule)
        self._store.remove(found.id)
        self._record(caller, "schedule.remove", found)

    def listed(self, schedule: Schedule, owner: Caller) -> ListedSchedule:
        now = time.time()
        after = max(now, self.timetable.dealt_with(schedule.marks, now))
        return ListedSchedule(
            id=schedule.id,
            user=schedule.user,
            cron=schedule.cron,
            when=self.timetable.in_words(schedule.cron),
            timezone=str(self.timetable.zone),
            text=schedule.text,
            model=schedule.model or None,
            paused=schedule.paused,
            next=self.timetable.upcoming(schedule.cron, after, 3) if self.enabled and not schedule.paused else [],
            unattended=self._unattended(schedule, owner),
            runs=self._store.latest_runs(schedule.id, RUNS_LISTED),
        )

    def _unattended(self, schedule: Schedule, owner: Caller) -> Unattended:
        tools = self._toolbox.visible(owner)
        permissions = {name: self._toolbox.ruling(tool, owner).permission for name, tool in tools.items()}
        asking = [name for name, permission in permissions.items() if permission in ("ask", "guard")]
        approved = [name for name in asking if cover_for(tools[name]) in schedule.standing]
        return Unattended(
            tools=approved,
            sites=[each.site for each in schedule.standing if each.site],
            allowed=[name for name, permission in permissions.items() if permission == "allow"],
            guarded=[n for n in asking if permissions[n] == "guard" and n not in approved and not schedule.outside],
        )

    def _standing(self, caller: Caller, wish: Wish) -> tuple[StandingApproval, ...]:
        if len(wish.allow) + len(wish.sites) > MOST_APPROVALS:
            raise LimitError(
                t("A schedule can be given at most {most_approvals} tools and sites.", most_approvals=MOST_APPROVALS)
            )
        tools = self._toolbox.visible(caller)
        covers = [StandingApproval(site=require_origin(address)) for address in wish.sites]
        for name in wish.allow:
            if name not in tools:
                raise UsageError(no_such_tool(name, tools))
            ruling = self._toolbox.ruling(tools[name], caller)
            if ruling.permission == "deny":
                raise ForbiddenError(
                    t("{name} is denied by the settings ({setting}).", name=name, setting=ruling.setting)
                )
            if cover := cover_for(tools[name]):
                covers.append(cover)
            elif tools[name].changed:
                raise ConflictError(
                    t("{name} has changed since its server was checked, and asks until that is accepted.", name=name)
                )
            elif ruling.permission != "allow" and not wish.sites:
                raise UsageError(t("The browser is approved by site, not by tool. Name the site's address instead."))
        return tuple(dict.fromkeys(covers))

    def _record(self, caller: Caller, action: str, schedule: Schedule, **detail: object) -> None:
        self._audit.record(
            caller.name, action, "ok", detail={"schedule": schedule.id, "owner": schedule.user, **detail}
        )
