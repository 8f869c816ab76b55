"""Gives the verdict of `field_match`."""

from collections import Counter
from collections.abc import Iterator
from itertools import count

from lenscheck.cases import Case
from lenscheck.cases.conversation.parts import response_of
from lenscheck.cases.json_paths import Keys, json_in, path_of
from lenscheck.judges.field_match.pairing import pair_items
from lenscheck.judges.field_match.tree import Branch, Field, Node, fields_of, read_tree
from lenscheck.judges.judge import Failure, Outcome, Skip, Verdict
from lenscheck.results.finding import Finding
from lenscheck.rubrics import FieldRules

BROKEN_REFERENCE = (
    "The reference is not valid JSON; check its commas and its straight double quotes. "
    "From Python or pandas, write it with json.dumps."
)


def match_fields(case: Case, rules: FieldRules) -> Outcome:
    """The rating is the F1 over fields."""
    if case.reference is None:
        return Skip('The case has no reference to compare with; give the right JSON as "reference".')
    if (reference := json_in(case.reference)) is None:
        if isinstance(case.reference, str) and case.reference.lstrip().startswith(("{", "[")):
            return Skip(BROKEN_REFERENCE)
        return Skip("The reference is not a JSON object or list, so it has no fields to compare with.")
    response = json_in(response_of(case.parts) if case.parts and case.response is None else case.response)
    if response is None:
        return Verdict("The response is not a JSON object or list.", (), 0, (Finding(claim=case.response_text),))
    try:
        claimed, expected = read_tree(response, rules), read_tree(reference, rules)
        findings = tuple(_differences(claimed, expected, ()))
    except RecursionError:
        return Failure("the JSON is nested too deeply to compare; flatten it")
    given, wanted = (sum(1 for _ in fields_of(tree)) for tree in (claimed, expected))
    if not findings:
        return Verdict(f"All fields match the reference ({wanted:,} compared).", (), 1)
    kinds = Counter(map(_kind, findings))
    matched = wanted - kinds["wrong"] - kinds["missing"]
    faults = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
    reason = f"{matched:,} of the reference's {wanted:,} fields match: {faults}."
    issues = tuple(one.claim or one.seen or "" for one in findings)
    return Verdict(reason, issues, 2 * matched / (given + wanted), findings)


def _differences(claimed: Node | None, expected: Node | None, keys: Keys) -> Iterator[Finding]:
    if isinstance(claimed, Field) and isinstance(expected, Field):
        if not claimed.value.equals(expected.value, expected.tolerance):
            yield Finding(path=path_of(keys), claim=claimed.text, seen=expected.text)
    elif isinstance(claimed, Branch) and isinstance(expected, Branch) and _are_alike(claimed, expected):
        counterparts = _counterparts(claimed, expected)
        for key in claimed.children | counterparts:
            yield from _differences(claimed.children.get(key), counterparts.get(key), (*keys, key))
    else:
        yield from (Finding(path=path_of(at), claim=field.text) for at, field in fields_of(claimed, keys))
        yield from (Finding(path=path_of(at), seen=field.text) for at, field in fields_of(expected, keys))


def _are_alike(one: Branch, other: Branch) -> bool:
    return (one.length is None) == (other.length is None)


def _counterparts(claimed: Branch, expected: Branch) -> dict[str | int, Node]:
    """The reference's children, under the response's keys. A missing item is numbered on from the list's end."""
    if claimed.length is None:
        return expected.children
    index_in_response = {theirs: ours for ours, theirs in pair_items(claimed.children, expected.children).items()}
    beyond = count(claimed.length)
    return {
        index_in_response[index] if index in index_in_response else next(beyond): item
        for index, item in expected.children.items()
    }


def _kind(finding: Finding) -> str:
    return "missing" if finding.claim is None else "extra" if finding.seen is None else "wrong"
