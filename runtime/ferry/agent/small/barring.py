"""The tools and arguments that a step cannot need, and that a small model would stray into."""

from ferry.agent.small import cues
from ferry.agent.small.figures import figures_in, holds_a_date
from ferry.agent.small.work import MORE_FOLLOWS, NOT_TEXT, Work
from ferry.store.events import UserAdded, UserSaid

_MOST_LOOKS = 3  # Searches and further pieces. Past that, what it seeks is seldom there.


def pointless(work: Work) -> frozenset[str]:
    attached = (file.name for event in work.events if isinstance(event, UserSaid | UserAdded) for file in event.files)
    said = "\n".join([work.said, *attached, *(str(call.arguments) for call, _ in work.all_steps)])
    request = work.asked.text
    reads = [call for call, _ in work.steps if work.role(call) in ("search", "read")]
    looks = sum("query" in call.arguments or "start" in call.arguments for call in reads)
    # It would write a copy, and call that renaming.
    renaming = bool(work.steps and "move_file" in work.everyday and cues.RENAMING.search(request))
    barred = {
        ("query", "chart"): not cues.TABLE.search(said),
        # It would give today's date for one that is counted from another.
        ("get_current_time",): holds_a_date(request) and not cues.NOW.search(request),
        ("query.save_as",): not cues.WORKBOOK.search(request),
        ("working_days",): not cues.WORKING_DAYS.search(said),
        ("working_days.holidays",): not cues.DAYS_OFF.search(said),
        # It would copy some of the rows into a sum, and leave others out.
        ("calculate",): work.unsummed and len(figures_in(request)) < (2 if work.unqueried else 1),
        ("read.start",): MORE_FOLLOWS not in said,
        ("search", "read.start"): looks >= _MOST_LOOKS,
        ("write_file",): renaming
        or (bool(work.absent) and all(name.lower().endswith(NOT_TEXT) for name in work.absent)),
    }
    return work.tools(*(role for roles, holds in barred.items() if holds for role in roles))
