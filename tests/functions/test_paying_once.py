import time
from itertools import count
from threading import Event

import botocore.handlers
import pytest

from lenscheck.stores.dynamodb.spend import spent_today
from lenscheck.stores.dynamodb.table import Table
from lenscheck_functions import judge
from tests.pipeline import png
from tests.standin.server import Reply

ONE = ["faithfulness"]
OFF_THE_SCALE = Reply.answer({"reason": "Fine.", "issues": [], "judgeable": True, "rating": 7})


def paid(pipeline):
    return sorted(call.rubrics[0] for call in pipeline.bedrock.calls if call.status == 200)


def test_redelivered_case_is_paid_for_and_counted_once(pipeline):
    for _ in range(2):
        pipeline.send(pipeline.case(agent="reader"))
        pipeline.drain()
    results = pipeline.results()
    assert len(paid(pipeline)) == len(results) == sum(pipeline.metric("Results")) == 4
    assert pipeline.metric("Passed", Rubric="faithfulness", Agent="reader") == [1]
    cost = pytest.approx(sum(result.cost_usd for result in results))
    assert sum(pipeline.metric("CostUsd")) == cost
    assert spent_today(Table(pipeline.dynamodb, pipeline.table)) == cost


def test_duplicates_in_flight_together_are_paid_for_and_counted_once(pipeline, monkeypatch):
    refusals, all_refused = count(1), Event()

    def note_refusal(parsed, **_):
        if parsed.get("Error", {}).get("Code") == "ConditionalCheckFailedException" and next(refusals) == 4:
            all_refused.set()

    def answer_once_the_others_were_refused_the_lease(call):
        all_refused.wait(60)

    hooks = [*botocore.handlers.BUILTIN_HANDLERS, ("after-call.dynamodb.PutItem", note_refusal)]
    monkeypatch.setattr(botocore.handlers, "BUILTIN_HANDLERS", hooks)
    pipeline.bedrock.script = answer_once_the_others_were_refused_the_lease
    pipeline.send(*[pipeline.case()] * 5)
    assert len(pipeline.judge()) == 4
    pipeline.drain()
    assert len(paid(pipeline)) == len(pipeline.results()) == sum(pipeline.metric("Results")) == 4


def test_lease_of_a_dead_worker_holds_until_it_expires(pipeline):
    pipeline.send(pipeline.case(rubrics=ONE))
    pipeline.bedrock.script = lambda call: Reply.error("ThrottlingException") if call.number == 0 else None
    pipeline.refused["dynamodb:DeleteItem"] = "InternalServerError"
    pipeline.judge()
    pipeline.refused.clear()
    assert len(pipeline.judge()) == 1
    assert paid(pipeline) == []

    lease = next(params["Item"] for _, params in pipeline.calls if "holder" in params.get("Item", {}))
    pipeline.dynamodb.put_item(TableName=pipeline.table, Item=lease | {"expires_at": {"N": str(int(time.time()) - 2)}})
    assert pipeline.judge() == []
    assert paid(pipeline) == ONE


def test_partly_finished_case_pays_only_for_the_rest(pipeline):
    pipeline.bedrock.script = lambda call: Reply.error("ServiceUnavailableException") if call.rubrics == ONE else None
    pipeline.send(pipeline.case())
    assert len(pipeline.judge()) == 1
    assert len(pipeline.results()) == 3
    pipeline.bedrock.script = None
    pipeline.drain()
    assert paid(pipeline) == sorted(result.rubric for result in pipeline.results())
    assert sum(pipeline.metric("Results")) == 4


def test_batch_whose_reply_was_lost_is_not_paid_for_again(pipeline):
    pipeline.send(*(pipeline.case(id=name, rubrics=ONE) for name in "abc"))
    event = {"Records": pipeline.receive(pipeline.queue_url)}
    assert [pipeline.invoke(judge, event) for _ in range(2)] == [{"batchItemFailures": []}] * 2
    assert len(paid(pipeline)) == sum(pipeline.metric("Results")) == 3


def test_changed_response_or_image_under_one_id_keeps_every_result(pipeline):
    for response, colour in [("84.20", "white"), ("INVENTED", "white"), ("INVENTED", "red")]:
        pipeline.put("images/page.png", png(colour))
        pipeline.send(pipeline.case(id="a", response=response, rubrics=ONE))
        pipeline.drain()
    assert [result.passed for result in pipeline.results(case_id="a")] == [False, False, True]


def test_unusable_reply_is_an_error_that_redelivery_does_not_pay_for(pipeline):
    pipeline.bedrock.script = lambda call: OFF_THE_SCALE
    for _ in range(2):
        pipeline.send(pipeline.case(rubrics=ONE))
        pipeline.drain()
    assert [(result.status, result.score) for result in pipeline.results()] == [("error", None)]
    assert len(paid(pipeline)) == 2
    assert pipeline.metric("Passed", Rubric="faithfulness") == []


def test_same_error_under_a_changed_rubric_is_paid_for_once_more_only(pipeline):
    pipeline.bedrock.script = lambda call: OFF_THE_SCALE
    for criteria in ("Is it short?", "Is it brief?", "Is it brief?"):
        pipeline.send(pipeline.case(id="a", rubrics=[{"name": "short", "criteria": criteria}]))
        pipeline.drain()
    assert len(paid(pipeline)) == 4


def test_faulty_case_sent_twice_is_one_error(pipeline):
    for _ in range(2):
        pipeline.send(pipeline.case(image="/srv/page.png", rubrics=ONE))
        pipeline.drain()
    assert len(pipeline.results()) == sum(pipeline.metric("Errors")) == 1


def test_verdict_is_kept_when_its_spend_cannot_be_noted(pipeline):
    pipeline.send(pipeline.case(id="first", rubrics=ONE))
    pipeline.drain()
    pipeline.refused["dynamodb:UpdateItem"] = "ThrottlingException"
    pipeline.send(pipeline.case(id="second", rubrics=ONE))
    pipeline.judge()
    pipeline.refused.clear()
    pipeline.drain()
    assert len(paid(pipeline)) == len(pipeline.results()) == sum(pipeline.metric("Results")) == 2


def test_nothing_is_paid_for_while_the_case_cannot_be_stored(pipeline):
    pipeline.refused["s3:PutObject"] = "SlowDown"
    pipeline.send(pipeline.case())
    assert len(pipeline.judge()) == 1
    assert pipeline.bedrock.calls == []
