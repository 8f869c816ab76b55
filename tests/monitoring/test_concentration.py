from functools import cache
from random import Random

import pytest

from lenscheck.monitoring.concentration import Traffic, concentrations
from tests.reports.judged import result

FIELDS = ("vat", "total", "date", "lines[2].unit")
SEEDS = range(20)


@cache
def verdict(passed, tenant, version, field):
    findings = [] if passed else [{"path": field}]
    return result(passed, version=version, metadata={"tenant": tenant, "env": "prod"}, findings=findings)


def traffic(random, size, rate=0.05, bad=None, version="1", fields=FIELDS):
    """`bad` gives some tenants their own failure rates."""
    tenants = random.choices("abcde", k=size)
    passes = [random.random() > (bad or {}).get(tenant, rate) for tenant in tenants]
    return Traffic(verdict(*pair, version, random.choice(fields)) for pair in zip(passes, tenants, strict=True))


def named(seed, before, now):
    random = Random(seed)
    found = concentrations(traffic(random, 200, **now), traffic(random, **{"size": 400} | before))
    return [(one.key, one.value) for one in found]


@pytest.mark.parametrize(
    ("before", "now", "place"),
    [
        ({}, {"bad": {"c": 0.9}}, ("tenant", "c")),
        ({"bad": {"a": 0.4}}, {"bad": {"a": 0.4, "c": 1}}, ("tenant", "c")),
        ({}, {"rate": 0.3, "version": "2"}, ("version", "2")),
        ({}, {"rate": 0.3, "fields": FIELDS[3:]}, ("field", "lines[].unit")),
        ({"size": 0}, {"bad": {"c": 1}}, ("tenant", "c")),
    ],
)
def test_planted_cause_is_named_and_nothing_else(before, now, place):
    found = [named(seed, before, now) for seed in SEEDS]
    assert all(one in ([], [place]) for one in found)
    assert found.count([place]) >= 18


@pytest.mark.parametrize(
    ("before", "now"),
    [({}, {"rate": 0.3}), ({"size": 0}, {"rate": 0.3}), ({"bad": {"a": 0.7}}, {"rate": 0.3, "bad": {"a": 0.8}})],
)
def test_drop_across_all_traffic_names_nothing(before, now):
    assert not any(named(seed, before, now) for seed in SEEDS)
