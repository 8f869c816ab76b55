"""Reads a CSV or TSV file, as spreadsheets save it."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any, TextIO

from lenscheck.cases.readers.reader import Rows, TextReader
from lenscheck.cases.rows import FIELDS, STRANDS_NAMES, field_name
from lenscheck.errors import CaseError
from lenscheck.limits import MAX_CASE_FILE_BYTES
from lenscheck.text.messages import quoted

GUARDED = "_guarded"  # this column marks a sheet that lenscheck wrote, where a leading apostrophe only means text
DELIMITERS = ",;\t|"
LINES_ABOVE_HEADER = 20
MAX_REREADS = 100  # bounds the time spent on a file that is full of unmatched quotation marks
NO_LABEL = ("", "-", "na", "n/a", "#n/a", "nan", "null")  # how people, Excel, R and pandas mark an empty cell
NESTED_COLUMN = re.compile(r"(?:(label)s?[._:\s]+|(metadata)\.)(.+)", re.IGNORECASE)


class CsvReader(TextReader):
    def parse(self, text: TextIO) -> Rows:
        """Numbers each row by the line that it starts on."""
        csv.field_size_limit(MAX_CASE_FILE_BYTES)  # a cell may hold a data URL
        head = list(islice(text, LINES_ABOVE_HEADER + 1))
        if not "".join(head).strip():
            return
        above, delimiter = _find_header(head)
        header = _read_header(head[above], delimiter)
        for line, cells in _records(chain(head[above:], text), above + 1, delimiter):
            try:
                if isinstance(cells, CaseError):
                    raise cells
                if any(cell.strip() for cell in cells) and [cell.strip() for cell in cells] != header:
                    yield line, _row(header, cells)
            except CaseError as error:
                yield line, error


def _records(lines: Iterator[str], line: int, delimiter: str) -> Iterator[tuple[int, list[str] | CaseError]]:
    """An unmatched quotation mark swallows the lines below it, so those are read again."""
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> str:
        taken.append(again.popleft() if again else next(lines))
        return taken[-1]

    rereads = 0
    while True:
        try:
            cells = next(csv.reader(iter(take, None), delimiter=delimiter, skipinitialspace=True, strict=True), None)
        except csv.Error:
            rereads += len(taken) > 1
            remedy = 'put the cell in quotes and write each " inside it as ""'
            if rereads > MAX_REREADS:
                raise CaseError(f"line {line} and many above have an unmatched quotation mark; {remedy}") from None
            yield line, CaseError(f"a quotation mark is unmatched; {remedy}")
            again.extendleft(reversed(taken[1:]))
            line += 1
        else:
            if cells is None:
                return
            yield line, cells
            line += len(taken)
        taken.clear()


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _find_header(head: list[str]) -> tuple[int, str]:
    # A title such as "Agent,Version" names two fields, so a line that names three is looked for first.
    for least, (number, line), delimiter in product((3, 2), enumerate(head), DELIMITERS):
        if len({*map(field_name, _cells(line, delimiter))} & {*FIELDS, *STRANDS_NAMES}) >= least:
            return number, delimiter
    raise CaseError("it has no header row; start it with the columns image, instruction and response, as UTF-8 CSV")


def _read_header(line: str, delimiter: str) -> list[str]:
    header = _cells(line, delimiter)
    seen = set()
    for name in filter(None, map(field_name, header)):
        if name in seen:
            raise CaseError(f"it has two columns named {quoted(name)}; rename or remove one")
        seen.add(name)
    return header


def _row(header: list[str], cells: list[str]) -> dict[str, Any]:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise CaseError(
            f"it has {len(cells)} cells under {len(header)} columns; put quotes around a cell that holds the separator"
        )
    row: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for number, (column, cell) in enumerate(zip(header, cells, strict=False), 1):
        if column == GUARDED:
            continue
        cell = cell.replace("\r\n", "\n").removeprefix("'" if GUARDED in header else "")
        if not (inner := NESTED_COLUMN.fullmatch(column)):
            row[column or f"column {number}"] = _value(field_name(column), cell)
        elif inner[1] and (label := _label(cell)) is not None:
            nested.setdefault("labels", {})[inner[3]] = label
        elif inner[1] and not re.match(r"labels?[.:]", column, re.IGNORECASE):
            row[column] = cell.strip()  # "label_source" and "Label notes" are columns of the user's own
        elif cell.strip().casefold() not in (NO_LABEL if inner[1] else ("",)):
            nested.setdefault("labels" if inner[1] else "metadata", {})[inner[3]] = cell
    for name, values in nested.items():
        column = next((column for column in row if field_name(column) == name), name)
        row[column] = {**row[column], **values} if isinstance(row.get(column), dict) else values
    return row


def _label(cell: str) -> float | None:
    word = cell.strip().casefold()
    if word in ("pass", "yes", "y", "true", "fail", "no", "n", "false"):
        return word in ("pass", "yes", "y", "true")
    return float(word.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", word) else None


def _value(name: str, cell: str) -> Any:
    name = STRANDS_NAMES.get(name, name)
    if name in ("instruction", "context", "response", "reference"):
        return cell
    cell = cell.strip()
    structured = name in ("rubrics", "labels", "metadata") and cell.startswith(("[", "{"))
    if structured or (name == "image" and cell.startswith(('["', "['"))):
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            raise CaseError(f'"{name}" is not valid JSON: {quoted(cell)}; use double quotes inside it') from None
    if name == "rubrics":
        return [rubric.strip() for rubric in re.split(r"[,;|\n]", cell) if rubric.strip()]
    return cell
