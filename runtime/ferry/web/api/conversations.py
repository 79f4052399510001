"""Conversations, their event streams, and single calls."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel, Field

from ferry.service.export import as_markdown
from ferry.service.reports import Report, SingleCall, Trace
from ferry.store.conversations import Conversation
from ferry.store.events import Busy, Delta, Update
from ferry.web.auth import Reading, Serving, Who, named_language
from ferry.web.bodies import Body
from ferry.web.heartbeat import with_heartbeat

router = APIRouter(tags=["Conversations"])
# By these a client tells a quiet task from a connection that has died.
HEARTBEAT_SECONDS = 3
MARKDOWN = "text/markdown"

Key = Annotated[str, Field(max_length=100, description="Of the client's choice. Sent again, it is not taken twice.")]


class Title(Body, frozen=True):
    title: str = ""


class NewConversation(Title, frozen=True):
    key: Key = ""


class Message(Body, frozen=True):
    text: str = Field("", description="Starting with /NAME, it activates that skill.")
    files: list[str] = Field([], description="Paths in the workspace.")
    model: str | None = Field(None, description="From /api/models. Without it, the conversation keeps its own.")
    key: Key = ""
    replaces: int = Field(
        0, ge=0, description="The number of an earlier `user` event. The task starts afresh from there."
    )


class ToolCall(Body, frozen=True):
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    files: list[str] = Field([], description="Paths in the workspace.")


class Started(BaseModel):
    conversation: str
    after: int = Field(description="Follow the conversation's events from this number.")


@router.get("/conversations")
async def list_conversations(
    who: Who,
    service: Serving,
    search: Annotated[str, Query(max_length=500, description="In titles, messages and answers.")] = "",
    before: Annotated[float | None, Query(description="The `updated` of the last one on the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> list[Conversation]:
    """The caller's own, newest first."""
    if not search:
        return service.conversations.search(who, search, before, limit)
    # In the user's own thread: a search reads all that they ever said.
    return await service.workspaces.of(who.name).run(service.conversations.search, who, search, before, limit)


@router.post("/conversations", status_code=201)
async def create_conversation(who: Who, service: Serving, body: NewConversation | None = None) -> Conversation:
    return service.conversations.create(who, **dict(body or NewConversation()))


@router.get("/conversations/{conversation}")
async def get_conversation(conversation: str, who: Who, service: Serving) -> Conversation:
    return service.conversations.get(who, conversation)


@router.patch("/conversations/{conversation}")
async def rename_conversation(conversation: str, body: Title, who: Who, service: Serving) -> Conversation:
    return service.conversations.rename(who, conversation, body.title)


@router.delete("/conversations/{conversation}", status_code=204)
async def delete_conversation(conversation: str, who: Who, service: Serving) -> None:
    await service.conversations.delete(who, conversation)


@router.post("/conversations/{conversation}/messages", status_code=202)
async def send_message(conversation: str, body: Message, who: Who, service: Serving, request: Request) -> Started:
    """Starts a task, which goes on whether or not anyone follows it. While one runs, its model reads this next."""
    journal = await service.conversations.load(who, conversation)
    await service.conversations.keep_attachments(who, body.files)
    after = service.conversations.ask(who, journal.id, **dict(body), language=named_language(request))
    return Started(conversation=journal.id, after=after)


async def _updates(
    conversation: str,
    who: Who,
    service: Serving,
    after: Annotated[int, Query(ge=0)] = 0,
    last_event_id: Annotated[int, Header(ge=0)] = 0,
) -> AsyncIterator[Update]:
    """A dependency, so that a refusal comes before the stream's status line."""
    return service.conversations.follow(who, conversation, max(after, last_event_id))


@router.get("/conversations/{conversation}/events", response_class=EventSourceResponse)
async def follow_conversation(
    updates: Annotated[AsyncIterator[Update], Depends(_updates)],
    reader: Reading,
) -> AsyncIterable[ServerSentEvent]:
    """The stored events past `after`, each with its number as `id`, then what happens until the task ends or waits.

    Pieces of the reply (`delta`) and reasons for a wait (`progress`) have no id. The last message is `event: idle`.
    """
    async with aclosing(with_heartbeat(updates, HEARTBEAT_SECONDS)) as beating:
        async for update in beating:
            if update is None:
                yield ServerSentEvent(comment="alive")
            elif isinstance(update, Delta | Busy):
                yield ServerSentEvent(data=update)
            else:
                yield ServerSentEvent(data=reader.worded(update), id=str(update.seq))
    yield ServerSentEvent(event="idle", data={"type": "idle"})


@router.post("/conversations/{conversation}/stop", status_code=204)
async def stop_task(conversation: str, who: Who, service: Serving) -> None:
    await service.conversations.stop(who, conversation)


@router.get("/conversations/{conversation}/report")
async def report_task(
    conversation: str,
    who: Who,
    service: Serving,
    reader: Reading,
    wait: Annotated[bool, Query(description="Answer only once the task has ended, or waits for approval.")] = False,
) -> Report:
    """The latest task: what `ferry ask --json` prints."""
    if wait:
        return reader.worded(await service.conversations.outcome(who, conversation))
    journal = await service.conversations.load(who, conversation)
    return reader.worded(service.conversations.report(who, journal.id))


@router.get("/conversations/{conversation}/trace")
async def trace_conversation(
    conversation: str,
    who: Who,
    service: Serving,
    reader: Reading,
    task: Annotated[int | None, Query(description="Only the task that the event of this number began.")] = None,
) -> Trace:
    return await asyncio.to_thread(reader.worded, await service.conversations.trace(who, conversation, task))


@router.get(
    "/conversations/{conversation}/export", response_class=Response, responses={200: {"content": {MARKDOWN: {}}}}
)
async def export_conversation(conversation: str, who: Who, service: Serving, reader: Reading) -> Response:
    """What was asked and answered, as Markdown."""
    found, zone = service.conversations.get(who, conversation), ZoneInfo(service.sandboxes.timezone)
    events = list((await service.conversations.load(who, conversation)).events)
    text = await asyncio.to_thread(as_markdown, found, events, reader, zone)
    headers = {"Content-Disposition": f'attachment; filename="conversation-{found.id}.md"'}
    return Response(text, headers=headers, media_type=MARKDOWN)


@router.post("/calls")
async def call_tool(body: ToolCall, who: Who, service: Serving, reader: Reading) -> SingleCall:
    """One call through the same gate as the model's, in a new conversation."""
    return reader.worded(await service.conversations.call(who, **dict(body), language=reader.language))
