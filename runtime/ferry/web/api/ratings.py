"""What users thought of answers."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import Field

from ferry.store.ratings import Rating
from ferry.web.auth import Admin, Serving, Who
from ferry.web.bodies import Body

router = APIRouter(tags=["Conversations"])

Task = Annotated[int, Path(ge=1, le=2**53, description="The number of the `user` event that asked.")]


class Opinion(Body, frozen=True):
    good: bool = Field(strict=True)
    comment: str = Field("", max_length=2000)


@router.get("/conversations/{conversation}/ratings")
async def list_ratings_in_conversation(conversation: str, who: Who, service: Serving) -> list[Rating]:
    return service.ratings.of(who, conversation)


@router.put("/conversations/{conversation}/ratings/{task}")
async def rate_answer(conversation: str, task: Task, body: Opinion, who: Who, service: Serving) -> Rating:
    """Admins see it, with the start of the question and of the answer."""
    return await service.ratings.give(who, conversation, task, body.good, body.comment)


@router.delete("/conversations/{conversation}/ratings/{task}", status_code=204)
async def withdraw_rating(conversation: str, task: Task, who: Who, service: Serving) -> None:
    await service.ratings.withdraw(who, conversation, task)


@router.get("/ratings")
def list_ratings(
    admin: Admin,
    service: Serving,
    good: bool = False,
    before: Annotated[float | None, Query(description="The `at` of the last one on the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[Rating]:
    """Everyone's bad ones, or their good ones, newest first."""
    return service.ratings.store.latest(good=good, before=before, limit=limit)
