import pytest

from lenscheck.errors import CaseError, SetupError
from lenscheck.limits import MAX_RUBRIC_CHARACTERS
from lenscheck.rubrics import BUILT_IN_NAMES, Rubric, RubricRegistry, built_in, read_rubric

TONE = {"name": "TONE", "criteria": "Polite, as in a café."}
REGISTRY = RubricRegistry([Rubric(**TONE)])


def test_versions_in_stored_keys_never_change_unnoticed():
    assert {name: built_in(name).version for name in BUILT_IN_NAMES} == {
        "prompt_alignment": "9980fc8a4baf",
        "image_quality": "46cdb6b3a6c7",
        "task_success": "4d8ceb125f40",
        "step_correctness": "e599c8ad71d1",
        "field_match": "b351ded21e43",
        "overall_quality": "cc48f6de6c9c",
        "correctness": "42a10b005036",
        "faithfulness": "5e63902ffe17",
        "instruction_following": "5254c8c28632",
    }


def test_only_rubrics_of_conduct_are_kept_from_the_reference():
    assert [name for name in BUILT_IN_NAMES if not built_in(name).use_reference] == [
        "instruction_following",
        "step_correctness",
        "prompt_alignment",
        "image_quality",
    ]


def test_version_follows_the_content():
    assert Rubric(**TONE).version == Rubric(**TONE, use_reference=True).version != Rubric(**TONE, pass_at=1).version


@pytest.mark.parametrize(
    ("scale", "rating", "score", "passed"),
    [
        ("0/1", 0, 0, False),
        ("0/1", 1, 1, True),
        ("1-5", 3, 0.5, False),
        ("1-5", 4, 0.75, True),
        ("0.0-1.0", 0.49, 0.49, False),
        ("0.0-1.0", 0.5, 0.5, True),
    ],
)
def test_rating_gives_the_score_and_the_pass(scale, rating, score, passed):
    rubric = Rubric(**TONE, scale=scale)
    assert (rubric.score(rating), rubric.passes(rating)) == (score, passed)


def test_accent_typed_either_way_names_one_rubric():
    assert RubricRegistry([Rubric(name="cafe\u0301", criteria="x")]).find("cafe\u0301").name == "café"


def test_name_is_found_in_any_case_and_spacing():
    assert REGISTRY.find(" Overall Quality ") == REGISTRY.find("overall-quality") == built_in("overall_quality")


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("faithfullness", 'did you mean "faithfulness"'),
        ("tones", 'did you mean "TONE"'),
        ("zzz", "use one of overall_quality, correctness"),
        ({"name": "tone", "critera": "x"}, 'did you mean "criteria"'),
        ("Is the currency named?", 'define your own with a "name" and "criteria"'),
        (TONE | {"description": "x"}, "use one of name, criteria, .*, examples$"),
        ({"criteria": "x"}, '"name" is missing'),
        (TONE | {"name": "Faithfulness"}, "is built in"),
        (TONE | {"name": "a#b"}, "use at most 64 letters"),
        (TONE | {"scale": "1-10"}, "'0/1', '1-5' or '0.0-1.0'"),
        (TONE | {"pass_at": 4}, "4 is not on the scale 0.0-1.0"),
        (TONE | {"dimensions": "Warmth"}, "should be a list"),
        (TONE | {"criteria": "x" * MAX_RUBRIC_CHARACTERS}, "over 20,000 characters"),
    ],
)
def test_unusable_rubric_is_explained(choice, message):
    with pytest.raises(CaseError, match=message):
        REGISTRY.find(choice)


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
def test_file_gives_the_same_version_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "tone.toml").write_bytes('criteria = """\r\nCafé\r\n€"""\r\n'.encode(encoding))
    assert read_rubric(path).version == Rubric(name="tone", criteria="Café\n€").version


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", '"criteria" is missing'),
        ("criteria = “Polite”", "line 1.*straight quotes"),
        pytest.param("pass_at = " + "1" * 5000, "not valid TOML", id="huge"),
        ('criteria = "x"\n[[examples]]\nratng = 1', 'examples.0.image" is missing'),
    ],
)
def test_unusable_file_is_named(tmp_path, text, message):
    (path := tmp_path / "tone.toml").write_text(text, "utf_8")
    with pytest.raises(SetupError, match=rf"tone\.toml.*{message}"):
        read_rubric(path)
