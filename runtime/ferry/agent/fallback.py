"""Which model a task has. It keeps that one through a failure, and steps down only after retries."""

import asyncio
import time
from collections.abc import Callable, Sequence

from ferry.gateway.choice import ModelChoice
from ferry.gateway.faults import BusyError, UnavailableError
from ferry.gateway.gateway import PATIENCE, Gateway
from ferry.gateway.route import Route
from ferry.i18n import t
from ferry.store.events import AssistantSaid, Event
from ferry.store.journal import Journal

PAUSES: tuple[float, ...] = (0.5, 1, 2)
LAST_MODELS_PAUSES: tuple[float, ...] = (4, 8)
# No further retry starts this long after the first failure. A server that is silent takes minutes to fail.
RETRY_SECONDS = 60


class Fallback:
    def __init__(self, gateway: Gateway, choice: Callable[[], ModelChoice], journal: Journal) -> None:
        """`choice` is the user's as they are now. Raises: FerryError where there is no model for them."""
        self._gateway, self.choice = gateway, choice
        routes = self._routes()
        own, earlier = _last_route(journal.of_task(AssistantSaid)), _last_route(journal.events)
        # A conversation stays with the server of a pool that has it in its cache.
        alike = [route for route in routes if _are_alike(route, routes[0]) and route.key == earlier]
        self._route = next((route for route in routes if route.key == own), (alike or routes)[0])
        self._failures: dict[Route, str] = {}
        self._tries, self._since = 0, 0.0

    @property
    def route(self) -> Route:
        """The task's own, unless a reload has replaced it, or its user has lost the group that it is limited to."""
        if self._route not in (routes := self._routes()):
            self._route = next((route for route in routes if route.key == self._route.key), routes[0])
        return self._route

    def _routes(self) -> list[Route]:
        self._gateway.require_known(choice := self.choice())
        if not (routes := self._gateway.routes(choice)):
            raise self._gateway.none_answered()
        return routes

    def answered(self) -> None:
        self._tries, self._failures = 0, {}

    async def recover(self, error: UnavailableError | BusyError) -> str:
        """Wait for the next try, or step down and say so. Raises: the failure, once nothing is left to try."""
        others = [route for route in self._routes() if route is not self.route and route not in self._failures]
        pauses = PAUSES if others or self.route.resting or isinstance(error, BusyError) else PAUSES + LAST_MODELS_PAUSES
        self._since = self._since if self._tries else time.monotonic()
        in_time = time.monotonic() - self._since < RETRY_SECONDS and (error.retry_after or 0) <= PATIENCE
        if self._tries < len(pauses) and in_time:
            self._tries += 1
            await asyncio.sleep(max(pauses[self._tries - 1], error.retry_after or 0))
            return ""
        if isinstance(error, BusyError):
            raise error
        self._gateway.give_up(self.route, error)
        self._failures[self.route] = str(error)
        if not others:
            raise self._gateway.none_answered(self._failures.values())
        failed, self._route, self._tries = self.route, others[0], 0
        if failed.pool and failed.pool == self._route.pool:
            return ""
        return t(
            "The model {model} does not answer, so {other_model} goes on with this task.",
            model=failed.model,
            other_model=self.route.model,
        )


def _last_route(events: Sequence[Event]) -> str:
    return next((event.route for event in reversed(events) if event.type == "assistant" and event.route), "")


def _are_alike(one: Route, other: Route) -> bool:
    return bool(one.pool) and (one.pool, one.vision, one.resting) == (other.pool, other.vision, other.resting)
