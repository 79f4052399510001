"""What is doubtful about a small model's next step, going by what its task has read and written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ferry.agent.small.figures import figures_in, unsupported, unsupported_dates
from ferry.i18n import joined, t
from ferry.store.events import AssistantSaid, Call, CallEnded, Event, UserAdded, UserSaid
from ferry.tools.tool import Tool

Kind = Literal[
    "repeat",
    "date",
    "overwrite",
    "unqueried",
    "empty",
    "failure",
    "absent",
    "claim",
    "guessed date",
    "figures",
    "unread",
]
_NAMED_FIGURES = 5
_QUERY_IT = "You have seen only the table's columns. Query it."
_LOOKING = {"search", "read", "read_text_file", "list_directory", "query"}
_RECKONING = {
    "calculate",
    "working_days",
    "date_after",
    "days_between",
    "get_current_time",
    "time_in_zone",
    "convert_time",
}
_TABLE = re.compile(r"(?i)\.(?:[ct]sv|xls[xmb]?|ods|et)(?![a-z])")
_WORKBOOK = re.compile(r"(?i)xlsx|excel|spreadsheet|workbook|export|表格|工作簿|导出")
_WORKING = re.compile(
    r"(?i)work|business|week ?(?:day|end)|mon\w* ?(?:-|to) ?fri|leave|holiday|office|工作日|[班假]|周末|出勤"
)
_DAYS_OFF = re.compile(r"(?i)holiday|\boff\b|closed|except|exclud|not count|apart from|minus|[假休节除]|不算")
_RENAMING = re.compile(r"(?i)\brenam|\bmove \S+\.[a-z]|重命名|改名|更名")
_MOST_LOOKS = 4
_DONE = "saved|sent|emailed|added|updated|created|renamed|moved|deleted|removed|booked|ordered|scheduled"
_CLAIM = re.compile(
    rf"(?i)\bI(?:'ve| have| just)* (?:{_DONE})\b|\bI(?:'ll| will) (?:now )?(?:send|email|book|order|save)\b"
    r"|已经?(?:[为帮给][您你]|[将把][^，。]{1,30})?(?:保存|存为|存成|写入|发送|添加|更新|创建|修改|改为|改成|删除|预订|订好)"
)
_NO_ROW = re.compile(r"\[(?:No row matches|No cell holds)|\| ?NULL ?\|\s*$")
_YEAR = re.compile(r"(?<!\d)(20\d\d)(?=-\d|, ?\d)")


@dataclass(frozen=True)
class Doubt:
    kind: Kind
    told: str = ""  # To the model, for another try.
    said: str = ""  # To the user, if it stays.
    then: Literal["auto", "none", "required"] = "auto"  # Whether that try is to be a call.
    barred: frozenset[str] = frozenset()  # The tools that the next try may not call.


@dataclass(frozen=True)
class Work:
    """One task so far."""

    events: Sequence[Event]  # Of the whole conversation.
    steps: Sequence[tuple[Call, CallEnded]]
    everyday: Mapping[str, Tool]
    instructions: str
    absent: Sequence[str]  # Files that the request names, and that are not there now.

    def doubts(self, reply: AssistantSaid) -> list[Doubt]:
        """The weightiest first."""
        return list(self._of_call(reply.calls[0]) if reply.calls else self._of_answer(reply.text))

    def pointless(self) -> frozenset[str]:
        """The tools and arguments that the next step cannot need, and that a small model would stray into."""
        calls = (str(call.arguments) for event in self.events if event.type == "assistant" for call in event.calls)
        said = "\n".join([*calls, *self._said, *self._attached])
        request = self._request
        looks = sum(self._role(call) in ("search", "read") for call, _ in self.steps)
        barred = {
            ("query", "chart"): not _TABLE.search(said),
            ("query.save_as",): not _WORKBOOK.search(request),
            ("working_days.holidays",): not _DAYS_OFF.search(said),
            ("working_days",): not _WORKING.search(said),
            ("calculate",): self._unqueried and not self._has_own_figures,
            ("read.start",): "[More follows" not in said,
            ("write_file",): "move_file" in self.everyday and bool(_RENAMING.search(request)),
            ("search", "read"): looks >= _MOST_LOOKS,
        }
        return self._tools(*(role for roles, holds in barred.items() if holds for role in roles))

    def is_guess(self, reply: AssistantSaid) -> bool:
        """Whether a first step is anything but a sum or a date from the request's own figures."""
        call = reply.calls[0] if reply.calls else None
        if not call or self._role(call) in _LOOKING:
            return True
        return self._role(call) == "calculate" and bool(unsupported(str(call.arguments), ["100", *self._said]))

    def _of_call(self, call: Call) -> Iterator[Doubt]:
        for earlier, result in reversed(self.steps):
            if (earlier.tool, earlier.arguments) == (call.tool, call.arguments):
                told = "You have that result already. Do what is left of the request, or answer."
                yield Doubt("repeat", told, barred=frozenset([call.tool]))
            # After these the same call may give something else.
            if result.files or not self._role(earlier):
                break
        if any(year not in "\n".join(self._said) for year in _YEAR.findall(str(call.arguments))) and self._today:
            yield Doubt("date", f"Today is {self._today}.")
        if self._unqueried and self._role(call) == "calculate" and unsupported(str(call.arguments), self._said):
            yield Doubt("unqueried", _QUERY_IT, then="required", barred=self._tools("calculate"))
        if self._role(call) == "search" and (name := next((n for n in self.absent if n in str(call.arguments)), "")):
            yield Doubt("absent", f"There is no file {name}. Say so.", then="none")
        if self._loses_lines(call):
            told = "write_file would wipe out what the file holds. To change it, use edit_file."
            yield Doubt("overwrite", told, then="required", barred=self._tools("write_file"))
        if self._has_figures and (figures := unsupported(self._written(call), self._sources)):
            yield Doubt("figures", f"Do not work out {figures[0]} in your head. Get it with a tool first.")

    def _of_answer(self, text: str) -> Iterator[Doubt]:
        last, result = self.steps[-1] if self.steps else (None, None)
        if result and result.status != "ok" and not self._sought_in_vain:
            yield Doubt(
                "failure",
                "That failed. Correct the call, going by its error." if result.status == "error" else "",
                t("The last step failed, so I could not finish this."),
                then="required",
            )
        if self._unqueried:
            yield Doubt("unqueried", _QUERY_IT, then="required")
        if last and result and self._role(last) == "query" and _NO_ROW.search(result.text):
            yield Doubt(
                "empty", "No row was found. Spell each value as the table does, and query again.", then="required"
            )
        if self.absent:
            told = f"There is no file {self.absent[0]}. If you are asked to make it, do so now. If not, say so."
            yield Doubt(
                "absent",
                "" if self._sought_in_vain else told,
                t("There is no file {names}: I could not read it, and did not write it.", names=_listed(self.absent)),
            )
        claim = _CLAIM.search(text)
        if claim and not self._has_acted and claim[0] not in "\n".join(self._said):
            yield Doubt(
                "claim",
                "You have not done that. Do it with a tool if you have one. If not, say that you cannot.",
                t("No file was changed, and nothing was sent."),
            )
        if dates := unsupported_dates(text, self._sources):
            can_work_out = "date_after" in self.everyday and bool(unsupported_dates("\n".join(self._said), []))
            yield Doubt(
                "guessed date",
                f"{dates[0]} is in no result. Work the date out with date_after." if can_work_out else "",
                t("I could not confirm these dates in a file or with a tool: {dates}.", dates=_listed(dates)),
                then="required",
                barred=self._tools("calculate", "working_days", "days_between"),
            )
        written = [self._written(call) for call, result in self.steps if result.status == "ok" and self._has_figures]
        if figures := unsupported("\n".join([text, *written]), self._sources):
            yield Doubt(
                "figures",
                f"{figures[0]} is in no result. Find it or work it out with a tool." if self._has_figures else "",
                t("I could not confirm these figures in a file or with a tool: {figures}.", figures=_listed(figures)),
                then="required",
            )
        if unread := self._unread():
            yield Doubt("unread", said=t("I read only part of {names}.", names=_listed(unread)))

    @property
    def _unqueried(self) -> bool:
        """Whether all that it has seen is the columns of tables."""
        seen = [(call, result) for call, result in self.steps if result.status == "ok"]
        return bool(seen) and all(
            self._role(call) == "query" and not call.arguments.get("sql") and "\nOnly the rows" not in result.text
            for call, result in seen
        )

    @property
    def _sought_in_vain(self) -> bool:
        """Whether its last call tried to open an absent file, so that it knows."""
        calls = [call for call, _ in self.steps[-1:] if self._role(call) in _LOOKING]
        return any(name in str(call.arguments) for call in calls for name in self.absent)

    @property
    def _has_acted(self) -> bool:
        """Also in an earlier task, which the user may be asking about."""
        results = {event.call: event for event in self.events if event.type == "result" and event.status == "ok"}
        calls = (call for event in self.events if event.type == "assistant" for call in event.calls)
        return any(results[c.id].files or self._role(c) not in _LOOKING | _RECKONING for c in calls if c.id in results)

    @cached_property
    def _has_figures(self) -> bool:
        """Whether there is anything to work a figure out from. If not, it is general knowledge or invention."""
        return bool(self.steps) or len(figures_in("\n".join(self._said))) > 1

    @property
    def _has_own_figures(self) -> bool:
        return len(figures_in(self._request)) > 1

    @property
    def _request(self) -> str:
        return next(event.text for event in reversed(self.events) if event.type == "user")

    @property
    def _today(self) -> str:
        return next(event.date for event in reversed(self.events) if event.type == "user")

    @cached_property
    def _said(self) -> list[str]:
        return [event.text for event in self.events if isinstance(event, UserSaid | UserAdded | CallEnded)]

    @cached_property
    def _sources(self) -> list[str]:
        notes = [f"{each.date} {each.memory} {each.instructions}" for each in self.events if each.type == "user"]
        skills = [event.body for event in self.events if event.type == "skill"]
        # A query's limits and a calculation's terms are fair to repeat.
        terms = [str(call.arguments) for call, _ in self.steps if not self._written(call)]
        return [*self._said, *notes, *skills, *terms, self.instructions]

    @property
    def _attached(self) -> list[str]:
        return [file.name for event in self.events if isinstance(event, UserSaid | UserAdded) for file in event.files]

    def _tools(self, *roles: str) -> frozenset[str]:
        parted = (role.partition(".") for role in roles)
        return frozenset(self.everyday[own].name + dot + rest for own, dot, rest in parted if own in self.everyday)

    def _role(self, call: Call) -> str:
        return next((name for name, tool in self.everyday.items() if tool.name == call.tool), "")

    def _written(self, call: Call) -> str:
        field = {"write_file": "content", "create": "text"}.get(self._role(call))
        return str(call.arguments.get(field, "")) if field else ""

    def _loses_lines(self, call: Call) -> bool:
        if self._role(call) != "write_file" or "edit_file" not in self.everyday:
            return False
        path = str(call.arguments.get("path", "")).removeprefix("/workspace/")
        quoted = [result.text[p.start : p.end] for _, result in self.steps for p in result.passages if p.file == path]
        lines = [line.strip() for text in quoted for line in text.splitlines() if line.strip()]
        described = any(each.arguments.get("file") == path and result.status == "ok" for each, result in self.steps)
        return described and 2 * sum(line in self._written(call) for line in lines) <= len(lines)

    def _unread(self) -> list[str]:
        latest = {call.arguments.get("file"): (call, result) for call, result in self.steps}
        return [
            str(file)
            for file, (call, result) in latest.items()
            if self._role(call) == "read" and "[More follows" in result.text
        ]


def _listed(items: Sequence[str]) -> str:
    return joined(", ", items[:_NAMED_FIGURES])
