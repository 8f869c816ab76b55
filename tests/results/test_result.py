import json
import math
from datetime import datetime

import pytest
from pydantic import ValidationError

from lenscheck.results import Result
from lenscheck.results.result import MAX_ISSUE_CHARACTERS, MAX_ISSUES, MAX_REASON_CHARACTERS


def result(**fields):
    return Result(**{"case_id": "a", "rubric": "r", "status": "error", "reason": "Why.", "model": "m", **fields})


@pytest.mark.parametrize(
    "fields",
    [{"score": 0}, {"status": "skipped", "passed": False}, {"status": "scored"}]
    + [{"status": "scored", "rating": 1, "passed": True, "score": score} for score in (None, math.nan)],
)
def test_only_a_scored_result_has_a_score_and_it_always_has_one(fields):
    with pytest.raises(ValidationError):
        result(**fields)


def test_long_text_is_cut_visibly_and_reads_back_the_same():
    long = result(reason="é" * 50_000, issues=["x" * 5000] * 60)
    assert (len(long.reason), long.reason[-1]) == (MAX_REASON_CHARACTERS, "…")
    assert (len(long.issues), len(long.issues[0])) == (MAX_ISSUES, MAX_ISSUE_CHARACTERS)
    assert long.issues[-1] == "(and 11 more)"
    assert Result.model_validate_json(long.model_dump_json()) == long


def test_time_is_written_in_utc_at_a_fixed_width():
    written = result(judged_at=datetime.fromisoformat("2026-01-02T03:00+02:00")).model_dump_json()
    assert json.loads(written)["judged_at"] == "2026-01-02T01:00:00.000000Z"
