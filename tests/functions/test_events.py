import json
from pathlib import Path

import pytest

from lenscheck_functions import monitor

EVENTS = Path(__file__).parents[2] / "events"
FOUR = ["correctness", "faithfulness", "instruction_following", "overall_quality"]
# The queue, the key at which a case must be waiting, and the results.
EXPECTED = {
    "s3-notification": ("intake_queue_url", "inbox/run 12:30/año+1.json", [("stored", "faithfulness")]),
    "eventbridge-object-created": ("intake_queue_url", "inbox/100%25 a+b.json", [("stored", "faithfulness")]),
    "s3-test-event": ("intake_queue_url", None, []),
    "case": ("queue_url", None, [("inv-1042", "currency"), ("inv-1042", "faithfulness")]),
    "case-strands-names": ("queue_url", None, [("chart-7", rubric) for rubric in FOUR]),
    "case-pointer": ("queue_url", "{_case_uri}", [("stored", "faithfulness")]),
}


def test_every_sample_has_an_expectation():
    assert {file.stem for file in EVENTS.glob("*.json")} == {*EXPECTED, "monitor-schedule", "result-failed"}


@pytest.mark.parametrize("name", EXPECTED)
def test_sample_message_gives_its_results(pipeline, name):
    queue, key, expected = EXPECTED[name]
    body = (EVENTS / f"{name}.json").read_text().replace("example-bucket", pipeline.bucket)
    if key:
        key = key.format(**json.loads(body)).removeprefix(f"s3://{pipeline.bucket}/")
        pipeline.upload(key, pipeline.case(id="stored", rubrics=["faithfulness"]))
        pipeline.take(pipeline.intake_queue_url)
    pipeline.send(body, queue_url=getattr(pipeline, queue))

    assert pipeline.ingest() + pipeline.judge() == []
    results = pipeline.results()
    assert sorted((result.case_id, result.rubric) for result in results) == expected
    assert all(result.status == "scored" for result in results)


def test_schedule_runs_the_monitor(pipeline):
    event = json.loads((EVENTS / "monitor-schedule.json").read_text())
    assert pipeline.invoke(monitor, event) == {"faithfulness": 0}
    assert pipeline.metric("MonitorRuns") == [1]
    assert pipeline.metric("AgentsInAlarm.faithfulness") == [0]
