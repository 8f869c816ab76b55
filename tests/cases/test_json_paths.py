import pytest
from hypothesis import given
from hypothesis import strategies as st

from lenscheck.cases.json_paths import json_in, keys_of, leaves, path_of, without_indexes


@pytest.mark.parametrize("response", [{"a": [1]}, '{"a": [1]}', 'Here:\n```json\n{"a": [1]}\n```', '"{\\"a\\": [1]}"'])
def test_json_is_found_in_a_value_a_string_or_a_fence(response):
    assert list(leaves(json_in(response))) == [(("a", 0), 1)]


@pytest.mark.parametrize("response", ["84.20", "The total is {unknown}", None, 3, "[" * 100_000], ids=range(5))
def test_other_responses_hold_no_json(response):
    assert json_in(response) is None


@given(st.lists(st.text() | st.integers(0, 999), min_size=1).map(tuple))
def test_any_keys_survive_as_a_path(keys):
    assert keys_of(path_of(keys)) == keys


def test_path_drops_only_real_indexes():
    assert without_indexes(path_of(("lines", 3, "a[1]", "unit"))) == 'lines[]["a[1]"].unit'
