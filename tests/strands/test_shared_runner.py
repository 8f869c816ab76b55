from unittest.mock import Mock

import pytest
from strands.models import BedrockModel, Model
from strands_evals.types import ImageData

from lenscheck import LenscheckError
from lenscheck.strands import MultimodalFaithfulnessEvaluator, MultimodalOutputEvaluator
from tests.judges.asking import blocks
from tests.media.pages import page
from tests.standin.server import Reply, StandIn
from tests.strands.experiments import BUILT_IN, case, run, run_async

MODEL = "us.anthropic.claude-sonnet-4-6"


def cases(count):
    return [case(f"{number}.00", ImageData(source=page())) for number in range(count)]


def caches_the_case(bedrock):
    return [any("cachePoint" in block for block in blocks(call)) for call in bedrock.calls]


@pytest.mark.parametrize("running", [run, run_async])
def test_later_evaluators_read_the_case_that_the_first_cached(bedrock, running):
    running(cases(12), [MultimodalFaithfulnessEvaluator(), MultimodalOutputEvaluator("Is polite.")])
    assert caches_the_case(bedrock) == [True] * 24
    later = [call.usage for call in bedrock.calls if call.rubrics == ["custom"]]
    assert [usage["cacheWriteInputTokens"] for usage in later] == [0] * 12
    assert all(usage["cacheReadInputTokens"] > usage["inputTokens"] for usage in later)


@pytest.mark.parametrize("running", [run, run_async])
def test_evaluator_alone_with_its_model_does_not_cache_the_case(bedrock, running):
    running(cases(2), [MultimodalFaithfulnessEvaluator(), MultimodalOutputEvaluator("Is polite.", MODEL)])
    assert caches_the_case(bedrock) == [False] * 4


def test_evaluator_stops_caching_cases_when_no_other_follows_it(bedrock):
    evaluators = [kind() for kind in BUILT_IN]
    run(cases(3), evaluators[:1])
    assert caches_the_case(bedrock) == [True, False, False]


def test_rerun_pays_only_for_the_case_that_changed(bedrock):
    run([case("1"), case("2")], [MultimodalFaithfulnessEvaluator()])
    assert run([case("1"), case("3")], [MultimodalFaithfulnessEvaluator()]).test_passes == [True, True]
    assert [call.response for call in bedrock.calls] == ["1", "2", "3"]


def test_same_evaluator_works_once_refused_access_is_mended(bedrock):
    evaluators = [MultimodalFaithfulnessEvaluator()]
    bedrock.script = lambda call: Reply.error("AccessDeniedException")
    assert run([case()], evaluators).reasons[0].startswith("Evaluator error: Bedrock refused")
    bedrock.script = None
    assert run([case()], evaluators).test_passes == [True]


def test_bedrock_model_is_called_through_its_own_client(bedrock):
    with StandIn() as own:
        model = BedrockModel(model_id=MODEL, region_name="us-east-2", endpoint_url=own.url, temperature=0)
        evaluator = MultimodalFaithfulnessEvaluator(model)
        assert run([case()], [evaluator]).test_passes == [True]
    assert ([call.model for call in own.calls], bedrock.calls) == ([MODEL], [])
    assert evaluator.to_dict()["model_id"] == MODEL


def test_request_options_of_a_bedrock_model_are_refused():
    with pytest.raises(LenscheckError, match="max_tokens, temperature cannot be used"):
        MultimodalFaithfulnessEvaluator(BedrockModel(model_id=MODEL, temperature=0.7, max_tokens=99))


def test_model_of_another_provider_is_refused():
    with pytest.raises(LenscheckError, match="not on Bedrock"):
        MultimodalFaithfulnessEvaluator(Mock(spec=Model))
