import pytest

from tests.monitoring.drops import PLANTED, SPREAD, named

SEEDS = range(20)


@pytest.mark.parametrize("name", PLANTED)
def test_planted_cause_is_named_and_nothing_else(name):
    before, now, place = PLANTED[name]
    found = [named(seed, before, now) for seed in SEEDS]
    assert all(one in ([], [place]) for one in found)
    assert found.count([place]) >= 18


@pytest.mark.parametrize("name", SPREAD)
def test_drop_across_all_traffic_names_nothing(name):
    assert not any(named(seed, *SPREAD[name]) for seed in SEEDS)
