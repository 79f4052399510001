"""The tools through which a user's "every Monday at nine" becomes a schedule."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any

from ferry.i18n import t
from ferry.service.schedules.schedules import ListedSchedule, Schedules, Wish
from ferry.settings.notify import NotifySettings
from ferry.settings.tools import Grants
from ferry.store.events import Effect
from ferry.tools.tool import CallContext, Outcome, Tool

_TEXT = {"type": "string"}
_NEW = {
    "cron": _TEXT | {"description": "Five fields, such as 0 9 * * MON"},
    "text": _TEXT
    | {"description": "The whole request for one run, in the user's language. It has their memory, but not this talk"},
    "allow": {
        "type": "array",
        "items": _TEXT,
        "description": "Tools that it needs to change files, run commands or send things. No browser tools",
    },
    "sites": {"type": "array", "items": _TEXT, "description": "Addresses of the sites where it may use the browser"},
}


def schedule_tools(schedules: Schedules, notify: NotifySettings) -> Iterator[Tool]:
    ways = ["shown under Schedules in the console"]
    ways += ["mailed to the user with its files"] if notify.mail else []
    ways += ["posted to the site's webhook"] if notify.webhook else []
    delivery = f"Each run's answer is {' and '.join(ways)}{'' if notify.mail else ', and not mailed'}."

    def own(arguments: dict[str, Any], context: CallContext) -> ListedSchedule:
        # An admin's agent is no admin.
        owner = replace(context.caller, admin=False)
        return schedules.listed(schedules.get(owner, arguments["id"]), owner)

    def times(listed: ListedSchedule) -> str:
        return ", ".join(map(schedules.timetable.local, listed.next)) or "none"

    def adding(arguments: dict[str, Any], context: CallContext) -> Effect:
        draft = schedules.listed(schedules.draft(context.caller, _wish(arguments, context)), context.caller)
        text = f"Make a schedule. {draft.when} ({draft.timezone}); next: {times(draft)}. {draft.unattended.text}"
        return Effect(kind="schedule", values=draft.model_dump(exclude={"id", "runs"}), text=text)

    async def add(arguments: dict[str, Any], context: CallContext) -> Outcome:
        made = schedules.listed(schedules.add(context.caller, _wish(arguments, context)), context.caller)
        return Outcome(
            f"The schedule {made.id} is made: {made.when} ({made.timezone}). Its next runs: {times(made)}. "
            f"It has not run yet. {made.unattended.text} {delivery}"
        )

    async def list_all(_: dict[str, Any], context: CallContext) -> Outcome:
        lines = []
        for each in (schedules.listed(schedule, context.caller) for schedule in schedules.of(context.caller)):
            state = "paused" if each.paused else f"next: {times(each)}"
            latest = f"; latest run: {each.runs[0].status}" if each.runs else ""
            given = f"allow={each.unattended.tools} sites={each.unattended.sites}"
            lines.append(f"{each.id}: {each.cron} ({each.timezone}; {state}{latest}) {given}\n{each.text}")
        return Outcome("\n\n".join(lines) or t("This user has no schedule."))

    def removing(arguments: dict[str, Any], context: CallContext) -> Effect:
        text = own(arguments, context).text[:300]
        return Effect(kind="remove_schedule", values={"text": text}, text=f"Remove the schedule “{text}”.")

    async def remove(arguments: dict[str, Any], context: CallContext) -> Outcome:
        schedules.remove(context.caller, own(arguments, context).id)
        return Outcome(t("The schedule is removed. The conversations of its runs stay."))

    if schedules.enabled:
        about = f"Have a request carried out regularly, at set times ({schedules.timetable.zone}). The user confirms."
        yield replace(_tool("add_schedule", f"{about} {delivery}", _NEW, add), always_asks=True, effect=adding)
        listing = _tool("list_schedules", "List the user's schedules.", {}, list_all)
        # A schedule's text may have been written after outside content, but its user has approved that very text.
        yield replace(listing, default_permission="allow", grants=Grants(trusted=True, repeatable=("*",)))
        yield replace(_tool("remove_schedule", "Remove a schedule.", {"id": _TEXT}, remove), effect=removing)


def _wish(arguments: dict[str, Any], context: CallContext) -> Wish:
    allow, sites = arguments.get("allow", ()), arguments.get("sites", ())
    return Wish(arguments["cron"], arguments["text"], allow, sites, context.model, context.outside)


def _tool(
    name: str,
    description: str,
    fields: dict[str, Any],
    run: Callable[[dict[str, Any], CallContext], Awaitable[Outcome]],
) -> Tool:
    required = [field for field, schema in fields.items() if schema["type"] == "string"]
    return Tool(
        name=name,
        description=description,
        parameters={"type": "object", "properties": fields, "required": required},
        source="agent",
        local_name=name,
        grants=Grants(trusted=True),
        run=run,
    )
