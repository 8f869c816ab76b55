import json

import pytest

from lenscheck.monitoring.state import SeriesState

QUALITY_METRICS = ("Results", "Errors", "Skipped")


@pytest.fixture
def submit(pipeline, tmp_path):
    pipeline.configure(alarms={"target": 0.99}, images={"grace_seconds": 0})

    def submit(rows, *options):
        rows = [{"rubrics": ["faithfulness"]} | row for row in rows]
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
        pipeline.cli("submit", tmp_path / "cases.jsonl", *options)
        judge_what_waits(pipeline)

    return submit


def judge_what_waits(pipeline):
    pipeline.drain()
    pipeline.send(*pipeline.take(pipeline.waiting_queue_url))  # as the monitor does, without its long poll
    pipeline.drain()


def failures(pipeline, name, count):
    return [pipeline.case(id=f"{name}{number}", response=f"INVENTED {number}") for number in range(count)]


def state(pipeline):
    return SeriesState.model_validate_json(pipeline.store.series.find(rubric="faithfulness")[0].state)


def test_backfill_can_be_read_but_moves_no_alarm_or_baseline(pipeline, submit):
    submit([pipeline.case(id="live")])
    pipeline.monitor()
    before, pipeline.log = state(pipeline), ""
    large = pipeline.case(id="large", context="word " * 14_000)
    submit([*failures(pipeline, "old", 5), large, pipeline.case(id="broken", rubrics=["nope"]), {}], "--backfill")

    assert pipeline.monitor() == {"faithfulness": 0}
    assert state(pipeline) == before
    assert not any(value for name in QUALITY_METRICS for value in pipeline.metric(name))
    listed = pipeline.cli("results", "--json").rows
    assert len(listed) == 9
    assert [row["case_id"] for row in listed if not row["backfill"]] == ["live"]
    assert (len(pipeline.results(failed=True)), len(pipeline.results(errors=True))) == (5, 2)

    submit(failures(pipeline, "new", 5))
    assert pipeline.monitor() == {"faithfulness": 1}
    (notice,) = [call["Message"] for name, call in pipeline.calls if name == "sns:Publish"]
    assert "old4" not in notice


def test_redriven_backfill_is_still_backfill_and_can_be_forgotten(pipeline, submit):
    submit([pipeline.case(id="late", image=f"s3://{pipeline.bucket}/images/late.png")], "--backfill")
    assert [(one.status, one.backfill) for one in pipeline.results()] == [("error", True)]
    pipeline.s3.copy_object(Bucket=pipeline.bucket, Key="images/late.png", CopySource=pipeline.image[5:])
    pipeline.cli("redrive")
    judge_what_waits(pipeline)
    assert [(one.status, one.backfill) for one in pipeline.results()] == [("scored", True)]
    pipeline.cli("forget", "--where", "agent=default", "--yes")
    assert pipeline.results(case_id="late") == []


def test_error_in_live_traffic_counts_though_a_backfill_met_it_first(pipeline, submit):
    broken = pipeline.case(id="broken", rubrics=["nope"])
    submit([broken], "--backfill")
    submit([broken])
    submit([broken], "--backfill")
    assert [one.backfill for one in pipeline.results()] == [False]
    assert sum(pipeline.metric("Errors")) == 1


def test_backfill_to_a_stack_of_an_earlier_version_is_refused(pipeline, tmp_path):
    outputs = pipeline.state / "outputs.json"
    outputs.write_text(json.dumps({k: v for k, v in json.loads(outputs.read_text()).items() if "event" not in k}))
    (tmp_path / "cases.jsonl").write_text(json.dumps(pipeline.case()))
    ran = pipeline.cli("submit", tmp_path / "cases.jsonl", "--backfill")
    assert (ran.code, pipeline.take(pipeline.intake_queue_url)) == (2, [])
    assert "lenscheck deploy" in ran.err
