import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lenscheck.cases import Case, case_from

TEXT = st.text(st.characters(exclude_categories=()), max_size=12) | st.sampled_from(["", " ", " a "])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
NAMES = st.none() | TEXT | st.integers() | st.floats()


def read_again(case):
    return case_from(json.loads(json.dumps(case.to_row(), allow_nan=False)), "s3://bucket/")


def test_digests_in_stored_keys_never_change():
    case = Case(image="images/1.png", instruction="Total?", response="84,20 €", metadata={"tenant": "a"})
    assert (case.id, case.text_hash) == ("11330200849ad51c", "b4ac8a2aefe1da1f2100031a")


@given(
    st.fixed_dictionaries(
        {"instruction": TEXT.filter(str.strip), "response": VALUES},
        optional={
            **dict.fromkeys(["id", "agent", "version"], NAMES),
            **dict.fromkeys(["context", "reference"], VALUES),
            "text_only": st.booleans(),
            "metadata": st.dictionaries(TEXT, VALUES, max_size=3),
        },
    )
)
def test_case_is_the_same_after_travelling_as_a_row(fields):
    case = Case(image="a.png", **fields)
    again = read_again(case)
    assert (again.id, again.text_hash, again.metadata) == (case.id, case.text_hash, case.metadata)


@pytest.mark.parametrize(("response", "text"), [("", ""), (None, ""), (math.nan, ""), (0, "0"), (False, "false")])
@pytest.mark.parametrize("shown", [{"image": "a.png"}, {"text_only": True}])
def test_empty_response_is_kept_for_judging(response, text, shown):
    case = case_from({**shown, "instruction": "Total?", "response": response}, "/runs/")
    again = read_again(case)
    assert (again.id, again.text_hash, again.response_text) == (case.id, case.text_hash, text)
    assert again.images == case.images


def test_accent_typed_either_way_names_one_agent():
    assert Case(agent="cafe\u0301", text_only=True, instruction="Total?").agent == "café"


def test_labels_and_metadata_do_not_change_what_is_judged():
    fields = {"id": "1", "image": "a.png", "instruction": "Total?", "response": "5"}
    assert Case(**fields).text_hash == Case(**fields, labels={"correctness": 1}, metadata={"a": 1}).text_hash
    assert Case(**fields).text_hash != Case(**fields, reference="6").text_hash


@pytest.mark.parametrize("image", [b"\x89PNG", Image.new("RGB", (2, 2)), Image.new("CMYK", (2, 2))])
def test_image_in_memory_travels_as_a_data_url(image):
    case = Case(image=image, instruction="Total?", response="5")
    assert case.images[0].startswith("data:")
    assert read_again(case).images == case.images


def test_open_file_is_refused_as_an_image(tmp_path):
    with (tmp_path / "a.png").open("wb") as file, pytest.raises(ValueError, match="must be a path or a URL"):
        Case(image=file, instruction="Total?", response="5")
