"""Seeded drops, with and without a cause, and what a notice would name for each."""

from functools import cache
from random import Random

from lenscheck.monitoring.concentration import Traffic, concentrations
from tests.reports.judged import result

FIELDS = ("vat", "total", "date", "lines[2].unit")
# Each gives the arguments of `traffic` before the drop and since it, and then the cause.
PLANTED = {
    "one tenant fails 90%": ({}, {"bad": {3: 0.9}}, ("tenant", "3")),
    "one tenant fails, and another was always bad": ({"bad": {0: 0.4}}, {"bad": {0: 0.4, 3: 1}}, ("tenant", "3")),
    "one tenant fails from the start": ({"size": 0}, {"bad": {3: 1}}, ("tenant", "3")),
    "a new version": ({}, {"rate": 0.3, "version": "2"}, ("version", "2")),
    "one field": ({}, {"rate": 0.3, "fields": FIELDS[3:]}, ("field", "lines[].unit")),
}
SPREAD = {
    "even": ({}, {"rate": 0.3}),
    "from the start": ({"size": 0}, {"rate": 0.3}),
    "one tenant was always bad": ({"bad": {0: 0.7}}, {"rate": 0.3, "bad": {0: 0.8}}),
    "50 tenants": ({"tenants": 50}, {"rate": 0.3, "tenants": 50}),
    "2 tenants, 40 verdicts": ({"tenants": 2}, {"rate": 0.3, "tenants": 2, "size": 40}),
    "bursts of 10": ({"burst": 10}, {"rate": 0.3, "burst": 10}),
    "bursts of 10, from the start": ({"size": 0}, {"rate": 0.3, "burst": 10}),
}


@cache
def verdict(passed, tenant, version, field):
    findings = [] if passed else [{"path": field}]
    return result(passed, version=version, metadata={"tenant": tenant, "env": "prod"}, findings=findings)


def traffic(random, size, rate=0.05, bad=None, version="1", fields=FIELDS, tenants=5, burst=1):
    """`bad` gives some tenants their own failure rates. The verdicts of a burst are identical."""
    verdicts = []
    for tenant in random.choices(range(tenants), k=size // burst):
        passed = random.random() > (bad or {}).get(tenant, rate)
        verdicts += [verdict(passed, str(tenant), version, random.choice(fields))] * burst
    return Traffic(verdicts)


def named(seed, before, now):
    random = Random(seed)
    since, earlier = traffic(random, **{"size": 200} | now), traffic(random, **{"size": 400} | before)
    return [(one.key, one.value) for one in concentrations(since, earlier, dispersion=now.get("burst", 1))]
