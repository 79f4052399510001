"""A message that comes again: repeated, edited to take an earlier one's place, or as a client's history."""

from collections.abc import Iterator, Sequence

from ferry.errors import ConflictError
from ferry.i18n import t
from ferry.service.titles import title_for
from ferry.store.conversations import Conversation
from ferry.store.events import ApprovalAsked, AssistantSaid, CallEnded, CallStarted, Decided, Event, UserAdded, UserSaid
from ferry.store.journal import Journal

NOT_UNDONE = t(
    "What the earlier answer did is not undone. The files that it changed have their versions in the workspace."
)


def sent_before(journal: Journal, key: str) -> UserSaid | UserAdded | None:
    messages = (event for event in reversed(journal.history) if isinstance(event, UserSaid | UserAdded))
    return next((message for message in messages if message.key == key), None) if key else None


def replaced_by(journal: Journal, request: int) -> list[Event]:
    """The events from that request on. Raises: ConflictError if it has been replaced already."""
    events = [event for event in journal.events if event.seq >= request]
    if not (events and events[0].seq == request and isinstance(events[0], UserSaid)):
        raise ConflictError(t("That message has been replaced meanwhile. Look at the conversation as it is now."))
    if any(isinstance(event, AssistantSaid) and event.calls and not event.model for event in events[:2]):
        raise ConflictError(t("A program made this call, so no model can answer it again. Write a new message."))
    return events


def named_after(conversation: Conversation, request: Event) -> bool:
    return isinstance(request, UserSaid) and conversation.title == title_for(request.text)


def differences(replaced: Sequence[Event], request: UserSaid) -> Iterator[str]:
    """How the world is not as it was when the replaced request was made."""
    if _left_traces(replaced):
        yield NOT_UNDONE
    then = {
        file.name: file.version for each in replaced if isinstance(each, UserSaid | UserAdded) for file in each.files
    }
    if newer := [file.name for file in request.files if then.get(file.name, "") not in ("", file.version)]:
        yield t("This answer uses the files as they are now. These have changed: {names}", names=", ".join(newer))


def _left_traces(events: Sequence[Event]) -> bool:
    """Whether these changed a file, or ran a call that needed someone's approval."""
    return any(
        (isinstance(event, CallEnded) and any(not path.startswith("results/") for path in event.files))
        or (isinstance(event, Decided) and event.verdict == "approved")
        or (isinstance(event, CallStarted) and event.covered_by)
        for event in events
    )


def holds_history(journal: Journal, history: Sequence[tuple[str, str]]) -> bool:
    stored: list[list[str]] = []
    for event in journal.events:
        if isinstance(event, UserSaid):
            stored.append([event.text])
        elif isinstance(event, AssistantSaid) and event.text and not event.calls:
            stored[-1].append(event.text)
        elif isinstance(event, ApprovalAsked):
            # The client was sent a link, and never saw the answer that followed.
            stored[-1].append("")
    return len(stored) == len(history) and all(
        said == asked and (not answers or "" in answers or answers[-1].strip() in answer)
        for (said, *answers), (asked, answer) in zip(stored, history, strict=True)
    )
