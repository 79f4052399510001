"""Sharing a few slots between users, who take turns however much each of them asks for."""

import asyncio
import itertools
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from ferry.errors import FerryError

T = TypeVar("T")


@dataclass(eq=False)
class Ticket:
    user: str
    turn: tuple[int, int]  # The round in which it is served, then the order of arrival.
    position: int = 0  # Zero once admitted.
    refusal: FerryError | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    async def moved(self) -> None:
        """Raises: its refusal, if its place went to another user."""
        await self.changed.wait()
        self.changed.clear()
        if self.refusal:
            raise self.refusal


class Turns:
    """A fair semaphore. A slot cannot be taken back, so no one user is given all of them."""

    tells_positions = False  # Whether a ticket is woken at each move, and not only when it is admitted.

    def __init__(self, capacity: int, *, share: int | None = None) -> None:
        self.capacity = capacity
        self.running: list[Ticket] = []
        self.waiting: list[Ticket] = []
        self._share = share
        self._round = 0
        self._arrivals = itertools.count()

    @property
    def share(self) -> int:
        """The most slots that one user holds. Unless it was given, all but an eighth."""
        return self._share or max(self.capacity - math.ceil(self.capacity / 8), 1)

    def resize(self, capacity: int) -> None:
        self.capacity = capacity
        self._advance()

    def has_share(self, user: str) -> bool:
        return sum(each.user == user for each in self.running) >= self.share

    @contextmanager
    def join(self, user: str) -> Iterator[Ticket]:
        """For a caller that has something to do while its ticket waits."""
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

    @asynccontextmanager
    async def slot(self, user: str) -> AsyncIterator[None]:
        with self.join(user) as ticket:
            while ticket.position:
                await ticket.moved()
            yield

    def _advance(self) -> None:
        self.waiting.sort(key=lambda each: each.turn)
        held, share = Counter(each.user for each in self.running), self.share
        while len(self.running) < self.capacity:
            ready = (each for each in self.waiting if held[each.user] < share)
            admitted = min(ready, key=lambda each: held[each.user], default=None)
            if admitted is None:
                break
            self.waiting.remove(admitted)
            self.running.append(admitted)
            held[admitted.user] += 1
            self._round = max(self._round, admitted.turn[0])
            admitted.position = 0
            admitted.changed.set()
        for position, ticket in enumerate(self.waiting, 1):
            if ticket.position != position:
                ticket.position = position
                if self.tells_positions:
                    ticket.changed.set()


_thread_turns = Turns(4, share=1)
_threads = ThreadPoolExecutor(_thread_turns.capacity, "ferry-work")


async def in_thread(user: str, work: Callable[[], T]) -> T:
    """Run Python code whose time grows with a user's input, off the event loop and one piece at a time for each user.

    No cure for one long call into C, such as a regular expression that backtracks: that keeps the GIL.
    """
    async with _thread_turns.slot(user):
        done = asyncio.get_running_loop().run_in_executor(_threads, work)
        try:
            return await asyncio.shield(done)
        except asyncio.CancelledError:
            # A thread cannot be stopped, and a user who hangs up must not get another one meanwhile.
            await asyncio.gather(done, return_exceptions=True)
            raise
