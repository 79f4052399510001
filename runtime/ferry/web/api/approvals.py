"""The calls that wait for a person."""

from fastapi import APIRouter
from pydantic import Field

from ferry.service.reports import Approval
from ferry.store.events import Decided
from ferry.web.api.conversations import Started
from ferry.web.api.people import Everyones
from ferry.web.auth import Reading, Serving, Who
from ferry.web.bodies import Body

router = APIRouter(tags=["Conversations"])


class Decision(Body, frozen=True):
    approve: bool = Field(strict=True)
    reason: str = Field("", max_length=2000, description="The model reads it after a rejection.")
    for_task: bool = Field(False, strict=True, description="Also approve what its `can_cover` names, in this task.")


@router.get("/approvals")
async def list_approvals(who: Who, service: Serving, reader: Reading, everyones: Everyones = False) -> list[Approval]:
    """The calls that wait for a decision."""
    return reader.worded(await service.conversations.approvals(who, everyones=everyones))


@router.get("/approvals/{approval}")
async def get_decision(approval: str, who: Who, service: Serving, reader: Reading) -> Decided | None:
    """Who decided it, and how. Null while it waits."""
    return reader.worded(await service.conversations.decision(who, approval))


@router.post("/approvals/{approval}", status_code=202)
async def decide_approval(approval: str, body: Decision, who: Who, service: Serving) -> Started:
    """Approves or rejects one call, once, and the task goes on."""
    journal = await service.conversations.load_approval(who, approval)
    _, after = service.conversations.decide(who, approval, body.approve, body.reason, for_task=body.for_task)
    return Started(conversation=journal.id, after=after)
