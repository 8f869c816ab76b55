import csv
import io

from lenscheck.reports import listing
from lenscheck.results.query import ResultQuery
from lenscheck.stores.dynamodb.items import result_item
from tests.reports.judged import result


def test_deployment_gives_slices_and_columns_that_its_index_does_not_hold(pipeline, monkeypatch):
    results = [
        result(case_id="1", metadata={"tenant": "=acme"}, findings=[{"path": "lines[0].unit"}]),
        result(True, case_id="2", metadata={"tenant": "=acme"}),
        result(True, case_id="3", metadata={"tenant": 7}),
    ]
    for one in results:
        pipeline.store.series.announce(one)
        pipeline.dynamodb.put_item(TableName=pipeline.table, Item=result_item(one, "verdict"))

    def counts(*options):
        rows = pipeline.cli("breakdown", "--json", "--by", *options).rows
        return [(row["value"], row["passed"], row["failed"]) for row in rows]

    assert counts("tenant") == [("=acme", 1, 1), ("7", 1, 0)]
    assert counts("agent") == [("default", 2, 1)]
    assert counts("field") == [("lines[].unit", 2, 1)]
    assert counts("field", "--where", "tenant==acme") == [("lines[].unit", 1, 1)]
    assert "50.0% (9%-91%)" in pipeline.cli("breakdown", "--by", "tenant").out
    assert "not before --until" in pipeline.cli("breakdown", "--by", "agent", "--since", "1d", "--until", "2d").err
    assert "KEY=VALUE" in pipeline.cli("results", "--where", "tenant").err
    rows = csv.DictReader(io.StringIO(pipeline.cli("results", "--csv").out))
    assert [row["metadata.tenant"] for row in rows] == ["7", "'=acme", "'=acme"]

    monkeypatch.setitem(listing.MAX_LISTED, "passed", 0)
    assert all(one.metadata for one in listing.results_for_report(pipeline.store, ResultQuery()))
