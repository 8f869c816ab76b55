"""What the release offered keeps working. Names, flags, settings and optional arguments may be added."""

import json

import pytest

import lenscheck
from tests.upgrade.fixtures import FIXTURES
from tests.upgrade.surface import PARTS, parameters_of


def split(parameters):
    """The names that may be passed by position, in order, and every name's default, which is None if it is required."""
    pairs = [parameter.partition("=") for parameter in parameters]
    names = [name for name, _, _ in pairs]
    positional = names[: names.index("*")] if "*" in names else names
    return positional, {name: default if sign else None for name, sign, default in pairs if name != "*"}


def breaking_changes(released, now):
    for name, parameters in released.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        (old_order, old), (new_order, new) = split(parameters), split(now[name])
        for parameter, default in old.items():
            if parameter not in new:
                yield f"{name}: {parameter} is gone"
            elif default not in (None, new[parameter]):
                yield f"{name}: the default of {parameter} changed"
            elif parameter in old_order and parameter not in new_order[old_order.index(parameter) :][:1]:
                yield f"{name}: {parameter} moved"
        yield from (f"{name}: {one} is new and required" for one in new if one not in old and new[one] is None)


@pytest.mark.parametrize(
    "part", [pytest.param(part, marks=[pytest.mark.stack] if part == "construct" else []) for part in PARTS]
)
def test_everything_released_is_kept(part):
    released = json.loads((FIXTURES / "surface.json").read_text())[part]
    assert released
    assert list(breaking_changes(released, PARTS[part]())) == []


def test_package_exports_these_names_and_no_others():
    released = ["Case", "Experiment", "LenscheckError", "Report", "Result", "evaluate"]
    assert lenscheck.__all__ == sorted([*released, "calibrate", "compare"])
    assert all(callable(getattr(lenscheck, name)) for name in lenscheck.__all__)


def test_package_offers_only_what_it_exports():
    assert [name for name in dir(lenscheck) if name[0] != "_"] == sorted(lenscheck.__all__)


@pytest.mark.parametrize(
    ("function", "changes"),
    [
        (lambda a, b=1, *, c=2: ..., []),
        (lambda a, b=1, d=0, *, e=0, c=2: ..., []),
        (lambda a=None, b=1, c=2: ..., []),
        (lambda a, b=1: ..., ["c is gone"]),
        (lambda x, b=1, *, c=2: ..., ["a is gone", "x is new and required"]),
        (lambda a, d=0, b=1, *, c=2: ..., ["b moved"]),
        (lambda b=1, a=None, *, c=2: ..., ["a moved", "b moved"]),
        (lambda a, *, b=1, c=2: ..., ["b moved"]),
        (lambda a, b=5, *, c=2: ..., ["the default of b changed"]),
        (lambda a, b=1, *, c: ..., ["the default of c changed"]),
        (lambda a, b=1, *, c=2, d: ..., ["d is new and required"]),
    ],
)
def test_checker_allows_additions_and_names_each_break(function, changes):
    released = {"f": parameters_of(lambda a, b=1, *, c=2: ...)}
    assert list(breaking_changes(released, {"f": parameters_of(function)})) == [f"f: {one}" for one in changes]


def test_checker_allows_a_new_name_and_names_a_removed_one():
    assert list(breaking_changes({"kept": [], "old": []}, {"kept": [], "new": ["a"]})) == ["old is gone"]
