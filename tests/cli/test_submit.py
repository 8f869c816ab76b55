import json

import pandas

from tests.pipeline import png

ROW = {"id": "a", "image": "año #1.png", "instruction": "Total?", "response": "84.20", "rubrics": ["faithfulness"]}


def case_file(folder, *rows, colour="white"):
    (folder / ROW["image"]).write_bytes(png(colour))
    (folder / "cases.jsonl").write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows))
    return folder / "cases.jsonl"


def test_file_submitted_twice_is_judged_once_with_its_image(pipeline, tmp_path):
    for _ in range(2):
        ran = pipeline.cli("submit", case_file(tmp_path, ROW))
        assert ran.code == 0
        assert ran.out.startswith(f"s3://{pipeline.bucket}/inbox/")
        assert f"`lenscheck results --local {pipeline.state}`" in ran.err
        pipeline.drain()
    assert [call.images for call in pipeline.bedrock.calls] == [[png()]]


def test_later_upload_does_not_change_the_image_of_a_waiting_case(pipeline, tmp_path):
    for colour in ("white", "red"):
        pipeline.cli("submit", case_file(tmp_path, ROW, colour=colour))
    pipeline.drain()
    assert {call.images[0] for call in pipeline.bedrock.calls} == {png("white"), png("red")}
    assert len(pipeline.results(case_id="a")) == 2


def test_bad_rows_keep_their_lines_and_the_rest_are_judged(pipeline, tmp_path):
    ran = pipeline.cli("submit", case_file(tmp_path, "", "{oops", ROW, "", ROW | {"id": "b", "image": "gone.png"}))
    assert ran.code == 3
    pipeline.drain()
    reasons = sorted(row["reason"] for row in pipeline.cli("results", "--errors", "--json").rows)
    assert [reason.partition(":")[0] for reason in reasons] == ["cases.jsonl line 2", "cases.jsonl line 5"]
    assert all(reason in ran.err for reason in reasons)
    assert [result.status for result in pipeline.results(case_id="a")] == ["scored"]


def test_row_of_a_spreadsheet_keeps_its_line(pipeline, tmp_path):
    (tmp_path / "a.png").write_bytes(png())
    rows = 'Image;Instruction;Response;Rubrics\r\na.png;Total?;"84,20\r\nEUR";faithfulness\r\ngone.png;Total?;1;\r\n'
    (tmp_path / "sheet.csv").write_bytes(rows.encode("utf-16"))
    assert pipeline.cli("submit", tmp_path / "sheet.csv").code == 3
    pipeline.drain()
    [error] = pipeline.results(errors=True)
    assert error.reason.startswith("sheet.csv")
    assert "line 4" in error.reason
    assert len(pipeline.bedrock.calls) == 1


def test_unreadable_file_is_refused_before_anything_is_uploaded(pipeline, tmp_path):
    (tmp_path / "cases.json").write_text('[{"id": 1},\n oops]')
    ran = pipeline.cli("submit", tmp_path / "cases.json")
    assert ran.code == 2
    assert "line 2" in ran.err
    assert pipeline.calls == []


def test_parquet_file_in_another_bucket_is_submitted_with_its_images(pipeline):
    pipeline.s3.create_bucket(Bucket=(other := f"{pipeline.bucket}-other"))
    row = {"file": "a.png", "instruction": "Total?", "answer": "84.20"}
    pipeline.s3.put_object(Bucket=other, Key="set/cases.parquet", Body=pandas.DataFrame([row]).to_parquet())
    pipeline.s3.put_object(Bucket=other, Key="set/a.png", Body=png("red"))
    ran = pipeline.cli("submit", f"s3://{other}/set/cases.parquet", "--column=image=file", "--column=response=answer")
    assert ran.code == 0
    pipeline.drain()
    assert {(call.images[0], call.response) for call in pipeline.bedrock.calls} == {(png("red"), "84.20")}
