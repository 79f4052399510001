"""Ways to shorten a prompt, from the one that loses least. None asks a model: on a CPU that would take minutes."""

from collections.abc import Iterator, Sequence

from ferry.agent import wording
from ferry.store.events import AssistantSaid, Compacted, Event, UserSaid
from ferry.tools.results import excerpt

QUOTED_BYTES = 160


def ever_shorter(events: Sequence[Event], cuts: Compacted, summary_bytes: int) -> Iterator[tuple[Compacted, bool]]:
    """Each step cuts more than the one before. The flag says that it cuts into the task at hand."""
    starts = [event.seq for event in events if isinstance(event, UserSaid) and event.seq >= cuts.turns_before]
    task = starts[-1]

    def cut(**further: int | str) -> Compacted:
        nonlocal cuts
        cuts = cuts.model_copy(update=further)
        return cuts

    yield cut(skills_before=task), False
    yield cut(results_before=max(task, cuts.results_before)), False
    while len(starts) > 1:
        starts = starts[len(starts) // 2 :]
        earlier = [event for event in events if event.seq < starts[0]]
        yield cut(turns_before=starts[0], summary=_summary(earlier, summary_bytes)), False
    replies = [event.seq for event in events if isinstance(event, AssistantSaid) and event.calls and event.seq > task]
    for seq in [*replies[1:], events[-1].seq + 1]:
        if seq > cuts.results_before:
            yield cut(results_before=seq), True


def _summary(events: Sequence[Event], limit: int) -> str:
    """The openings of the first request, and of the latest requests and answers that fit."""
    lines = [line for event in events if (line := _line(event))]
    first, kept = lines[:1], list[str]()
    room = limit - sum(len(line.encode()) for line in first)
    for line in reversed(lines[1:]):
        room -= len(line.encode())
        if room < 0:
            kept.append("- …")
            break
        kept.append(line)
    return "\n".join([*first, *reversed(kept)])


def _line(event: Event) -> str:
    if isinstance(event, UserSaid):
        return f"- The user: {_opening(event.text)} {wording.attachments(event.files)}".rstrip()
    # A direct result is outside content, and here it would lose its mark.
    if isinstance(event, AssistantSaid) and event.text and not event.calls and not event.direct:
        return f"- You: {_opening(event.text)}"
    return ""


def _opening(text: str) -> str:
    return " ".join(excerpt(text, QUOTED_BYTES).split())
