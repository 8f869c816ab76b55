from datetime import datetime, timedelta

import pytest

from tests.upgrade.fixtures import FIXTURES, read_lines


@pytest.fixture(params=["usual", "long_edge"])
def stored(request, time_machine):
    """What the release stored under one set of settings. The clock is set to just after, so that nothing ages."""
    folder = FIXTURES / request.param
    [status] = read_lines(folder / "deployment/status.jsonl")
    time_machine.move_to((datetime.fromisoformat(status["monitor_ran_at"]) + timedelta(minutes=1)).timestamp())
    return folder
