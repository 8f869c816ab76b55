"""Notes the uploads that `forget` removed, so that ingest does not report a late event for one as an error."""

import time

from lenscheck.stores.dynamodb.items import to_dynamo
from lenscheck.stores.dynamodb.table import Table
from lenscheck.text.hashing import digest

KEPT_SECONDS = 18 * 86_400  # as long as an event can stay in the intake queue and then its dead-letter queue


def note_forgotten(table: Table, uri: str) -> None:
    expires_at = int(time.time()) + KEPT_SECONDS
    table.put(to_dynamo({"pk": f"forgotten#{digest(uri)}", "sk": "file", "expires_at": expires_at}))


def was_forgotten(table: Table, uri: str) -> bool:
    return bool(table.get(f"forgotten#{digest(uri)}", "file"))
