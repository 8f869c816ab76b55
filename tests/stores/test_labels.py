"""How every ResultStore keeps people's labels."""

from dataclasses import replace

import pytest

from lenscheck.errors import CaseError, SetupError
from lenscheck.results import Result
from lenscheck.results.labels import Label
from lenscheck.results.query import ResultQuery
from lenscheck.stores.dynamodb.items import result_item
from lenscheck.stores.file import FileStore, save_results

ALL = ResultQuery()
RESULT = Result(
    case_id="x", case_hash="h", rubric="label", status="scored", rating=0, score=0, passed=False, reason="", model="m"
)


def label(rating=1, **fields):
    usual = {"case_id": "x", "case_hash": "h", "rubric": "label", "reviewer": "first"}
    return Label(**usual | fields, rating=rating, passed=None if rating is None else rating >= 0.5)


@pytest.fixture
def table_store(pipeline):
    pipeline.store.series.announce(RESULT)
    pipeline.store.table.put(result_item(RESULT, "label#1", retention_days=3))
    return pipeline.store


@pytest.fixture
def file_store(tmp_path):
    save_results(tmp_path / "run.jsonl", [RESULT], [])
    return FileStore(tmp_path / "run.jsonl")


@pytest.mark.parametrize("kind", ["table_store", "file_store"])
def test_store_keeps_one_label_per_reviewer_and_changes_no_result(request, kind):
    store = request.getfixturevalue(kind)
    store.label(label(None))
    first, second = label(0.7, note='<b>"é\u2028\n'), label(0, reviewer="second", origin="triage")
    assert [store.label(first), store.label(second)] == store.labels(ALL) == [first, second]
    assert store.labels(ResultQuery(agent="other")) == store.labels(ResultQuery(rubric="other")) == []
    for query in (ALL, ResultQuery(case_id="x"), ResultQuery(failed=True, errors=True)):
        assert list(store.find(query)) == [RESULT]

    assert store.label(label(0, origin="triage")) == first
    store.unlabel(label(0, origin="triage"))
    store.unlabel(second)
    assert store.labels(ALL) == [first]

    store.label(first.model_copy(update={"example": True}))
    store.unlabel(store.label(label(0)))
    assert [(one.rating, one.example) for one in store.labels(ALL)] == [(0, True)]
    with pytest.raises(CaseError, match="has no result"):
        store.label(label(case_hash="gone"))


def test_label_expires_with_its_result_and_a_colleague_sees_it(table_store, pipeline):
    given = table_store.label(label())
    items = list(table_store.table.query("pk = :case", {":case": "case#x"}))
    assert len(items) == 2
    assert items[0]["expires_at"] == items[1]["expires_at"]
    assert pipeline.deployment.store.labels(ALL) == [given]
    with pytest.raises(SetupError, match="lenscheck deploy"):
        replace(pipeline.deployment, event_bus=None).store.label(given)


def test_torn_line_loses_no_other_label(file_store, tmp_path, caplog):
    first = file_store.label(label())
    with (tmp_path / "run.jsonl.labels").open("ab") as file:
        file.write(b'{"case_id": "\xc3')
    assert file_store.labels(ALL) == [first]
    assert "not a whole label" not in caplog.text
    second = FileStore(tmp_path / "run.jsonl").label(label(reviewer="second"))
    assert file_store.labels(ALL) == [first, second]
    assert "line 2 is not a whole label" in caplog.text
