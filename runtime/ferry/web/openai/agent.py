"""The model `agent`: one task of the whole agent, told as if a model had written it."""

import json
import re
from collections.abc import AsyncGenerator, Sequence

from ferry.errors import UsageError
from ferry.gateway.chat import Chunk, Completion, Message, Progress, Reasoning, Text, Usage
from ferry.gateway.choice import ModelChoice
from ferry.i18n import t
from ferry.service.reports import Approval
from ferry.service.wiring import Service
from ferry.settings.gateway import AGENT_MODEL as AGENT
from ferry.settings.gateway import DEFAULT_MODEL
from ferry.store.events import AssistantSaid, Delta
from ferry.tools.tool import Caller
from ferry.web.v1.refusals import TaskFailedError


async def start_task(service: Service, caller: Caller, messages: Sequence[Message]) -> tuple[str, int]:
    """Returns the conversation, and the event number to follow it from."""
    if any(message.images for message in messages):
        raise UsageError(t("The model agent takes text. Put the image in your workspace, and name it in the message."))
    exchanges: list[tuple[list[str], list[str]]] = []
    for message in messages:
        if message.role == "user" and (not exchanges or exchanges[-1][1]):
            exchanges.append(([], []))
        if message.role in ("user", "assistant") and exchanges:
            exchanges[-1][message.role == "assistant"].append(message.content)
    if not exchanges or exchanges[-1][1] or not "".join(exchanges[-1][0]).strip():
        raise UsageError(t("messages: for the model agent, the last one must be the user's, and not empty."))
    *history, (asked, _) = [("\n\n".join(said), "\n\n".join(answers)) for said, answers in exchanges]
    service.gateway.require_room(caller.name, ModelChoice(DEFAULT_MODEL, caller.belongs))
    conversation = (await service.conversations.with_history(caller, history)).id
    instructions = "\n\n".join(message.content for message in messages if message.role == "system")
    return conversation, service.conversations.ask(
        caller, conversation, asked, instructions=instructions, origin="api", model=DEFAULT_MODEL
    )


async def follow_task(
    service: Service, caller: Caller, conversation: str, after: int, link: str
) -> AsyncGenerator[Chunk, None]:
    """Stops the task if it is closed before the end."""
    draft, gap, finished = "", "", False
    try:
        async for update in service.conversations.follow(caller, conversation, after):
            if isinstance(update, Delta) and update.reasoning:
                yield Reasoning(update.reasoning, AGENT)
            if isinstance(update, Delta | AssistantSaid):
                # A stored reply repeats its pieces, unless it was complete before anyone followed.
                fresh = update.text if isinstance(update, Delta) or not draft else ""
                if fresh:
                    yield Text(gap + fresh, AGENT)
                    draft, gap = draft + fresh, ""
                if isinstance(update, AssistantSaid) and draft:
                    draft, gap = "", "\n\n"
            elif update.type == "notice" and draft:
                # The reply broke off, and starts again.
                draft, gap = "", "\n\n"
            elif update.type in ("progress", "intent", "result"):
                yield Progress("reading")
        finished = True
    finally:
        if not finished:
            await service.conversations.stop(caller, conversation)
    report = await service.conversations.outcome(caller, conversation)
    if report.status == "failed":
        service.usage.admit(caller.name)
        raise TaskFailedError(report.error)
    notes = [*report.notices, *(_asking(approval, link) for approval in report.approvals)]
    if notes:
        yield Text(gap + "\n\n".join(notes), AGENT)
    usage = Usage(report.tokens.prompt, report.tokens.cached, report.tokens.completion)
    yield Completion("\n\n".join(filter(None, [report.answer, *notes])), (), AGENT, usage=usage)


def _asking(approval: Approval, link: str) -> str:
    call = f"{approval.tool} {json.dumps(approval.arguments, ensure_ascii=False, indent=2)}"
    # A fence longer than any in the arguments keeps them from being read as Markdown.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", call))])
    return (
        f"This call needs approval:\n\n{fence}\n{call}\n{fence}\n\n"
        f"Approve or reject it at {link} (or run `ferry approve {approval.id}`)."
    )
