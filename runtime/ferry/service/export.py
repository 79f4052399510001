"""A conversation as a Markdown document, for a person to keep or pass on."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from ferry.i18n import Reader, t
from ferry.store.conversations import Conversation
from ferry.store.events import AssistantSaid, CallEnded, Event, Noticed, TaskEnded, UserAdded, UserSaid


def as_markdown(conversation: Conversation, events: Sequence[Event], reader: Reader, zone: ZoneInfo) -> str:
    """What was asked and answered, with the files, the sources and whatever went wrong. The trace has the calls."""
    blocks = [f"# {_literal(conversation.title) or reader.text(t('New conversation'))}"]
    answering = False
    for event in events:
        if isinstance(event, UserSaid | UserAdded):
            answering = False
            blocks.append(f"## {_literal(conversation.user)} · {datetime.fromtimestamp(event.at, zone):%Y-%m-%d %H:%M}")
            blocks.append(_fenced(event.text) if event.text else "")
            if event.files:
                blocks.append(reader.text(t("Attached: {files}", files=_names([file.name for file in event.files]))))
        elif said := list(_said(event, reader, last=event is events[-1])):
            blocks += said if answering else ["## Ferry", *said]
            answering = True
    return "\n\n".join(filter(None, blocks)) + "\n"


def _said(event: Event, reader: Reader, *, last: bool) -> Iterator[str]:
    if isinstance(event, AssistantSaid) and event.text.strip():
        yield event.text.strip()
        if event.sources:
            places = dict.fromkeys(_literal(f"{each.file} {each.place}") for each in event.sources)
            yield reader.text(t("Sources: {places}", places="; ".join(places)))
    elif isinstance(event, CallEnded) and event.files:
        yield reader.text(t("Files: {files}", files=_names(event.files)))
    elif isinstance(event, Noticed):
        yield f"> {_literal(reader.text(event.text))}"
    elif isinstance(event, TaskEnded) and event.error:
        yield f"> {_literal(reader.text(event.error))}"
    if last and not (isinstance(event, TaskEnded) and event.status != "waiting"):
        yield f"> {reader.text(t('This task was not finished when it was exported.'))}"


def _names(paths: Sequence[str]) -> str:
    return ", ".join(map(_literal, paths))


def _literal(text: str) -> str:
    return re.sub(r"([\\`*<\[\]#|&]|(?<!\w)_)", r"\\\1", " ".join(text.split()))


def _fenced(text: str) -> str:
    """What a user typed is not Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
