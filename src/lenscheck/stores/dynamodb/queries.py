"""Finds stored results by key, newest first."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

from lenscheck.results import Result, timestamp
from lenscheck.stores.dynamodb.items import result_of
from lenscheck.stores.dynamodb.keys import BY_OUTCOME, BY_TIME, case_key, outcome_key
from lenscheck.stores.dynamodb.series import Series, SeriesIndex
from lenscheck.stores.dynamodb.table import Item, Table

if TYPE_CHECKING:
    from types_boto3_dynamodb import DynamoDBClient

PAGE = 100


@dataclass(frozen=True)
class Selection:
    agent: str | None = None
    rubric: str | None = None
    version: str | None = None
    case_id: str | None = None
    since: datetime | None = None
    failed: bool = False
    errors: bool = False

    @property
    def outcomes(self) -> list[str]:
        return ["failed"] * self.failed + ["error"] * self.errors

    @property
    def start(self) -> str:
        return timestamp(self.since) if self.since else "0"

    def admits(self, item: Item) -> bool:
        wanted = {"agent": self.agent, "rubric": self.rubric, "version": self.version}
        return (
            all(value in (None, item[name].get("S")) for name, value in wanted.items())
            and item["judged_at"]["S"] >= self.start
            and (not self.outcomes or item.get("outcome", {}).get("S", "").partition("#")[0] in self.outcomes)
        )


class ResultQueries:
    def __init__(self, client: "DynamoDBClient", table: str) -> None:
        self.table = Table(client, table)
        self.series = SeriesIndex(self.table)

    def find(self, selection: Selection) -> Iterator[Result]:
        if selection.case_id is not None:
            items = self.table.query("pk = :case", {":case": case_key(selection.case_id)})
            return map(result_of, sorted(filter(selection.admits, items), key=_judged_at, reverse=True))
        entries = self.entries(selection)
        return map(result_of, entries if selection.outcomes else self.whole(entries))

    def whole(self, entries: Iterable[Item]) -> Iterator[Item]:
        entries = iter(entries)
        while page := list(islice(entries, PAGE)):
            # An error that is rewritten meanwhile can be listed twice, and BatchGetItem refuses a repeated key.
            keys = {(one["pk"]["S"], one["sk"]["S"]): {"pk": one["pk"], "sk": one["sk"]} for one in page}
            items = self.table.get_all(list(keys.values()))
            yield from sorted(items, key=_judged_at, reverse=True)

    def count_errors(self, series: Series, since: datetime) -> int:
        values = {":key": outcome_key("error", series.rubric, series.agent), ":start": timestamp(since)}
        pages = self.table.pages("outcome = :key AND judged_at >= :start", values, IndexName=BY_OUTCOME, Select="COUNT")
        return sum(page["Count"] for page in pages)

    def entries(self, selection: Selection) -> Iterator[Item]:
        """Whole items for failures and errors; otherwise short entries, with the score but not the reason."""
        streams = []
        for series in self.series.find(selection.agent, selection.rubric):
            if series.active_until >= selection.start:
                outcomes = [outcome_key(outcome, series.rubric, series.agent) for outcome in selection.outcomes]
                streams += [self._newest(BY_OUTCOME, "outcome", key, selection) for key in outcomes]
                streams += [] if outcomes else [self._newest(BY_TIME, "series", series.key, selection)]
        return filter(selection.admits, heapq.merge(*streams, key=_judged_at, reverse=True))

    def _newest(self, index: str, attribute: str, key: str, selection: Selection) -> Iterator[Item]:
        options: dict[str, Any] = {"ScanIndexForward": False, "PaginationConfig": {"PageSize": PAGE}}
        values = {":key": key, ":start": selection.start}
        return self.table.query(f"{attribute} = :key AND judged_at >= :start", values, IndexName=index, **options)


def _judged_at(item: Item) -> str:
    return str(item["judged_at"]["S"])
