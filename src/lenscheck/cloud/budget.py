"""Tells whether a deployment has spent today's budget."""

from datetime import UTC, date, datetime

from lenscheck.stores.dynamodb.spend import spent_today
from lenscheck.stores.dynamodb.table import Table


class Budget:
    def __init__(self, table: Table, daily_usd: float | None) -> None:
        self._table = table
        self._daily_usd = daily_usd
        self._spent_on: date | None = None

    def is_spent(self) -> bool:
        """Reads the table before each model call, so that only the calls in flight can overshoot it."""
        today = datetime.now(UTC).date()
        if self._daily_usd is not None and self._spent_on != today and spent_today(self._table) >= self._daily_usd:
            self._spent_on = today
        return self._spent_on == today
