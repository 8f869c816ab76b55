"""Each UTC day's spend on the model."""

import random
import secrets
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count

from lenscheck.stores.dynamodb.items import from_dynamo, to_dynamo
from lenscheck.stores.dynamodb.table import Table

SHARDS = 8  # one item takes 1,000 writes a second
SLOTS = 32  # of a shard, until they run short; this many keep the item under 1 KB
RECEIPT_SECONDS = 1200  # longer than a function can run, and so can retry


def _shards() -> list[str]:
    return [f"spend#{datetime.now(UTC):%Y-%m-%d}#{shard}" for shard in range(SHARDS)]


@dataclass(frozen=True)
class Slot:
    """An attribute of a shard, which holds the receipt of the last payment made through it."""

    shard: int
    name: str
    receipt: str = ""


def _any_slot(among: int) -> Slot:
    return Slot(random.randrange(SHARDS), f"r{random.randrange(among)}")


class Payment:
    """Adds to the day's spend once, however often its write is repeated.

    The write leaves a receipt in a slot that no other payment may use meanwhile, so a repeat finds it there.
    """

    def __init__(self, table: Table, dollars: float, own_slots: list[Slot]) -> None:
        """`own_slots` are those that this process has used and finished with."""
        self._table = table
        self._dollars = round(dollars, 10)
        self._own_slots = own_slots
        self._shards = _shards()
        self._receipt = f"{int(time.time())}{secrets.token_urlsafe(6)}"
        try:
            self._slot = own_slots.pop()
        except IndexError:
            self._slot = _any_slot(SLOTS)

    def save(self) -> None:
        """If it raises, it can be called again."""
        for collisions in count(1):
            if self._add() or self._was_added():
                break
            self._slot = _any_slot(SLOTS << collisions)
        self._own_slots.append(replace(self._slot, receipt=self._receipt))

    def _add(self) -> bool:
        slot, stale = self._slot, str(int(time.time()) - RECEIPT_SECONDS)
        return self._table.update(
            self._shards[slot.shard],
            "spend",
            f"SET {slot.name} = :receipt ADD dollars :dollars",
            {":dollars": self._dollars, ":receipt": self._receipt, ":previous": slot.receipt, ":stale": stale},
            f"attribute_not_exists({slot.name}) OR {slot.name} = :previous OR {slot.name} < :stale",
        )

    def _was_added(self) -> bool:
        return self._table.get(self._shards[self._slot.shard], "spend").get(self._slot.name) == self._receipt


def spent_today(table: Table) -> float:
    items = table.get_all([to_dynamo({"pk": shard, "sk": "spend"}) for shard in _shards()], consistent=True)
    return float(sum(from_dynamo(item)["dollars"] for item in items))
