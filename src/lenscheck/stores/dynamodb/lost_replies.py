"""Counts the deliveries of a message that were paid for and gave no verdict."""

import time

from lenscheck.stores.dynamodb.table import Table

MAX_LOST_REPLIES = 4
KEPT_SECONDS = 86_400


def count_lost_reply(table: Table, message_hash: str) -> bool:
    """Returns False once the message has lost `MAX_LOST_REPLIES`, this one included."""
    return table.update(
        f"lost#{message_hash}",
        "lost",
        "ADD replies :one SET expires_at = :expiry",
        {":one": 1, ":expiry": int(time.time()) + KEPT_SECONDS, ":retries": MAX_LOST_REPLIES - 1},
        "attribute_not_exists(replies) OR replies < :retries",
    )
