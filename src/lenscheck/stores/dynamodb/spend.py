"""Each UTC day's spend on the model."""

import random
from datetime import UTC, datetime

from lenscheck.stores.dynamodb.items import from_dynamo, to_dynamo
from lenscheck.stores.dynamodb.table import Table

SHARDS = 8  # one item takes 1,000 writes a second


def _shards() -> list[str]:
    return [f"spend#{datetime.now(UTC):%Y-%m-%d}#{shard}" for shard in range(SHARDS)]


def add_spend(table: Table, dollars: float) -> None:
    table.update(random.choice(_shards()), "spend", "ADD dollars :dollars", {":dollars": round(dollars, 10)})


def spent_today(table: Table) -> float:
    items = table.get_all([to_dynamo({"pk": shard, "sk": "spend"}) for shard in _shards()], consistent=True)
    return float(sum(from_dynamo(item)["dollars"] for item in items))
