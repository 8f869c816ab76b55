"""Writes one delivery's results to the table, under a lease."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Lock

from botocore.exceptions import BotoCoreError, ClientError

from lenscheck.cases import Case, place_of
from lenscheck.errors import TransientError
from lenscheck.results import Result, timestamp
from lenscheck.results.usage import Charge, Usage
from lenscheck.stores.dynamodb.items import result_item, result_of, to_dynamo
from lenscheck.stores.dynamodb.keys import case_key, unjudged_key, verdict_key
from lenscheck.stores.dynamodb.series import SeriesIndex
from lenscheck.stores.dynamodb.spend import add_spend
from lenscheck.stores.dynamodb.table import Table
from lenscheck.text.hashing import digest


class ResultWriter:
    def __init__(self, table: Table, retention_days: int | None = None) -> None:
        self.table = table
        self._retention_days = retention_days
        self._series = SeriesIndex(table)

    def write(self, result: Result, address: str, retry_before: str = "", place: str = "") -> bool:
        """Returns False if the table has this result already. `address` is a hash of the case as it was written.

        `place` is the file and line that an error's reason begins with. It is ignored when errors are compared.
        """
        self._series.announce(result)
        # Stamped now, because the monitor reads only a little behind the clock.
        result = result.model_copy(update={"judged_at": datetime.now(UTC)})
        if is_verdict(result):
            return self.table.put_if(
                result_item(result, verdict_key(result), self._retention_days), "attribute_not_exists(pk)", {}
            )
        same = result.model_dump(include={"case_hash", "rubric_version", "model", "mode"})
        differs = " OR ".join(f"#{name} <> :{name}" for name in same)
        differs += " OR (attribute_exists(judge_settings) AND judge_settings <> :settings)"
        return self.table.put_if(
            result_item(result, unjudged_key(result.rubric, address), self._retention_days),
            f"attribute_not_exists(pk) OR NOT contains(reason, :cause) OR {differs} OR judged_at < :retry",
            {f":{name}": value for name, value in same.items()}
            | {":cause": result.reason.removeprefix(place), ":retry": retry_before or "0"}
            | {":settings": result.judge_settings},
            ExpressionAttributeNames={f"#{name}": name for name in same},
        )


def is_verdict(result: Result) -> bool:
    """Whether the result is the judge's final answer: a score, or a skip by the judge itself."""
    return result.status != "error" and not result.left_out


class TableRecorder:
    def __init__(
        self, writer: ResultWriter, keep_case: Callable[[], str], until: float, retry_before: str, *, budgeted: bool
    ):
        """`keep_case` stores the case and gives its address. The lease lasts `until` that epoch time.

        An error that was paid for is tried again only if it is older than `retry_before`, which a redrive sets.
        If `budgeted`, spend is saved after each call, for the next to see. Otherwise once a case is enough.
        """
        self.written: list[Result] = []
        self.usage = Usage()
        self.dollars = 0.0
        self._writer = writer
        self._table = writer.table
        self._keep_case = keep_case
        self._until = until
        self._retry_before = retry_before
        self._budgeted = budgeted
        self._source: str | None = None
        self._unsaved_dollars = 0.0
        self._present: set[str] = set()
        self._lock = Lock()

    @contextmanager
    def claim(self, case: Case, case_hash: str) -> Iterator[Sequence[Result]]:
        lease, holder = f"lease#{case_hash}", uuid.uuid4().hex
        item = to_dynamo({"pk": lease, "sk": "lease", "holder": holder, "expires_at": int(self._until) + 1})
        free = "attribute_not_exists(pk) OR expires_at < :now OR holder = :holder"
        if not self._table.put_if(item, free, {":now": int(time.time()), ":holder": holder}):
            raise TransientError("another worker is judging this case")
        try:
            self._kept_source()  # before any call, so that a failure to store the case wastes no verdict
            yield self._earlier_results(case, case_hash)
        finally:
            try:
                self._save_spend()
            finally:
                self._table.delete(lease, "lease", "holder = :holder", {":holder": holder})

    def record(self, case: Case, result: Result) -> None:
        result = result.model_copy(update={"source": self._kept_source()})
        if self._writer.write(result, _address(case), self._retry_before, place_of(case.source or "")):
            self.written.append(result)

    def clear_errors(self, case: Case, results: Sequence[Result]) -> None:
        """A verdict replaces the error of its rubric, whether it was given now or found in the table."""
        for key in {unjudged_key(result.rubric, _address(case)) for result in results if is_verdict(result)}:
            if key in self._present:
                self._table.delete(case_key(case.id), key)

    def spend(self, charge: Charge) -> None:
        with self._lock:
            self.usage += charge.usage
            self.dollars += charge.dollars or 0
            self._unsaved_dollars += charge.dollars or 0
        if self._budgeted:
            # Raising here would lose the verdict just paid for. The end of the claim tries again.
            with suppress(BotoCoreError, ClientError):
                self._save_spend()

    def _save_spend(self) -> None:
        with self._lock:
            if self._unsaved_dollars:
                add_spend(self._table, self._unsaved_dollars)
                self._unsaved_dollars = 0

    def _kept_source(self) -> str:
        with self._lock:
            self._source = self._source or self._keep_case()
            return self._source

    def _earlier_results(self, case: Case, case_hash: str) -> list[Result]:
        """Verdicts come last, so that they prevail over an error for the same content under another address."""
        results = []
        for item in self._table.query("pk = :case", {":case": case_key(case.id)}, ConsistentRead=True):
            self._present.add(item["sk"]["S"])
            if item["case_hash"].get("S") == case_hash:
                results.append(result_of(item))
        return sorted((one for one in results if is_verdict(one) or self._is_paid_error(one)), key=is_verdict)

    def _is_paid_error(self, result: Result) -> bool:
        return result.usage != Usage() and timestamp(result.judged_at) >= self._retry_before


def _address(case: Case) -> str:
    return digest(case.text_hash, case.images)
