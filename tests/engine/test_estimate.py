from pathlib import Path

import pytest

import lenscheck
from lenscheck.cases import CaseFile
from lenscheck.engine.estimate import estimate_price
from lenscheck.settings import load_settings

EXAMPLES = Path(__file__).parents[2] / "examples/cases.jsonl"


@pytest.mark.parametrize("options", [{}, {"mode": "combined"}, {"rubrics": ["faithfulness"]}])
def test_estimate_calls_nothing_and_is_near_what_the_run_then_costs(bedrock, options):
    estimate = estimate_price(load_settings(**options), CaseFile(EXAMPLES))
    assert bedrock.calls == []
    results = lenscheck.evaluate(EXAMPLES, **options)
    assert estimate.verdicts == len(results)
    assert estimate.cost_usd == pytest.approx(sum(result.cost_usd for result in results), rel=0.1)

    again = estimate_price(load_settings(**options), CaseFile(EXAMPLES))
    assert (again.cost_usd, again.cached) == (0, len(results))


def test_unknown_price_is_not_zero():
    estimate = estimate_price(load_settings(model="vendor.unknown-v1:0"), CaseFile(EXAMPLES))
    assert estimate.cost_usd is None
    assert "unknown price" in str(estimate)
