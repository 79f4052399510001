"""A bounded queue in front of a model, in which users take turns however much each of them sends."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ferry.gateway.faults import BusyError

RETRY_AFTER = 5


@dataclass(eq=False)
class Ticket:
    user: str
    turn: tuple[int, int]  # The round in which it is served, then the order of arrival.
    position: int = 0  # Zero once admitted.
    refusal: BusyError | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    async def moved(self) -> None:
        """Raises: BusyError if its place went to a user with fewer requests waiting."""
        await self.changed.wait()
        self.changed.clear()
        if self.refusal:
            raise self.refusal


class FairQueue:
    def __init__(self, name: str, capacity: int, limit: int) -> None:
        self.name, self.capacity, self.limit = name, capacity, limit
        self.running: list[Ticket] = []
        self.waiting: list[Ticket] = []
        self._round = 0
        self._arrivals = itertools.count()

    @contextmanager
    def join(self, user: str) -> Iterator[Ticket]:
        """Raises: BusyError when the queue is full."""
        if displaced := self.displaced_by(user):
            self.waiting.remove(displaced)
            displaced.refusal = self._refusal()
            displaced.changed.set()
        rounds = [each.turn[0] + 1 for each in self.running + self.waiting if each.user == user]
        ticket = Ticket(user, (max([self._round, *rounds]), next(self._arrivals)))
        self.waiting.append(ticket)
        self._advance()
        ticket.changed.clear()
        try:
            yield ticket
        finally:
            for place in (self.running, self.waiting):
                if ticket in place:
                    place.remove(ticket)
            self._advance()

    def displaced_by(self, user: str) -> Ticket | None:
        """Who would have to make room for this user. Raises: BusyError if nobody has more than a fair share."""
        if len(self.running) < self.capacity or len(self.waiting) < self.limit:
            return None
        counts = Counter(each.user for each in self.waiting)
        greedy = [each for each in self.waiting if counts[each.user] > counts[user] + 1]
        if not greedy:
            raise self._refusal()
        return greedy[-1]

    def _refusal(self) -> BusyError:
        return BusyError(f"{self.name} is busy and its queue is full. Try again in a few seconds.", RETRY_AFTER)

    def _advance(self) -> None:
        self.waiting.sort(key=lambda each: each.turn)
        while self.waiting and len(self.running) < self.capacity:
            admitted = self.waiting.pop(0)
            self._round = max(self._round, admitted.turn[0])
            self.running.append(admitted)
            admitted.position = 0
            admitted.changed.set()
        for position, ticket in enumerate(self.waiting, 1):
            if ticket.position != position:
                ticket.position = position
                ticket.changed.set()
