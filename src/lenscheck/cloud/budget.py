"""What limits the bill: which cases are sampled, and whether today's budget is spent."""

from datetime import UTC, date, datetime

from lenscheck.cases import Case
from lenscheck.settings import SamplingSettings
from lenscheck.stores.dynamodb.spend import spent_today
from lenscheck.stores.dynamodb.table import Table
from lenscheck.text.hashing import digest


def sampling_rate(case: Case, sampling: SamplingSettings) -> float:
    return sampling.agents.get(case.agent, sampling.rate)


def is_sampled(case: Case, sampling: SamplingSettings) -> bool:
    """By a hash, so that a redelivery gets the same answer, and a higher rate keeps the cases of a lower one."""
    return int(digest("sampling", case.text_hash, length=12), 16) / 16**12 < sampling_rate(case, sampling)


class Budget:
    def __init__(self, table: Table, daily_usd: float | None) -> None:
        self._table = table
        self._daily_usd = daily_usd
        self._spent_on: date | None = None

    def is_spent(self) -> bool:
        """Read afresh for each call, so that only the calls in flight can overshoot it."""
        today = datetime.now(UTC).date()
        if self._daily_usd is not None and self._spent_on != today and spent_today(self._table) >= self._daily_usd:
            self._spent_on = today
        return self._spent_on == today
