import json

import pyarrow
import pytest
from pyarrow import parquet

from tests.pipeline import png

ONE = ["faithfulness"]


def row(**fields):
    return {"image": "page.png", "instruction": "Total?", "response": "84.20", "rubrics": ONE} | fields


def submit(pipeline, folder, *rows, image=None):
    folder.mkdir(exist_ok=True)
    (folder / "page.png").write_bytes(image or png())
    (folder / "cases.jsonl").write_text("\n".join(one if isinstance(one, str) else json.dumps(one) for one in rows))
    pipeline.cli("submit", folder / "cases.jsonl")
    pipeline.drain()


def upload(pipeline, *rows, key="inbox/cases.jsonl"):
    pipeline.upload(key, *(one if isinstance(one, str) else one | {"image": pipeline.image} for one in rows))
    pipeline.drain()


def errors(pipeline):
    return sorted(result.case_id for result in pipeline.results(errors=True))


@pytest.mark.parametrize("stored_by_release", [False, True])
def test_damaged_image_that_is_fixed_and_submitted_again_leaves_no_error(pipeline, tmp_path, stored_by_release):
    submit(pipeline, tmp_path, row(), image=png()[:60])
    assert len(errors(pipeline)) == 1
    for item in pipeline.dynamodb.scan(TableName=pipeline.table)["Items"] if stored_by_release else []:
        older = {name: value for name, value in item.items() if name not in ("text_hash", "write_id")}
        pipeline.dynamodb.put_item(TableName=pipeline.table, Item=older)
    submit(pipeline, tmp_path, "", row())
    assert [result.status for result in pipeline.results()] == ["scored"]
    assert "0 cases with errors" in pipeline.cli("redrive").err


def test_row_that_names_another_image_or_rubric_loses_its_error(pipeline, tmp_path):
    (tmp_path / "scan.svg").write_text("<svg></svg>")
    submit(pipeline, tmp_path, row(id="a", image="scan.svg"), row(id="b", rubrics=["faithfulnes"]))
    assert errors(pipeline) == ["a", "b"]
    submit(pipeline, tmp_path, row(id="a"), row(id="b"))
    assert errors(pipeline) == []


def test_error_of_another_case_under_the_same_id_stays(pipeline):
    damaged = pipeline.put("images/damaged.png", png()[:60])
    pipeline.send(pipeline.case(id="a", image=damaged, rubrics=ONE))
    pipeline.drain()
    pipeline.put("images/damaged.png", png())
    others = [{}, {"image": damaged, "response": "other"}, {"image": damaged, "agent": "other"}]
    pipeline.send(*(pipeline.case(id="a", rubrics=ONE, **fields) for fields in others))
    pipeline.drain()
    assert errors(pipeline) == ["a"]


def test_rows_of_one_file_that_differ_only_in_their_image_keep_their_own_errors(pipeline, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/page.png").write_bytes(png()[:60])
    for _ in range(2):
        submit(pipeline, tmp_path, row(id="a", image="other/page.png"), row(id="a"))
    assert errors(pipeline) == ["a"]


@pytest.mark.parametrize("submitted", [False, True])
def test_bad_rows_lose_their_errors_as_their_file_is_fixed(pipeline, tmp_path, submitted):
    def send(*rows):
        submit(pipeline, tmp_path, *rows) if submitted else upload(pipeline, *rows)
        return errors(pipeline)

    assert send(row(), "{oops", row(id="b", instruction=None)) == ["b", "cases.jsonl line 2"]
    assert send(row(), row(id="b", instruction=None), row(id="c")) == ["b"]
    assert send(row(id="b")) == []
    assert not [item for item in pipeline.dynamodb.scan(TableName=pipeline.table)["Items"] if "errors" in item]


def test_file_that_is_fixed_loses_its_error(pipeline):
    for key in ("inbox/a.json", "inbox/b.json"):
        upload(pipeline, "", key=key)
    upload(pipeline, row(), key="inbox/a.json")
    assert errors(pipeline) == ["inbox/b.json"]


def test_csv_whose_every_row_was_bad_loses_its_errors_once_its_header_is_fixed(pipeline, tmp_path):
    for column, left in [("instrucion", 1), ("instruction", 0)]:
        (tmp_path / "cases.csv").write_text(f"image,{column},response\n{pipeline.image},Total?,84.20\n")
        pipeline.cli("submit", tmp_path / "cases.csv")
        pipeline.ingest()
        assert len(errors(pipeline)) == left


def test_table_that_ingest_refused_loses_its_error_once_it_is_submitted(pipeline, tmp_path):
    parquet.write_table(pyarrow.Table.from_pylist([pipeline.case()]), tmp_path / "cases.parquet")
    uri = pipeline.put("inbox/cases.parquet", (tmp_path / "cases.parquet").read_bytes())
    pipeline.ingest()
    assert errors(pipeline) == ["inbox/cases.parquet"]
    pipeline.cli("submit", uri)
    pipeline.ingest()
    assert errors(pipeline) == []


def test_other_cases_under_the_same_file_name_clear_no_error(pipeline, tmp_path):
    upload(pipeline, row(id="a"), "{oops", row(id="b", instruction=None))
    upload(pipeline, row(id="c"), row(id="d"))
    upload(pipeline, row(id="a"), row(id="b"), key="inbox/other/cases.jsonl")
    submit(pipeline, tmp_path / "monday", row(id="e", instruction=None))
    submit(pipeline, tmp_path / "tuesday", row(id="e"))
    assert errors(pipeline) == ["b", "cases.jsonl line 2", "e"]


def test_bad_message_loses_its_error_when_it_is_sent_fixed(pipeline):
    pipeline.send(*(pipeline.case(id="a", agent=agent, instruction=None) for agent in ("one", "two")))
    pipeline.drain()
    pipeline.send(pipeline.case(id="a", agent="one", rubrics=ONE))
    pipeline.drain()
    assert [error.agent for error in pipeline.results(errors=True)] == ["two"]
