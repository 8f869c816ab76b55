import json
from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import example, given
from hypothesis import strategies as st

from lenscheck.cases import Case
from lenscheck.results import Result
from lenscheck.stores.dynamodb.items import result_item, result_of
from lenscheck.stores.dynamodb.keys import unjudged_key, verdict_key

VERSION_1 = {
    "pk": {"S": "case#inv-1042"},
    "sk": {"S": "faithfulness#98df789f14e1df9726ef7b1a"},
    "series": {"S": "faithfulness#invoice-reader"},
    "outcome": {"S": "failed#faithfulness#invoice-reader"},
    "schema_version": {"N": "1"},
    "case_id": {"S": "inv-1042"},
    "agent": {"S": "invoice-reader"},
    "version": {"NULL": True},
    "rubric": {"S": "faithfulness"},
    "status": {"S": "scored"},
    "rating": {"N": "0"},
    "score": {"N": "0"},
    "passed": {"BOOL": False},
    "reason": {"S": "The total is 84.20."},
    "issues": {"L": [{"S": "94.20"}]},
    "model": {"S": "global.anthropic.claude-sonnet-4-6"},
    "mode": {"S": "independent"},
    "rubric_version": {"S": "0123456789ab"},
    "used_reference": {"BOOL": True},
    "usage": {
        "M": {
            "input_tokens": {"N": "900"},
            "output_tokens": {"N": "150"},
            "cache_read_tokens": {"N": "2000"},
            "cache_write_tokens": {"N": "0"},
        }
    },
    "cost_usd": {"N": "0.00555"},
    "latency_ms": {"N": "2400"},
    "judged_at": {"S": "2026-12-01T09:00:00.000000Z"},
    "preparation": {"L": []},
    "left_out": {"BOOL": False},
    "case_hash": {"S": "0123456789abcdef01234567"},
    "source": {"S": "s3://example-bucket/cases/a.json"},
    "metadata": {"M": {"tenant": {"S": "a"}, "weight": {"N": "0.1"}}},
}
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)
names = st.builds(lambda text, times: (text * times)[:2000], st.text(st.characters(), min_size=1), st.integers(1, 2000))


def size_of(attribute, depth=1):
    """Bytes by DynamoDB's rules, rounded up, with its limits on nesting, names and numbers checked on the way."""
    [(kind, value)] = attribute.items()
    assert depth <= 32
    if kind == "M":
        assert all(value)
        return 3 + sum(1 + len(name.encode()) + size_of(inner, depth + 1) for name, inner in value.items())
    if kind == "L":
        return 3 + sum(1 + size_of(inner, depth + 1) for inner in value)
    if kind == "N":
        number = Decimal(value)
        assert len(number.as_tuple().digits) <= 38
        assert number == 0 or -130 <= number.adjusted() <= 125
        return 2 + len(number.as_tuple().digits) // 2
    return len(value.encode()) if kind == "S" else 1


def test_item_of_schema_version_1_opens_and_keeps_its_keys():
    result = result_of(VERSION_1)
    assert (result.case_id, result.rating, result.passed, result.issues) == ("inv-1042", 0, False, ("94.20",))
    assert (result.usage.cache_read_tokens, result.cost_usd) == (2000, 0.00555)
    assert result.judged_at == datetime(2026, 12, 1, 9, tzinfo=UTC)
    assert result.metadata == {"tenant": "a", "weight": 0.1}
    item = result_item(result, verdict_key(result))
    assert all(item[key] == VERSION_1[key] for key in ("pk", "sk", "series", "outcome", "judged_at"))


@given(names, st.dictionaries(st.text(), values, max_size=4))
@example("😀" * 2000, {"text": "😀" * 24_990})
@example("😀" * 175, {"text": "a" * 500_000})
@example("a", {"numbers": [0] * 33_000})
@example("a", {"deep": json.loads("[" * 29 + "1" + "]" * 29)})
@example("a", {"deep": json.loads("[" * 31 + "1" + "]" * 31)})
@example("a", {"": 1, "k" * 70_000: 2})
@example("a", {"big": 10**38, "huge": 1e300, "tiny": 5e-324})
def test_any_names_and_metadata_fit_an_item(name, metadata):
    case = Case(id=name, agent=name, version=name, instruction="Total?", text_only=True, metadata=metadata)
    longest = "😀" * 10_000
    result = Result(
        case_id=case.id,
        agent=case.agent,
        version=case.version,
        rubric="😀" * 64,
        status="error",
        reason=longest,
        issues=[longest] * 60,
        model="ocr",
        metadata=case.metadata,
    )
    item = result_item(result, unjudged_key(result.rubric, "0" * 24))
    assert size_of({"M": item}, 0) <= 400_000
    # A series' key is also the sort key of the item that lists it.
    assert all(0 < size_of(item[key]) <= 1024 for key in ("sk", "series"))
    assert all(0 < size_of(item[key]) <= 2048 for key in ("pk", "outcome"))
    opened = result_of(item)
    if len(json.dumps(case.metadata, ensure_ascii=False).encode()) <= 100_000:
        assert opened == result
    else:
        assert list(opened.metadata) == ["_omitted"]


def test_score_too_small_for_dynamodb_is_stored_as_zero():
    result = result_of(VERSION_1).model_copy(update={"rating": 1e-200, "score": 1e-200})
    assert result_of(result_item(result, verdict_key(result))).score == 0
