"""Pairs the items of two lists, whatever their order, so that as many fields as possible match."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain

from lenscheck.judges.field_match.assignment import best_assignment
from lenscheck.judges.field_match.tree import Field, Node, fields_of

# Bounds time and memory. In a longer list, the values that most items share play no part in the pairing.
MAX_CANDIDATES = 5_000_000

Items = Mapping[str | int, Node]


def pair_items(claimed: Items, expected: Items) -> dict[str | int, str | int]:
    """The index in `expected` for each index in `claimed`. Only the longer list has items left over."""
    # Sorted by content, so that the order in which they came cannot break a tie.
    rows = sorted(claimed, key=lambda index: claimed[index].fingerprint)
    columns = sorted(expected, key=lambda index: expected[index].fingerprint)
    pairs = {}
    # Under a tolerance, an item's twin may be the only match for another item.
    if not any(field.tolerance for item in expected.values() for _, field in fields_of(item)):
        twins = defaultdict(list)
        for column in reversed(columns):
            twins[expected[column].fingerprint].append(column)
        pairs = {row: same.pop() for row in rows if (same := twins[claimed[row].fingerprint])}
    rows, columns = _unpaired(rows, columns, pairs)
    index = _FieldIndex([expected[column] for column in columns])
    weights = [index.shared_fields(claimed[row], MAX_CANDIDATES // len(rows)) for row in rows]
    pairs |= {rows[row]: columns[column] for row, column in best_assignment(weights).items()}
    return pairs | dict(zip(*_unpaired(rows, columns, pairs), strict=False))


def _unpaired(
    rows: Sequence[str | int], columns: Sequence[str | int], pairs: Mapping[str | int, str | int]
) -> tuple[list[str | int], list[str | int]]:
    taken = set(pairs.values())
    return [row for row in rows if row not in pairs], [column for column in columns if column not in taken]


class _FieldIndex:
    """Finds the items that have a field, so that items with nothing in common are never compared."""

    def __init__(self, items: Sequence[Node]) -> None:
        self._holders: dict[tuple[str, Fraction | str, int], dict[str, list[int]]] = {}
        numbers = defaultdict(set)
        for position, item in enumerate(items):
            for field, repeat in _numbered_fields(item):
                meaning = field.value.meaning
                by_unit = self._holders.setdefault((field.pattern, meaning, repeat), {})
                by_unit.setdefault(field.value.unit, []).append(position)
                if field.tolerance and isinstance(meaning, Fraction):
                    numbers[field.pattern].add(meaning)
        self._numbers = {pattern: sorted(values) for pattern, values in numbers.items()}

    def shared_fields(self, item: Node, most: int) -> Counter[int]:
        """How many fields each indexed item shares with `item`. Counts at most `most`, from the rarest value on."""
        found = [self._holders_of(field, repeat) for field, repeat in _numbered_fields(item)]
        shared: Counter[int] = Counter()
        for size, groups in sorted((sum(map(len, groups)), groups) for groups in found):
            if (most := most - size) < 0:
                break
            shared.update(set(chain.from_iterable(groups)))
        return shared

    def _holders_of(self, field: Field, repeat: int) -> list[list[int]]:
        meaning, unit = field.value.meaning, field.value.unit
        near: Sequence[Fraction | str] = [meaning]
        if isinstance(meaning, Fraction) and (numbers := self._numbers.get(field.pattern)):
            low, high = meaning - field.tolerance, meaning + field.tolerance
            near = numbers[bisect_left(numbers, low) : bisect_right(numbers, high)]
        return [
            positions
            for value in near
            for other, positions in self._holders.get((field.pattern, value, repeat), {}).items()
            if not unit or other in ("", unit)
        ]


def _numbered_fields(item: Node) -> Iterator[tuple[Field, int]]:
    """A list inside an item can repeat a value. Each repeat gets a number, so that it is matched only once."""
    seen: Counter[tuple[str, Fraction | str]] = Counter()
    for _, field in fields_of(item):
        key = field.pattern, field.value.meaning
        seen[key] += 1
        yield field, seen[key]
