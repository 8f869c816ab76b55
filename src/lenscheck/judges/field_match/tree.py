"""A JSON value as the fields that are to be compared."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from lenscheck.cases.json_paths import Keys, path_of, without_indexes
from lenscheck.judges.field_match.values import Value, read_value, written
from lenscheck.rubrics import FieldRules
from lenscheck.text.hashing import digest


@dataclass(frozen=True)
class Field:
    pattern: str  # the path without its indexes
    text: str
    value: Value
    tolerance: Fraction

    @cached_property
    def fingerprint(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Branch:
    """An object or a list, without what is ignored or empty. `length` is a list's as written, or None."""

    children: dict[str | int, "Node"]
    length: int | None

    @cached_property
    def fingerprint(self) -> str:
        """The same for any order of keys and items."""
        is_list = self.length is not None
        return digest(sorted((is_list or key, child.fingerprint) for key, child in self.children.items()))


Node = Field | Branch


def read_tree(value: Any, rules: FieldRules, keys: Keys = (), tolerance: Fraction = Fraction(0)) -> Node | None:
    """Returns None if there is nothing to compare."""
    pattern = without_indexes(path_of(keys))
    if pattern in rules.ignore:
        return None
    if pattern in rules.tolerance:
        tolerance = Fraction(str(rules.tolerance[pattern]))
    if not isinstance(value, dict | list):
        read = read_value(value)
        return Field(pattern, written(value), read, tolerance) if read else None
    items = value.items() if isinstance(value, dict) else enumerate(value)
    children = {key: child for key, item in items if (child := read_tree(item, rules, (*keys, key), tolerance))}
    return Branch(children, len(value) if isinstance(value, list) else None) if children else None


def fields_of(node: Node | None, keys: Keys = ()) -> Iterator[tuple[Keys, Field]]:
    if isinstance(node, Field):
        yield keys, node
    elif node:
        for key, child in node.children.items():
            yield from fields_of(child, (*keys, key))
