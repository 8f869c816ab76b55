import pytest

from benchmarks.faults import fault_run

pytestmark = [pytest.mark.stack, pytest.mark.slow]


def test_failing_calls_repeated_messages_and_killed_workers_lose_nothing(tmp_path):
    outcome = fault_run(tmp_path, cases=30, kills=1)
    assert outcome.calls_failed
    assert outcome.workers_killed
    assert outcome.holds, outcome
