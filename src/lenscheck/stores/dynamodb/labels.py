"""Labels in the table. Each is an item beside its case's results, without the `series` that marks a result."""

from collections import deque

from lenscheck.errors import TransientError
from lenscheck.results import timestamp
from lenscheck.results.labels import Label
from lenscheck.stores.dynamodb.items import from_dynamo, to_dynamo
from lenscheck.stores.dynamodb.keys import BY_OUTCOME, LABELS, case_key, label_key
from lenscheck.stores.dynamodb.table import Item, Table

ATTEMPTS = 3
RECENT_WRITES = 25


class TableLabels:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._recent: deque[tuple[str, str]] = deque(maxlen=RECENT_WRITES)

    def add(self, label: Label, expires_at: int | None) -> Label:
        for _ in range(ATTEMPTS):
            current, condition, values = self._current(label)
            kept = label.replacing(current)
            # The fields are in a map, so that the stream's filter cannot take a label's `passed` for a verdict's.
            item = {"pk": case_key(kept.case_id), "sk": label_key(kept), "case_hash": kept.case_hash}
            item |= {"outcome": LABELS, "judged_at": timestamp(kept.labelled_at)}
            rest = {"label": kept.model_dump(mode="json")} | ({"expires_at": expires_at} if expires_at else {})
            if self._table.put_if(to_dynamo(item | rest), condition, values):
                return kept
        raise TransientError("the label was changed elsewhere while it was being saved; try again")

    def remove(self, label: Label) -> None:
        current, condition, values = self._current(label)
        if current and label.removes(current):
            self._table.delete(case_key(label.case_id), label_key(label), condition, values)

    def read(self) -> list[Label]:
        """The index lags behind the table, so this process's latest writes are read from the table itself."""
        listed = self._table.query("outcome = :labels", {":labels": LABELS}, IndexName=BY_OUTCOME)
        recent = set(self._recent)
        items = [item for item in listed if (item["pk"]["S"], item["sk"]["S"]) not in recent]
        items += self._table.get_all([to_dynamo({"pk": pk, "sk": sk}) for pk, sk in recent], consistent=True)
        return [Label.model_validate(from_dynamo(item)["label"]) for item in items]

    def _current(self, label: Label) -> tuple[Label | None, str, Item]:
        """The stored label, and a condition that holds until someone changes it."""
        key = case_key(label.case_id), label_key(label)
        self._recent.append(key)
        if stored := self._table.get(*key).get("label"):
            return Label.model_validate(stored), "label = :read", {":read": stored}
        return None, "attribute_not_exists(pk)", {}
