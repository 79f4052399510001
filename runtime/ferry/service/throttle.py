"""Slows down guessing: past a few free tries, each failure doubles the wait."""

import math
import time
from collections.abc import Callable

from ferry.errors import FerryError
from ferry.i18n import t

LONGEST_WAIT = 300
_FORGOTTEN_AFTER = 900


class SlowDownError(FerryError):
    def __init__(self, seconds: int) -> None:
        super().__init__(t("Too many failed sign-ins. Try again in {seconds} s.", seconds=seconds))
        self.retry_after = seconds


class Throttle:
    def __init__(self, free: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._free = free
        self._clock = clock
        self._tries: dict[str, tuple[int, float]] = {}

    def count(self, key: str) -> None:
        """Count a try as failed until it is forgiven, so that many at once gain nothing.

        Raises: SlowDownError.
        """
        now = self._clock()
        self._tries = {other: tried for other, tried in self._tries.items() if now - tried[1] < _FORGOTTEN_AFTER}
        tries, last = self._tries.get(key, (0, now))
        if tries >= self._free and (wait := last + min(2 ** (tries - self._free + 1), LONGEST_WAIT) - now) > 0:
            raise SlowDownError(math.ceil(wait))
        self._tries[key] = (tries + 1, now)

    def forgive(self, key: str) -> None:
        if key in self._tries:
            tries, last = self._tries[key]
            self._tries[key] = (tries - 1, last)

    def reset(self, key: str) -> None:
        self._tries.pop(key, None)
