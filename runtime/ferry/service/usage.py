"""Who uses which model, tool and skill, and how many tokens each person may have in a day."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date, datetime, time, timedelta, tzinfo

from pydantic import BaseModel, Field

from ferry.gateway.chat import Usage
from ferry.gateway.faults import TokensUsedUpError
from ferry.gateway.metering import Meter
from ferry.i18n import for_admins, sentences, t
from ferry.service.accounts import Accounts
from ferry.service.upkeep import THROWAWAY
from ferry.settings.load import Settings
from ferry.store.events import AssistantSaid, CallEnded, SkillActivated, TaskEnded
from ferry.store.journal import Journal
from ferry.store.usage import FERRY, NO_GROUP, Selection, UsageKey, UsageStore
from ferry.tools.tool import Caller
from ferry.tools.toolbox import Toolbox


class Today(BaseModel):
    day: date = Field(description="In the site's time zone.")
    tokens: int = Field(description="Of prompts and replies together.")
    limit: int | None
    ends: float


def daily_limit(settings: Settings, user: str, groups: Collection[str]) -> tuple[int, str] | None:
    """The limit and its table: the user's own, or else the highest of their groups'."""
    for name, own in settings.users.items():
        if own.tokens_per_day and name.casefold() == user.casefold():
            return own.tokens_per_day, f"users.{name}"
    mine = {group.casefold() for group in groups}
    shared = (
        (each.tokens_per_day, f"groups.{name}")
        for name, each in settings.groups.items()
        if each.tokens_per_day and name.casefold() in mine
    )
    return max(shared, default=None)


class Ledger(Meter):
    def __init__(self, settings: Settings, store: UsageStore, accounts: Accounts, zone: tzinfo | None) -> None:
        """With no `zone`, days are the host's."""
        self.store, self._accounts, self._zone = store, accounts, zone
        # By ("user", "group" or "model", and its name).
        self.since_start: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._day: date | None = None
        self._spent: Counter[str] = Counter()
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        self._settings = settings
        self._has_limits = bool(settings.groups) or any(each.tokens_per_day for each in settings.users.values())

    def now(self) -> datetime:
        return datetime.now().astimezone(self._zone)

    def day_of(self, moment: date) -> date:
        return moment.astimezone(self._zone).date() if isinstance(moment, datetime) else moment

    def spent_today(self) -> Counter[str]:
        """Tokens, by user."""
        if (day := self.now().date()) != self._day:
            stored = self.store.totals("user", Selection(day, day + timedelta(1)))
            self._day = day
            self._spent = Counter({row.name: row.prompt_tokens + row.completion_tokens for row in stored})
        return self._spent

    def today(self, caller: Caller) -> Today:
        limit = daily_limit(self._settings, caller.name, caller.groups)
        tokens = self.spent_today()[caller.name]
        return Today(day=self.now().date(), tokens=tokens, limit=limit and limit[0], ends=self._midnight().timestamp())

    def idle_limits(self) -> list[str]:
        """A warning for each limit that holds for no one, as after a slip in its name."""
        if not self._has_limits:
            return []
        users = self._accounts.users()
        known = {f"users.{user.name}".casefold() for user in users}
        known |= {f"groups.{group}".casefold() for user in users for group in user.groups}
        tables = [f"users.{name}" for name, each in self._settings.users.items() if each.tokens_per_day]
        tables += [f"groups.{name}" for name, each in self._settings.groups.items() if each.tokens_per_day]
        return [
            t("tokens_per_day under [{table}] limits no one so far. Check the name's spelling.", table=table)
            for table in tables
            if table.casefold() not in known
        ]

    def admit(self, user: str) -> None:
        if not self._has_limits or _is_ferry(user):
            return
        limit = daily_limit(self._settings, user, self._groups(user))
        if limit and (spent := self.spent_today()[user]) >= limit[0]:
            ends = self._midnight()
            refusal = t(
                "You have used {spent:,} tokens today, and your limit is {limit:,} a day. You can go on at {ends} "
                "({zone}), or ask an admin for more.",
                spent=spent,
                limit=limit[0],
                ends=f"{ends:%Y-%m-%d %H:%M}",
                zone=str(ends.tzinfo),
            )
            setting = for_admins("The limit is tokens_per_day under [{table}].", table=limit[1])
            raise TokensUsedUpError(sentences(refusal, setting), ends.timestamp() - self.now().timestamp())

    def count(self, user: str, model: str, usage: Usage, *, estimated: bool = False, failed: bool = False) -> None:
        user, groups = (FERRY, []) if _is_ferry(user) else (user, self._groups(user))
        figures = {"requests": 1, "failed": int(failed), "estimated": int(estimated), "cached_tokens": usage.cached}
        figures |= {"prompt_tokens": usage.prompt, "completion_tokens": usage.completion}
        self.spent_today()[user] += usage.prompt + usage.completion
        for key in (("user", user), ("model", model), *(("group", group) for group in groups or [NO_GROUP])):
            self.since_start[key].update(figures)
        self.store.add_request(UsageKey(str(self._day), user, json.dumps(groups, ensure_ascii=False), model), figures)
        self.store.save()

    def count_uses(self, toolbox: Toolbox, journal: Journal, ending: TaskEnded) -> None:
        """Of a task that is over. A call that was denied is no use, nor is one of a tool that the model made up."""
        if ending.status == "waiting" or _is_ferry(journal.user):
            return
        day, tools = self.now().date().isoformat(), toolbox.visible(Caller(journal.user, every_group=True))
        calls = {call.id: call for reply in journal.of_task(AssistantSaid) for call in reply.calls}
        scripts_failed = set()
        for result in journal.of_task(CallEnded):
            call = calls[result.call]
            if result.status != "denied" and ((tool := tools.get(call.tool)) or journal.started(call)):
                self.store.add_use(day, journal.user, "tool", call.tool, failed=result.status != "ok")
                if result.status != "ok" and tool:
                    scripts_failed.add(tool.skill)
        task_failed = ending.status == "failed" and not ending.stopped
        for skill in {each.name for each in journal.of_task(SkillActivated)}:
            self.store.add_use(day, journal.user, "skill", skill, failed=task_failed or skill in scripts_failed)
        self.store.save()

    def forget(self, user: str) -> None:
        """Their figures stay in the totals, and a namesake starts with none."""
        if not _is_ferry(user):
            self.store.rename(user, f"{user} (removed)")
            self._day = None

    def _groups(self, user: str) -> list[str]:
        """Also of someone who was shut out while their request ran."""
        account = self._accounts.store.user(user)
        return sorted(account.groups) if account else []

    def _midnight(self) -> datetime:
        return datetime.combine(self.now().date() + timedelta(1), time(), self._zone).astimezone(self._zone)


def _is_ferry(user: str) -> bool:
    """Its probes and its checks."""
    return not user or user.startswith(THROWAWAY)
