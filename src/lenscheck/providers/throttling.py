"""Rate limiting and retries for the terminal and Python. The judge function waits in its queue instead."""

import math
import random
import time
from collections.abc import Callable
from threading import Condition, Event
from typing import TypeVar

from lenscheck.errors import SetupError, ThrottledError, TransientError, UnreachableError

Reply = TypeVar("Reply")

ATTEMPTS = 6
MAX_THROTTLED_SECONDS = 900
FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 4


class RateLimiter:
    """Wraps a call with rate limiting and retries. Throttling halves the calls in flight; each reply adds one."""

    def __init__(self, max_in_flight: int) -> None:
        self._max_in_flight = max_in_flight
        # One call goes alone at first: the rest then read its prompt cache, and bad credentials fail only once.
        self._allowed = 1
        self._in_flight = 0
        self._changed = Condition()
        self._stopped = Event()
        self._ever_answered = False
        self._fault: SetupError | None = None
        self._throttled_since = math.inf
        self._last_cut = -math.inf

    def stop(self, fault: SetupError | None = None) -> None:
        """Lets the calls in flight finish. Later calls are not made: they raise the first `fault` given, if any."""
        with self._changed:
            self._fault = self._fault or fault
            self._stopped.set()
            self._changed.notify_all()

    def __call__(self, call: Callable[[], Reply]) -> Reply:
        failures = waits = 0
        while True:
            try:
                return self._call_when_allowed(call)
            except ThrottledError:
                if time.monotonic() - self._throttled_since > MAX_THROTTLED_SECONDS:
                    raise
            except TransientError as error:
                failures += 1
                if self._stopped.is_set():
                    raise (self._fault or error) from None
                if failures == ATTEMPTS:
                    if isinstance(error, UnreachableError) and not self._ever_answered:
                        self.stop(SetupError(str(error)))
                    raise (self._fault or error) from None
            self._stopped.wait(min(LONGEST_WAIT_SECONDS, FIRST_WAIT_SECONDS * 2**waits) * random.uniform(0.5, 1))
            waits = min(waits + 1, ATTEMPTS)

    def _call_when_allowed(self, call: Callable[[], Reply]) -> Reply:
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight < self._allowed or self._stopped.is_set())
            if self._stopped.is_set():
                raise TransientError("the run was stopped")
            self._in_flight += 1
        started = time.monotonic()
        try:
            reply = call()
            with self._changed:
                self._allowed = (
                    min(self._max_in_flight, self._allowed + 1) if self._ever_answered else self._max_in_flight
                )
                self._ever_answered, self._throttled_since = True, math.inf
            return reply
        except SetupError as fault:
            self.stop(fault)  # before the next call in line is let in
            raise
        except ThrottledError:
            with self._changed:
                self._throttled_since = min(self._throttled_since, started)
                if started > self._last_cut:  # calls that left before the last cut say nothing new
                    self._allowed, self._last_cut = max(1, self._in_flight // 2), time.monotonic()
            raise
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()
