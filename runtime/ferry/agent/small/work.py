"""What a small model's task has read and written so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ferry.agent.small.figures import figures_in
from ferry.store.events import Call, CallEnded, Event, UserAdded, UserSaid
from ferry.tools.tool import Tool

Step = tuple[Call, CallEnded]

NOT_TEXT = (".xlsx", ".xls", ".docx", ".doc", ".pptx", ".ppt", ".pdf", ".png", ".jpg")
LOOKING = frozenset({"search", "read", "read_text_file", "list_directory", "query"})
# How the documents server marks a piece that is not the last, and rows that it found for a question.
MORE_FOLLOWS, SOME_ROWS = "[More follows", "\nOnly the rows"


def steps_of(events: Sequence[Event]) -> list[Step]:
    results = {event.call: event for event in events if event.type == "result"}
    calls = (call for event in events if event.type == "assistant" for call in event.calls)
    return [(call, results[call.id]) for call in calls if call.id in results]


def files_met(steps: Sequence[Step]) -> list[str]:
    """Those that a call quoted, opened, wrote or moved."""
    done = [(call, result) for call, result in steps if result.status == "ok"]
    given = (call.arguments.get(key) for call, _ in done for key in ("file", "path", "source", "table"))
    return [
        *(each for each in given if isinstance(each, str)),
        *(p.file for _, result in done for p in result.passages),
    ]


@dataclass(frozen=True)
class Work:
    events: Sequence[Event]  # Of the whole conversation.
    steps: Sequence[Step]  # Of this task.
    everyday: Mapping[str, Tool]
    instructions: str
    absent: Sequence[str]  # Files that the request names, and that are not there.
    unopened: Sequence[str]  # Files that it names, past those that Ferry opens, and that no call has touched.

    @property
    def asked(self) -> UserSaid:
        return next(event for event in reversed(self.events) if event.type == "user")

    @cached_property
    def all_steps(self) -> list[Step]:
        return steps_of(self.events)

    @cached_property
    def said(self) -> str:
        """By the user and by tools."""
        return "\n".join(event.text for event in self.events if isinstance(event, UserSaid | UserAdded | CallEnded))

    @cached_property
    def requests(self) -> str:
        return "\n".join(event.text[:2000] for event in self.events if isinstance(event, UserSaid | UserAdded))

    @cached_property
    def sources(self) -> list[str]:
        """All that a figure may rightly come from."""
        notes = [f"{each.date} {each.memory} {each.instructions}" for each in self.events if each.type == "user"]
        skills = [event.body for event in self.events if event.type == "skill"]
        # A query's limits and a calculation's terms are fair to repeat.
        terms = [str(call.arguments) for call, _ in self.steps if not self.written(call)]
        return [self.said, *notes, *skills, *terms, self.instructions]

    @cached_property
    def has_figures(self) -> bool:
        """Whether there is anything to work a figure out from. If not, it is general knowledge or invention."""
        return bool(self.steps) or len(figures_in(self.said)) > 1

    @property
    def unqueried(self) -> bool:
        """Whether all that it has seen is the columns of tables."""
        return self.unsummed and not any(SOME_ROWS in result.text for _, result in self.steps)

    @property
    def unsummed(self) -> bool:
        """Whether all that it has seen is tables, and it has not yet queried one."""
        seen = [call for call, result in self.steps if result.status == "ok"]
        return bool(seen) and all(self.role(call) == "query" and not call.arguments.get("sql") for call in seen)

    def role(self, call: Call) -> str:
        """The own name of its tool, if that is an everyday one."""
        return next((name for name, tool in self.everyday.items() if tool.name == call.tool), "")

    def tools(self, *roles: str) -> frozenset[str]:
        """The full names for each ROLE or ROLE.ARGUMENT."""
        parted = (role.partition(".") for role in roles)
        return frozenset(self.everyday[own].name + dot + rest for own, dot, rest in parted if own in self.everyday)

    def written(self, call: Call) -> str:
        field = {"write_file": "content", "create": "text"}.get(self.role(call))
        return str(call.arguments.get(field, "")) if field else ""
