"""What a conversation's events come to, in the shapes that commands and routes return."""

from typing import Any, Literal

from pydantic import BaseModel

from ferry.i18n.fields import MessageText
from ferry.store.events import (
    AssistantSaid,
    CallEnded,
    CallStatus,
    Compacted,
    Effect,
    Event,
    Noticed,
    SkillActivated,
    StandingApproval,
    TaskEnded,
)
from ferry.store.journal import Journal
from ferry.store.traces import TraceEntry


class CallReport(BaseModel):
    tool: str
    arguments: dict[str, Any]
    result: MessageText
    status: CallStatus | Literal["waiting"]
    files: list[str]


class SingleCall(CallReport):
    conversation: str
    approval: str | None = None


class Approval(BaseModel):
    id: str
    tool: str
    arguments: dict[str, Any]
    reason: MessageText
    expires: float
    conversation: str
    user: str
    effect: Effect | None = None
    can_cover: StandingApproval | None = None  # What approving it for the task would cover.


class Source(BaseModel, frozen=True):
    file: str
    place: str


class Tokens(BaseModel):
    prompt: int
    cached: int
    completion: int


class Report(BaseModel):
    """The latest task."""

    conversation: str
    after: int  # Its events are those past this number.
    status: Literal["done", "waiting", "failed", "running"]
    error: MessageText | None = None
    answer: str
    sources: list[Source]  # Among the passages that tools returned, those that the answer rests on.
    remarks: list[str]  # What the model said along with its calls.
    model: str | None  # The one that spoke last.
    skills: list[str]
    calls: list[CallReport]
    approvals: list[Approval]
    files: list[str]
    versions: dict[str, str]  # Of those files, as the task left them.
    notices: list[MessageText]
    tokens: Tokens


class Trace(BaseModel):
    """`entries` of the kind "prompt" hold model, sent, tools, parts (tokens), context, usage, seconds and notes."""

    conversation: str
    events: list[Event]
    entries: list[TraceEntry]


def approvals(journal: Journal) -> list[Approval]:
    return [
        Approval(
            id=asked.id,
            tool=asked.call.tool,
            arguments=asked.call.arguments,
            reason=asked.reason,
            expires=asked.expires,
            conversation=journal.id,
            user=journal.user,
            effect=asked.effect,
            can_cover=asked.can_cover,
        )
        for asked in journal.undecided()
    ]


def report(journal: Journal) -> Report:
    replies, last = journal.of_task(AssistantSaid), journal.events[-1] if journal.events else TaskEnded(status="done")
    calls = _calls(journal)
    spending: list[AssistantSaid | Compacted] = [*replies, *journal.of_task(Compacted)]
    said = [calls[0].result] if journal.is_single_call() else [reply.text for reply in replies if not reply.calls]
    return Report(
        conversation=journal.id,
        after=sum(event.seq - 1 for event in journal.task()[:1]),
        status=last.status if isinstance(last, TaskEnded) else "running",
        error=last.error or None if isinstance(last, TaskEnded) else None,
        answer="\n\n".join(filter(None, said)),
        sources=[*{Source(file=each.file, place=each.place): 0 for reply in replies for each in reply.sources}],
        remarks=[reply.text for reply in replies if reply.calls and reply.text.strip()],
        model=next((reply.model for reply in reversed(replies) if reply.model), None),
        skills=list(dict.fromkeys(skill.name for skill in journal.of_task(SkillActivated))),
        calls=calls,
        approvals=approvals(journal),
        files=list(dict.fromkeys(file for call in calls for file in call.files)),
        versions={path: each for result in journal.of_task(CallEnded) for path, each in result.versions.items()},
        notices=[notice.text for notice in journal.of_task(Noticed)],
        tokens=Tokens(
            prompt=sum(each.prompt_tokens for each in spending),
            cached=sum(reply.cached_tokens for reply in replies),
            completion=sum(each.completion_tokens for each in spending),
        ),
    )


def _calls(journal: Journal) -> list[CallReport]:
    results = {result.call: result for result in journal.of_task(CallEnded)}
    return [
        CallReport(
            tool=call.tool,
            arguments=call.arguments,
            result=result.text if (result := results.get(call.id)) else "",
            status=result.status if result else "waiting",
            files=list(result.files) if result else [],
        )
        for reply in journal.of_task(AssistantSaid)
        for call in reply.calls
    ]
