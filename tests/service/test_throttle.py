import pytest

from ferry.service.throttle import LONGEST_WAIT, SlowDownError, Throttle


def test_the_wait_doubles_up_to_a_limit_and_is_forgotten_in_time():
    now = 0
    throttle, waits = Throttle(free=2, clock=lambda: now), []
    throttle.count("alice")
    for _ in range(10):
        throttle.count("alice")
        with pytest.raises(SlowDownError) as slowed:
            throttle.count("alice")
        waits.append(slowed.value.retry_after)
        now += waits[-1]
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, LONGEST_WAIT, LONGEST_WAIT]

    now += 3600
    throttle.count("alice")
    throttle.count("alice")


def test_tries_that_succeed_never_add_up_but_do_not_wipe_out_failures():
    throttle = Throttle(free=2, clock=lambda: 0)
    throttle.count("office")
    for _ in range(10):
        throttle.count("office")
        throttle.forgive("office")
    throttle.count("office")
    with pytest.raises(SlowDownError):
        throttle.count("office")
