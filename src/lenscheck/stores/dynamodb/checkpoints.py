"""Keeps a case's unfinished work in the table."""

import time
from dataclasses import dataclass

from lenscheck.stores.dynamodb.items import to_dynamo
from lenscheck.stores.dynamodb.table import Table

KEPT_SECONDS = 18 * 86_400  # as long as a message can stay in the case queue and then the dead-letter queue


def checkpoints_key(case_hash: str) -> str:
    return f"checkpoint#{case_hash}"


@dataclass
class TableCheckpoints:
    table: Table
    case_hash: str
    added: bool = False

    def get(self, key: str) -> str | None:
        value: str | None = self.table.get(checkpoints_key(self.case_hash), key).get("value")
        return value

    def put(self, key: str, value: str) -> None:
        expires_at = int(time.time()) + KEPT_SECONDS
        item = {"pk": checkpoints_key(self.case_hash), "sk": key, "value": value, "expires_at": expires_at}
        self.table.put_if(to_dynamo(item), "attribute_not_exists(pk)", {})
        self.added = True
