from contextlib import ExitStack

import pytest

from ferry.gateway.faults import BusyError
from ferry.gateway.queue import FairQueue


def test_users_take_turns_however_many_requests_each_sends():
    queue, served = FairQueue("It", capacity=1, limit=9), []
    places = {}
    for user in "aaaabbc":
        stack = ExitStack()
        places[stack.enter_context(queue.join(user))] = stack
    while queue.running:
        served.append(queue.running[0].user)
        places[queue.running[0]].close()
    assert "".join(served) == "abcabaa"


async def test_one_user_cannot_fill_the_queue_against_the_others():
    queue = FairQueue("It", capacity=1, limit=3)
    with ExitStack() as stack:
        *_, last = (stack.enter_context(queue.join("batch")) for _ in range(4))
        with pytest.raises(BusyError):
            stack.enter_context(queue.join("batch"))
        assert stack.enter_context(queue.join("ada")).position == 1
        with pytest.raises(BusyError):
            await last.moved()
    assert queue.running == queue.waiting == []
