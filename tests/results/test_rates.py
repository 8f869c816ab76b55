import pytest

from lenscheck.results import Result
from lenscheck.results.rates import Tally, wilson


def test_wilson_interval_matches_published_values():
    # Newcombe (1998), Statistics in Medicine 17, table I.
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_errors_and_skips_stay_out_of_the_pass_rate():
    tally = Tally()
    common = {"case_id": "a", "rubric": "faithfulness", "reason": "", "model": "m"}
    tally.add(Result(status="error", **common))
    tally.add(Result(status="skipped", **common))
    assert (tally.pass_rate, tally.interval, tally.mean_score) == (None, None, None)
    tally.add(Result(status="scored", rating=4, score=0.75, passed=True, **common))
    assert (tally.pass_rate, tally.mean_score, tally.errors, tally.skipped) == (1, 0.75, 1, 1)
