"""Which upstreams may take a request, and in which order."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ferry.errors import NotFoundError
from ferry.gateway.upstreams.upstream import UpstreamRoute
from ferry.i18n import t
from ferry.settings.gateway import DEFAULT_MODEL


@dataclass(frozen=True)
class ModelChoice:
    name: str = DEFAULT_MODEL
    # Whether what is limited to these groups exists for the one who asks.
    belongs: Callable[[Sequence[str]], bool] = lambda groups: not groups
    conversation: str = ""  # Anything that stays the same throughout one.
    pictures: bool = False
    opening: bool = False  # Whether this is its first request, so that no server has it in its cache yet.


def names_for(upstreams: Sequence[UpstreamRoute], choice: ModelChoice) -> list[str]:
    return list(dict.fromkeys(each.pool for each in upstreams if each.pool and choice.belongs(each.groups)))


def no_such_model(name: str, names: Sequence[str]) -> NotFoundError:
    quoted = ", ".join(f'"{each}"' for each in names)
    return NotFoundError(
        t("There is no model {name!r} for you. Choose one of: {quoted}.", name=name[:80], quoted=quoted)
    )


def in_order(upstreams: Sequence[UpstreamRoute], choice: ModelChoice) -> list[UpstreamRoute]:
    """As in the settings. Those of one name stand together, in an order that is the conversation's own."""
    pools: dict[object, list[UpstreamRoute]] = {}
    for each in upstreams:
        if choice.belongs(each.groups) and choice.name in (DEFAULT_MODEL, each.pool):
            pools.setdefault(each.pool or each, []).append(each)

    def rank(upstream: UpstreamRoute) -> tuple[bool, bytes]:
        # Rendezvous hashing needs no memory, and moves only the conversations of a server that comes or goes.
        weight = hashlib.sha256(ascii((choice.conversation, upstream.key)).encode()).digest()
        return choice.opening and len(upstream.queue.running) >= upstream.queue.capacity, weight

    return [each for pool in pools.values() for each in (sorted(pool, key=rank) if pool[1:] else pool)]
