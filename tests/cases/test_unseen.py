import pytest

from lenscheck.cases import case_from
from tests.judges.asking import case


@pytest.mark.parametrize("name", ["steps", "Tool Calls", "system", "answer"])
def test_field_meant_for_the_judge_is_warned_of_once_per_file(caplog, tmp_path, name):
    cases = [case_from(case(**{name: "x"}), ".", f"{tmp_path}/cases.jsonl#{line}") for line in (1, 2)]
    (message,) = caplog.messages
    assert message.startswith(f'cases.jsonl: the judge does not see "{name.lower().replace(" ", "_")}"')
    assert cases[0].metadata == {name: "x"}


def test_label_of_an_image_is_warned_of(caplog, tmp_path):
    case_from(case(image=[{"source": "a.png", "label": "before"}]), ".", f"{tmp_path}/cases.jsonl#1")
    assert 'an image\'s "label"' in caplog.text


def test_ordinary_metadata_gives_no_warning(caplog, tmp_path):
    case_from(case(tenant="a", metadata={"steps": 3}), ".", f"{tmp_path}/cases.jsonl#1")
    assert not caplog.messages
