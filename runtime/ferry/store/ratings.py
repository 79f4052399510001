"""What users thought of answers. A rating goes with its conversation."""

from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import delete, insert, select

from ferry.store.database import Database
from ferry.store.schema import conversations, ratings


class Rating(BaseModel, frozen=True):
    conversation: str
    user: str
    task: int = Field(description="The number of the event that asked.")
    good: bool
    comment: str
    question: str = Field(description="Its start.")
    answer: str = Field(description="Its start.")
    model: str
    at: float


class RatingStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, rating: Rating) -> None:
        with self._database.begin(durable=False) as connection:
            connection.execute(insert(ratings).prefix_with("OR REPLACE"), rating.model_dump(exclude={"user"}))

    def remove(self, conversation: str, task: int) -> None:
        with self._database.begin_even_if_full(durable=False) as connection:
            connection.execute(delete(ratings).where(ratings.c.conversation == conversation, ratings.c.task == task))

    def of_conversation(self, conversation: str) -> list[Rating]:
        return self._select(ratings.c.conversation == conversation)

    def latest(self, *, good: bool, before: float | None, limit: int) -> list[Rating]:
        earlier = [] if before is None else [ratings.c.at < before]
        return self._select(ratings.c.good == good, *earlier, limit=limit)

    def _select(self, *conditions: Any, limit: int | None = None) -> list[Rating]:
        query = select(ratings, conversations.c.user).join(conversations).where(*conditions)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(ratings.c.at.desc()).limit(limit))
            return [Rating.model_validate(row._mapping) for row in rows]
