import json

import pytest

from tests.pipeline import png

ONE = ["faithfulness"]


def created(bucket, key):
    return {"detail-type": "Object Created", "detail": {"bucket": {"name": bucket}, "object": {"key": key}}}


def test_folder_markers_images_and_resource_forks_are_ignored(pipeline):
    for key in ("inbox/run/", "inbox/run.json/", "inbox/page.png", "inbox/._cases.json"):
        pipeline.put(key, b"not a case")
    assert pipeline.ingest() == []
    assert pipeline.take(pipeline.queue_url) == []
    assert pipeline.results() == []


def test_event_for_a_case_that_lenscheck_stored_is_ignored(pipeline):
    pipeline.upload("cases/stored.json", pipeline.case())
    pipeline.send(created(pipeline.bucket, "cases/stored.json"), queue_url=pipeline.intake_queue_url)
    assert pipeline.ingest() == []
    assert pipeline.take(pipeline.queue_url) == []


def test_image_is_found_beside_its_case_file(pipeline):
    pipeline.put("inbox/run 1/scans/a+b.png", png())
    pipeline.upload("inbox/run 1/CASES.JSONL", pipeline.case(image="scans\\a+b.png", rubrics=ONE))
    pipeline.drain()
    assert [result.status for result in pipeline.results()] == ["scored"]


def test_file_ingested_again_is_paid_for_and_counted_once(pipeline):
    for _ in range(2):
        pipeline.upload("inbox/cases.jsonl", pipeline.case(rubrics=ONE), "{oops")
        pipeline.drain()
    assert len(pipeline.bedrock.calls) == 1
    assert len(pipeline.results()) == sum(pipeline.metric("Results")) == 2
    assert sum(pipeline.metric("Errors")) == 1


def test_bad_row_is_counted_though_the_first_try_at_its_file_failed(pipeline):
    pipeline.upload("inbox/cases.jsonl", "{oops", pipeline.case(rubrics=ONE))
    pipeline.refused["sqs:SendMessageBatch"] = "RequestThrottled"
    assert len(pipeline.ingest()) == 1
    pipeline.refused.clear()
    pipeline.drain()
    assert sum(pipeline.metric("Errors")) == 1
    assert pipeline.metric("DeploymentFaults") == []


def test_large_case_travels_as_a_pointer(pipeline):
    response = "é" * 150_000
    pipeline.upload("inbox/cases.jsonl", pipeline.case(response=response, rubrics=ONE))
    pipeline.ingest()
    [body] = pipeline.take(pipeline.queue_url)
    assert json.loads(body)["_case_uri"].startswith(f"s3://{pipeline.bucket}/cases/")
    pipeline.send(body)
    pipeline.drain()
    assert [call.response for call in pipeline.bedrock.calls] == [response]


def test_file_deleted_before_it_is_read_is_an_error(pipeline):
    pipeline.upload("inbox/cases.jsonl", pipeline.case())
    pipeline.s3.delete_object(Bucket=pipeline.bucket, Key="inbox/cases.jsonl")
    assert pipeline.ingest() == []
    [error] = pipeline.results(errors=True)
    assert "was deleted" in error.reason


def test_message_that_is_no_event_fails_alone(pipeline):
    pipeline.send("oops", queue_url=pipeline.intake_queue_url)
    pipeline.upload("inbox/cases.jsonl", pipeline.case())
    assert [record["body"] for record in pipeline.ingest()] == ["oops"]
    assert len(pipeline.take(pipeline.queue_url)) == 1


@pytest.mark.parametrize("action", ["s3:GetObject", "sqs:SendMessageBatch", "dynamodb:PutItem"])
def test_denied_access_is_a_deployment_fault_and_the_file_is_kept(pipeline, action):
    pipeline.upload("inbox/cases.jsonl", pipeline.case(), "{oops")
    pipeline.refused[action] = "AccessDenied"
    assert len(pipeline.ingest()) == 1
    assert pipeline.metric("DeploymentFaults") == [1]


def test_case_file_that_ingest_does_not_read_is_an_error_with_the_remedy(pipeline):
    names = ["a.XLSX", "a.xls", "a.parquet", "a.ods", "a.jsonl.gz", "a.zip", "a.yaml", "a.csv.txt"]
    for name in [*names, "~$a.xlsx", "a.pdf", "a.json.png"]:
        pipeline.put(f"inbox/{name}", b"x")
    pipeline.drain()
    errors = pipeline.results(errors=True)
    assert sorted(error.case_id for error in errors) == sorted(f"inbox/{name}" for name in names)
    assert all("`lenscheck submit " in error.reason for error in errors)


def test_event_inside_an_sns_envelope_is_unwrapped(pipeline):
    pipeline.upload("inbox/cases.jsonl", pipeline.case())
    [event] = pipeline.take(pipeline.intake_queue_url)
    envelope = {"Type": "Notification", "TopicArn": "arn:aws:sns:us-east-1:123456789012:uploads", "Message": event}
    pipeline.send(envelope, queue_url=pipeline.intake_queue_url)
    assert pipeline.ingest() == []
    assert len(pipeline.take(pipeline.queue_url)) == 1


def test_json_that_is_no_s3_event_is_kept_and_reported(pipeline):
    bodies = [{}, pipeline.case(), {"detail-type": "Scheduled Event"}, {"Records": [{"eventName": "INSERT"}]}, "[]"]
    pipeline.send(*bodies, queue_url=pipeline.intake_queue_url)
    assert len(pipeline.ingest()) == sum(pipeline.metric("DeploymentFaults")) == len(bodies)
