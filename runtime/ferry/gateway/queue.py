"""A bounded queue in front of a model, in which one user's backlog never gets another refused."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ferry.gateway.faults import BusyError
from ferry.i18n import t
from ferry.turns import Ticket, Turns

RETRY_AFTER = 5


class FairQueue(Turns):
    tells_positions = True

    def __init__(self, name: str, capacity: int, limit: int) -> None:
        super().__init__(capacity)
        self.name, self.limit = name, limit

    @contextmanager
    def join(self, user: str) -> Iterator[Ticket]:
        """Raises: BusyError when the queue is full."""
        if displaced := self.displaced_by(user):
            self.waiting.remove(displaced)
            displaced.refusal = self._refusal()
            displaced.changed.set()
        with super().join(user) as ticket:
            yield ticket

    def displaced_by(self, user: str) -> Ticket | None:
        """Who would have to make room for this user. Raises: BusyError if nobody has more than a fair share."""
        if len(self.waiting) < self.limit or (len(self.running) < self.capacity and not self.has_share(user)):
            return None
        counts = Counter(each.user for each in self.running + self.waiting)
        greediest = max(reversed(self.waiting), key=lambda each: counts[each.user], default=None)
        if greediest is None or counts[greediest.user] <= counts[user] + 1:
            raise self._refusal()
        return greediest

    def _refusal(self) -> BusyError:
        return BusyError(
            t("{name} is busy and its queue is full. Try again in a few seconds.", name=self.name), RETRY_AFTER
        )
