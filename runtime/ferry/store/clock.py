"""The time by which things are pruned. It follows the clock, but not across a leap."""

import time
from collections.abc import Callable

from sqlalchemy import delete, insert, select

from ferry.i18n import t
from ferry.store.database import Database
from ferry.store.schema import clock

DAY = 86_400
# A server may be off over a weekend. A longer gap looks the same as a wrong clock.
LONGEST_GAP = 3 * DAY
BELIEVED_AFTER = 7 * DAY


class Clock:
    def __init__(
        self, database: Database, wall: Callable[[], float] = time.time, running: Callable[[], float] = time.monotonic
    ) -> None:
        self._database, self._wall, self._running = database, wall, running
        self._ticked = running()
        with database.read() as connection:
            row = connection.execute(select(clock)).first()
        self._believed: float = row.believed if row else wall()
        self._doubted: float = row.doubted if row else 0

    def tick(self) -> float:
        """The time to prune by."""
        now, elapsed = self._wall(), self._running() - self._ticked
        self._ticked += elapsed
        self._believed += elapsed
        self._doubted = self._doubted + elapsed if now > self._believed + LONGEST_GAP else 0
        if now <= self._believed + LONGEST_GAP or self._doubted >= BELIEVED_AFTER:
            # Not back: a clock that was behind for a while would then seem to have leapt.
            self._believed, self._doubted = max(now, self._believed), 0
        with self._database.begin_even_if_full(durable=False) as connection:
            connection.execute(delete(clock))
            connection.execute(insert(clock).values(believed=self._believed, doubted=self._doubted))
        return min(now, self._believed)

    def doubt(self) -> str | None:
        ahead = self._wall() - self._believed
        if ahead <= LONGEST_GAP:
            return None
        return t(
            "The clock is {ahead:,.0f} days ahead of when Ferry last ran. If it is wrong, set it. Nothing is "
            "pruned by the new time until Ferry has run with it for {believed_after} days.",
            ahead=ahead / DAY,
            believed_after=BELIEVED_AFTER // DAY,
        )
