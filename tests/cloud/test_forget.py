import json
from contextlib import suppress

import pytest

import lenscheck.capture
from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.forget import deletion, messages
from lenscheck.cloud.forget.plan import make_plan
from lenscheck.cloud.unsent_events import unsent_message
from lenscheck.results.labels import Label
from lenscheck.results.query import ResultQuery
from lenscheck.stores.dynamodb.checkpoints import TableCheckpoints
from tests.cloud.holdings import holdings
from tests.functions.test_long_runs import SMALL_WINDOWS, throttle_after
from tests.judges.runs import run
from tests.pipeline import png

FORGET = ("forget", "--where", "tenant=SECRET", "--yes")


def row(pipeline, tenant, id, **fields):
    given = {"response": f"{tenant} total", "rubrics": ["faithfulness"], "metadata": {"tenant": tenant}}
    return pipeline.case(id=id, **given | fields)


def held(pipeline):
    return holdings(pipeline.deployment)


def keep_versions(pipeline):
    pipeline.s3.put_bucket_versioning(Bucket=pipeline.bucket, VersioningConfiguration={"Status": "Enabled"})


def fill(pipeline):
    own = pipeline.put("images/SECRET.png", png("red"))
    bad = {"id": "SECRET-bad", "tenant": "SECRET", "image": own}
    rows = [row(pipeline, "SECRET", "same"), row(pipeline, "b", "same"), row(pipeline, "SECRET", "SECRET-2", image=own)]
    pipeline.upload("inbox/mixed.jsonl", *rows, bad, {"id": "bad", "tenant": "b"})
    pipeline.upload("inbox/SECRET.jsonl", row(pipeline, "SECRET", "3"))
    pipeline.send({"tenant": "SECRET"})
    pipeline.drain()
    [result] = pipeline.results(case_id="SECRET-2")
    TableCheckpoints(pipeline.store.table, result.case_hash).put("window", "SECRET notes")
    for one in (result, *pipeline.results(case_id="same")):
        fields = one.model_dump(include=set(Label.model_fields))
        pipeline.store.label(Label(**fields, reviewer="first", note=one.metadata["tenant"]))
    waiting = row(pipeline, "SECRET", "4", image=pipeline.put("images/SECRET-4.png", png("blue")))
    pipeline.send(waiting, row(pipeline, "b", "4"), queue_url=pipeline.waiting_queue_url)
    pointer = {"_case_uri": pipeline.deployment.cases.keep(json.dumps(row(pipeline, "SECRET", "5")))}
    pipeline.send(pointer, queue_url=pipeline.dead_letter_queue_url)


def check_only_the_other_tenant_is_left(pipeline):
    assert [label.note for label in pipeline.deployment.store.labels(ResultQuery())] == ["b"]
    assert [name for name, text in held(pipeline).items() if "SECRET" in name + text] == []
    assert sorted((one.case_id, one.status) for one in pipeline.results()) == [("bad", "error"), ("same", "scored")]
    assert [json.loads(body) for body in pipeline.take(pipeline.waiting_queue_url)] == [row(pipeline, "b", "4")]
    assert pipeline.take(pipeline.dead_letter_queue_url) == []
    lines = pipeline.s3.get_object(Bucket=pipeline.bucket, Key="inbox/mixed.jsonl")["Body"].read().decode().split("\n")
    assert lines == ["", json.dumps(row(pipeline, "b", "same")), "", "", '{"id": "bad", "tenant": "b"}']
    assert pipeline.s3.get_object(Bucket=pipeline.bucket, Key="images/page.png")["Body"].read() == png()


def test_tenant_is_removed_everywhere_and_the_rewrite_is_not_judged(pipeline):
    fill(pipeline)
    before = held(pipeline)
    shown = pipeline.cli(*FORGET[:-1])
    assert all(words in shown.err for words in ("results: 5", "images: 2", "messages: 2", "Nothing was deleted"))
    assert held(pipeline) == before

    assert pipeline.cli(*FORGET).code == 0
    pipeline.configure(model="us.amazon.nova-pro-v1:0")  # a new judge would pay for any row that came again
    calls = len(pipeline.bedrock.calls)
    pipeline.drain()

    assert len(pipeline.bedrock.calls) == calls
    check_only_the_other_tenant_is_left(pipeline)


@pytest.mark.slow
def test_interrupted_after_every_write_it_still_removes_everything_with_old_versions(pipeline, monkeypatch):
    keep_versions(pipeline)
    pipeline.put("images/SECRET.png", png("green"))
    pipeline.s3.delete_object(Bucket=pipeline.bucket, Key="images/SECRET.png")
    fill(pipeline)
    monkeypatch.setattr(deletion, "_each", lambda delete, things: list(map(delete, things)))
    deployment, writes = Deployment.local(pipeline.state), []

    def allow_one_write(model, params, **_):
        if model.name.startswith(("Delete", "Put")) and "forgotten#" not in str(params):
            if writes:
                raise KeyboardInterrupt
            writes.append(model.name)

    for service in ("s3", "sqs", "dynamodb"):
        deployment.client(service).meta.events.register("before-parameter-build", allow_one_write)
    for _ in range(40):
        writes.clear()
        with suppress(KeyboardInterrupt):
            deletion.carry_out(make_plan(deployment, ResultQuery(where={"tenant": "SECRET"})), deployment)
            break
    pipeline.drain()
    check_only_the_other_tenant_is_left(pipeline)


@pytest.mark.parametrize("versioned", [False, True])
def test_files_not_yet_ingested_give_only_the_other_rows_and_no_error(pipeline, versioned):
    if versioned:
        keep_versions(pipeline)
    pipeline.upload("inbox/mixed.jsonl", row(pipeline, "SECRET", "1"), row(pipeline, "b", "2"))
    pipeline.upload("inbox/own.jsonl", row(pipeline, "SECRET", "3"))
    pipeline.cli(*FORGET)
    pipeline.drain()
    assert [(one.case_id, one.status) for one in pipeline.results()] == [("2", "scored")]


def test_captured_run_that_is_half_judged_goes_with_its_notes_but_not_a_queued_cases_image(pipeline):
    pipeline.configure(**SMALL_WINDOWS)
    throttle_after(pipeline, 1)
    capture = lenscheck.capture.attach(None, f"s3://{pipeline.bucket}")
    capture.record(run(3) | {"id": "SECRET", "tenant": "SECRET"})
    assert capture.flush()
    pipeline.ingest()
    assert pipeline.judge()
    before = held(pipeline)
    assert any(name.startswith("checkpoint#") for name in before)
    shared = next(name for name in before if name.startswith("images/") and "page.png" not in name)
    pipeline.send(row(pipeline, "b", "queued", image=f"s3://{pipeline.bucket}/{shared.partition('?')[0]}"))

    assert pipeline.cli(*FORGET).code == 0

    left = [name for name in held(pipeline) if name.startswith(("checkpoint#", "cases/", "inbox/", "images/"))]
    assert sorted(left) == sorted([shared, "images/page.png?null"])
    assert "SECRET" not in str(held(pipeline))
    assert [json.loads(body)["id"] for body in pipeline.take(pipeline.queue_url)] == ["queued"]


def test_preview_names_an_old_version_that_takes_other_rows_with_it(pipeline):
    keep_versions(pipeline)
    uri = pipeline.upload("inbox/a.jsonl", row(pipeline, "SECRET", "1"), row(pipeline, "b", "2"))
    pipeline.upload("inbox/a.jsonl", row(pipeline, "b", "3"))
    assert f"with other cases' rows: {uri}" in pipeline.cli(*FORGET[:-1]).err


def test_sweep_counts_what_it_did_not_reach_before_the_first_messages_came_back(pipeline, monkeypatch):
    pipeline.send(*"abc")
    first = pipeline.sqs.receive_message(QueueUrl=pipeline.queue_url, VisibilityTimeout=0)["Messages"]
    monkeypatch.setattr(messages, "_receive", lambda *_: first)
    assert messages.sweep(pipeline.sqs, pipeline.queue_url, lambda *_: False) == 2


def test_id_that_two_agents_use_needs_the_agent(pipeline):
    pipeline.send(row(pipeline, "a", "1", agent="one"), row(pipeline, "a", "1", agent="two"))
    pipeline.drain()
    assert pipeline.cli("forget", "--yes").code == 2
    assert "--agent" in pipeline.cli("forget", "--case", "1", "--yes").err
    assert pipeline.cli("forget", "--case", "1", "--agent", "one", "--yes").code == 0
    assert [one.agent for one in pipeline.results()] == ["two"]


def test_backfilled_results_and_unsent_events_go_too(pipeline, tmp_path):
    (tmp_path / "old.jsonl").write_text("\n".join(json.dumps(row(pipeline, one, one)) for one in ("SECRET", "b")))
    pipeline.cli("submit", tmp_path / "old.jsonl", "--backfill")
    pipeline.ingest()
    pipeline.send(*pipeline.take(pipeline.waiting_queue_url))
    pipeline.drain()
    items = [json.loads(text) for name, text in held(pipeline).items() if name.startswith("case#")]
    assert [item["backfill"] for item in items] == [{"BOOL": True}] * 2
    pipeline.send(*map(unsent_message, items), queue_url=pipeline.unsent_events_queue_url)

    assert pipeline.cli(*FORGET).code == 0
    pipeline.drain()

    assert "SECRET" not in str(held(pipeline))
    assert [one.case_id for one in pipeline.results()] == ["b"]
    assert [json.loads(body)["pk"] for body in pipeline.take(pipeline.unsent_events_queue_url)] == ["case#b"]
