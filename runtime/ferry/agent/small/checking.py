"""What is doubtful about a small model's next step, going by what its task has read and written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ferry.agent.small import cues
from ferry.agent.small.conditions import Condition, conditions_of, where_of, without
from ferry.agent.small.figures import holds_a_date, unsupported, unsupported_dates
from ferry.agent.small.work import LOOKING, MORE_FOLLOWS, NOT_TEXT, Work
from ferry.i18n import joined, language_of_text, t
from ferry.store.events import AssistantSaid, Call

_MOST_LISTED = 5
_QUERY_IT = "You have seen only the table's columns. Query it."
_CHANGING = frozenset({"write_file", "edit_file", "move_file", "create_directory", "python"})
_DONE = "saved|sent|emailed|added|updated|created|renamed|moved|deleted|removed|booked|ordered|scheduled"
_CLAIM = re.compile(
    rf"(?i)\bI(?:'ve| have| just)* (?:{_DONE})\b|\bI(?:'ll| will) (?:now )?(?:send|email|book|order|save)\b"
    r"|已经?(?:[为帮给][您你]|[将把][^，。]{1,30})?(?:保存|存为|存成|写入|发送|添加|更新|创建|修改|改为|改成|删除|预订|订好)"
)
_ENGLISH_SENTENCE = re.compile(r"(?:[A-Za-z',]+ ){5}")
_HAN = re.compile(r"[\u4e00-\u9fff]")
_FACTOR = re.compile(r"(?<![\d.])[01]\.\d+")  # As in 0.85 for "15% off".
_AGGREGATE = re.compile(r"(?i)\b(?:sum|total|count|avg|max|min) ?\(|\border by\b.*\blimit\b")
_EXTREME = re.compile(r"(?is)select (max|min) ?\(([^()]+)\)(?: as \S+)? (from (?:(?!group by|order by|limit)[^;])+);?")
_NO_ROW = re.compile(r"\[(?:No row matches|No cell holds)|\| ?NULL ?\|\s*$")
_YEAR = re.compile(r"(?<!\d)(20\d\d)(?=-\d|, ?\d)")


@dataclass(frozen=True)
class Doubt:
    kind: str  # Each is worth one more try in a task.
    told: str = ""  # To the model, for that try.
    said: str = ""  # To the user, if it stays.
    then: Literal["auto", "none", "required"] = "auto"  # Whether that try is to be a call.
    barred: frozenset[str] = frozenset()  # The tools that it may not call.


def doubts_about(work: Work, reply: AssistantSaid) -> list[Doubt]:
    """The weightiest first."""
    if reply.calls:
        return list(_of_call(work, reply.calls[0]))
    return [*_of_unfinished(work), *_of_answer(work, reply.text)]


def is_guess(work: Work, reply: AssistantSaid) -> bool:
    """Whether a first step is anything but an act, or a sum or a date from the request's own figures."""
    call = reply.calls[0] if reply.calls else None
    if not call or work.role(call) in LOOKING:
        return True
    terms = _FACTOR.sub("", str(call.arguments))
    return work.role(call) == "calculate" and bool(unsupported(terms, ["100", work.said]))


def _of_call(work: Work, call: Call) -> Iterator[Doubt]:
    role, arguments = work.role(call), str(call.arguments)
    for earlier, result in reversed(work.steps):
        if (earlier.tool, earlier.arguments) == (call.tool, call.arguments):
            told = "You have that result already. Do what is left of the request, or answer."
            yield Doubt("repeat", told, barred=frozenset([call.tool]))
        # After these the same call may give something else.
        if result.files or not work.role(earlier):
            break
    today = work.asked.date
    if today and any(year not in f"{work.said} {today}" for year in _YEAR.findall(arguments)):
        yield Doubt("year", f"Today is {today}.")
    if work.unqueried and role == "calculate" and unsupported(arguments, [work.said]):
        yield Doubt("unqueried", _QUERY_IT, then="required", barred=work.tools("calculate"))
    if role == "calculate" and "date_after" in work.everyday and holds_a_date(arguments):
        yield Doubt("calendar", "For dates, use date_after or days_between.", then="required", barred=work.tools(role))
    if role == "date_after" and (spans := unsupported(str(call.arguments | {"start": ""}), [work.said])):
        yield Doubt("span", f"{spans[0]} is in no message and no result. Take the span from the request.")
    conditions = _conditions(work, call)
    # One that stands alone is more often the request in other words.
    if any(each.asked for each in conditions) and (added := [each.text for each in conditions if not each.asked]):
        wider = without(call.arguments["sql"], added)
        told = f"The request does not say {' or '.join(added)}. Unless it means that, use this sql: {wider}"
        yield Doubt("condition", told, then="required")
    if role == "query" and cues.WHICH.search(work.asked.text) and (rows := _rows_of_extreme(call)):
        yield Doubt("extreme", f"That gives a figure, and not whose it is. Use this sql: {rows}", then="required")
    if role == "write_file" and str(call.arguments.get("path")).lower().endswith(NOT_TEXT):
        told = "write_file makes only plain text, which would not open as such a file. Use another tool, or say so."
        yield Doubt("kind", told, barred=work.tools("write_file"))
    if role == "search" and (name := next((each for each in work.absent if each in arguments), "")):
        yield Doubt("absent", f"There is no file {name}. Say so.", then="none")
    if role == "write_file" and "edit_file" in work.everyday and _loses_lines(work, call):
        told = "write_file would wipe out what the file holds. To change it, use edit_file."
        yield Doubt("overwrite", told, then="required", barred=work.tools("write_file"))
    if work.has_figures and (figures := unsupported(work.written(call), work.sources)):
        yield Doubt("figures", f"Do not work out {figures[0]} in your head. Get it with a tool first.")


def _of_unfinished(work: Work) -> Iterator[Doubt]:
    """Whatever the answer says."""
    call, result = work.steps[-1] if work.steps else (None, None)
    role = work.role(call) if call else ""
    sought = bool(call and role in LOOKING and any(name in str(call.arguments) for name in work.absent))
    if result and result.status != "ok" and not sought:
        told = "That failed. Correct the call, going by its error." if result.status == "error" else ""
        yield Doubt("failure", told, t("The last step failed, so I could not finish this."), "required")
    if work.unqueried:
        yield Doubt("unqueried", _QUERY_IT, then="required")
    if result and role == "query" and _NO_ROW.search(result.text):
        yield Doubt("empty", "No row was found. Spell each value as the table does, and query again.", then="required")
    if call and result and role == "query" and _is_not_added_up(work, call, result.text):
        yield Doubt(
            "total", "Those are single rows, and a total is asked for. Add them up with a tool.", then="required"
        )
    if work.absent:
        told = f"There is no file {work.absent[0]}. If you are asked to make it, do so now. If not, say so."
        said = t("There is no file {names}: I could not read it, and did not write it.", names=_listed(work.absent))
        yield Doubt("absent", "" if sought else told, said)
    if work.unopened:
        said = t("I did not open {names}.", names=_listed(work.unopened))
        yield Doubt("unopened", f"You have not opened {work.unopened[0]}.", said, "required")


def _of_answer(work: Work, text: str) -> Iterator[Doubt]:
    if _claims_falsely(work, text):
        told = "You have not done that. Do it with a tool if you have one. If not, say that you cannot."
        yield Doubt("claim", told, t("No file was changed, and nothing was sent."))
    if dates := unsupported_dates(text, work.sources):
        has_start = cues.FROM_TODAY.search(work.asked.text) or holds_a_date(work.said)
        told = f"{dates[0]} is in no result. Work the date out with date_after."
        said = t("I could not confirm these dates in a file or with a tool: {dates}.", dates=_listed(dates))
        barred = work.tools("calculate", "working_days", "days_between")
        yield Doubt("dates", told if has_start and "date_after" in work.everyday else "", said, "required", barred)
    written = [work.written(call) for call, result in work.steps if result.status == "ok" and work.has_figures]
    if figures := unsupported("\n".join([text, *written]), work.sources):
        told = f"{figures[0]} is in no result. Find it or work it out with a tool." if work.has_figures else ""
        said = t("I could not confirm these figures in a file or with a tool: {figures}.", figures=_listed(figures))
        yield Doubt("figures", told, said, "required")
    queries = [call for call, result in work.steps if result.status == "ok" and call.arguments.get("sql")]
    if queries and not all(each.asked for each in _conditions(work, queries[-1])):
        where = where_of(queries[-1].arguments["sql"]).replace("`", "'")
        yield Doubt(
            "narrowed", said=t("The last query took only the rows where {conditions}.", conditions=f"`{where}`")
        )
    if _is_in_the_wrong_language(work.asked.text, text):
        yield Doubt("language", f"把这段话译成中文，作为你的回答：{text}", then="none")
    if _strays_into_chinese(work, text):
        yield Doubt("language", "Answer in English.", then="none")
    pieces = {call.arguments.get("file"): result.text for call, result in work.steps if work.role(call) == "read"}
    if unread := [str(file) for file, piece in pieces.items() if MORE_FOLLOWS in piece]:
        yield Doubt("unread", said=t("I read only part of {names}.", names=_listed(unread)))


def _conditions(work: Work, call: Call) -> list[Condition]:
    return conditions_of(str(call.arguments.get("sql", "")), work.requests) if work.role(call) == "query" else []


def _rows_of_extreme(call: Call) -> str:
    """For a query of a bare MAX or MIN, the one that shows its row, and any tie."""
    if not (found := _EXTREME.fullmatch(str(call.arguments.get("sql", "")).strip())):
        return ""
    order = "DESC" if found[1].lower() == "max" else "NULLS LAST"
    return f"SELECT * {found[3]} ORDER BY {found[2]} {order} LIMIT 3"


def _is_not_added_up(work: Work, call: Call, result: str) -> bool:
    sql = str(call.arguments.get("sql", ""))
    # After the header and its rule.
    rows = [line for line in result.splitlines() if line.startswith("|")][2:]
    lists = bool(sql) and len(rows) > 1 and not (_AGGREGATE.search(sql) or call.arguments.get("save_as"))
    return lists and bool(cues.TOTAL.search(work.asked.text))


def _is_in_the_wrong_language(request: str, answer: str) -> bool:
    if cues.REWORDING.search(request) or cues.OTHER_LANGUAGE.search(request) or not _ENGLISH_SENTENCE.search(answer):
        return False
    return (language_of_text(request), language_of_text(answer)) == ("zh", "en")


def _strays_into_chinese(work: Work, answer: str) -> bool:
    """The worked examples are in both languages, and a short request may not outweigh them."""
    if language_of_text(answer) != "zh" or _HAN.search(work.said):
        return False
    return not any(map(cues.CHINESE.search, work.sources))


def _claims_falsely(work: Work, text: str) -> bool:
    request, claim = work.asked.text, _CLAIM.search(text)
    if not claim or claim[0] in work.said or cues.REWORDING.search(request) or cues.DRAFTING.search(request):
        return False
    # The user may be asking about an earlier task. A tool that is no everyday one may have done anything.
    done = [(work.role(call), result) for call, result in work.all_steps if result.status == "ok"]
    return not any(result.files or not role or role in _CHANGING for role, result in done)


def _loses_lines(work: Work, call: Call) -> bool:
    path = str(call.arguments.get("path", "")).removeprefix("/workspace/")
    seen = [result for each, result in work.all_steps if each.arguments.get("file") == path and result.status == "ok"]
    quoted = [result.text[p.start : p.end] for result in seen for p in result.passages if p.file == path]
    lines = [line.strip() for text in quoted for line in text.splitlines() if line.strip()]
    return bool(seen) and 2 * sum(line in work.written(call) for line in lines) <= len(lines)


def _listed(items: Sequence[str]) -> str:
    return joined(", ", items[:_MOST_LISTED])
