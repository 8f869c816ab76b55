from concurrent.futures import ThreadPoolExecutor
from itertools import count
from queue import Queue
from threading import Barrier, Event
from types import SimpleNamespace

import pytest

from lenscheck.errors import ThrottledError
from lenscheck.providers import throttling

pytestmark = pytest.mark.usefixtures("short_waits")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(throttling, "time", clock)
    return clock


def throttled_for(seconds, clock):
    until = clock.now + seconds

    def call():
        clock.now += 60
        if clock.now <= until:
            raise ThrottledError("slow down")
        return "reply"

    return call


def test_ten_minutes_of_throttling_are_waited_out_each_time_even_after_a_quiet_hour(clock):
    pace = throttling.RateLimiter(4)
    for _ in range(2):
        clock.now += 3600
        assert pace(throttled_for(600, clock)) == "reply"


def test_throttling_that_never_ends_is_given_up_on(clock):
    with pytest.raises(ThrottledError):
        throttling.RateLimiter(4)(throttled_for(86_400, clock))


def test_fewer_calls_go_together_under_throttling_and_more_once_it_ends():
    pace, all_in_flight, numbers = throttling.RateLimiter(8), Barrier(8, timeout=30), count()
    let_in = Queue()
    pace(lambda: "the first goes alone")

    def call():
        if next(numbers) < 8:
            all_in_flight.wait()  # passes only with all eight in flight
            raise ThrottledError("slow down")
        let_in.put(answered := Event())
        answered.wait(30)

    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(pace, call) for _ in range(8)]
        in_flight = [let_in.get(timeout=30) for _ in range(4)]
        Event().wait(0.1)  # room for a fifth to get in, were it allowed
        held_back = let_in.empty()
        for answered in in_flight:
            answered.set()
        for _ in range(4):
            let_in.get(timeout=30).set()
        assert held_back
        assert [one.result() for one in calls] == [None] * 8

        all_eight = Barrier(8, timeout=30)
        assert sorted(pool.map(pace, [all_eight.wait] * 8)) == list(range(8))
