"""Reads a file of cases, one row at a time."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

from lenscheck import limits
from lenscheck.cases.case import Case, plain
from lenscheck.cases.rows import BadRow, case_or_bad_row
from lenscheck.cases.sheets import sheet_rows
from lenscheck.errors import CaseError
from lenscheck.text.files import bytes_of, encoding_of


def parse_json(text: str) -> Any:
    """The value, or the CaseError that stands in for it."""
    try:
        return json.loads(text.lstrip("\ufeff"), strict=False)
    except RecursionError:
        return CaseError(f"it is nested over {limits.MAX_NESTING} levels deep; flatten it")
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}" if "\n" in text.rstrip() else f"column {error.colno}"
        remedy = "check its commas and its straight double quotes"
        if error.msg == "Extra data":
            remedy = "put several cases in a list, or one a line in a .jsonl file"
        return CaseError(f"it is not valid JSON ({error.msg.removesuffix(' at')} at {place}); {remedy}")
    except ValueError:
        return CaseError("it holds a number with thousands of digits; put that in quotes")


def _json_lines(text: TextIO) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text, 1):
        if number == 1 and line.strip() == "[":
            raise CaseError("it is one JSON list, not a case a line; end its name in .json")
        if line.strip():
            yield number, parse_json(line.strip())


def _json_items(text: TextIO) -> Iterator[tuple[int, Any]]:
    document = parse_json(text.read().rstrip() or "[]")
    if isinstance(document, CaseError):
        raise document
    if isinstance(document, dict) and isinstance(document.get("cases"), list):  # a Strands Evals experiment
        document = document["cases"]
    return enumerate(document if isinstance(document, list) else [document], 1)


READERS = {".json": _json_items, ".jsonl": _json_lines, ".ndjson": _json_lines, ".csv": sheet_rows, ".tsv": sheet_rows}


def is_case_file(name: str) -> bool:
    path = PurePosixPath(name)
    # "._name" is the resource fork that macOS puts beside a copied file.
    return path.suffix.lower() in READERS and not path.name.startswith("._") and not name.endswith("/")


def check_size(size: int) -> None:
    if size > limits.MAX_CASE_FILE_BYTES:
        raise CaseError(f"it is over the limit of {limits.MAX_CASE_FILE_BYTES // 10**6} MB; split it")


class CaseFile:
    """Opening one checks the file as a whole, so that a file which is refused has had none of its cases judged."""

    def __init__(self, path: Path, uri: str | None = None) -> None:
        """`uri` is where the file came from, if `path` is a download."""
        self._path = path
        self._uri: str = uri or plain(path.absolute().as_posix())  # a name need not be UTF-8, and a result must
        self._suffix = PurePosixPath(self._uri).suffix.lower()
        try:
            self._length = self._count()
        except CaseError as error:
            raise CaseError(f"{uri or path}: {error}") from None

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Case | BadRow]:
        return (case_or_bad_row(*placed) for placed in self.placed_rows())

    def placed_rows(self) -> Iterator[tuple[Any, str, str]]:
        """Each row as it is written, with its folder and its source."""
        folder = self._uri.rpartition("/")[0] + "/"
        return ((row, folder, f"{self._uri}#{number}") for number, row in self._rows())

    def _rows(self) -> Iterator[tuple[int, Any]]:
        with self._path.open(encoding=self._encoding, newline="") as text:
            yield from READERS[self._suffix](text)

    def _count(self) -> int:
        if self._path.name == "-" or self._path.is_fifo():  # cases are read twice, and their images lie beside them
            raise CaseError("cases cannot be piped in; save them as a .json, .jsonl or .csv file")
        if self._suffix not in READERS:
            raise CaseError("it is not a case file; give a .json, .jsonl or .csv file")
        if self._path.is_file():
            check_size(self._path.stat().st_size)
        self._encoding = encoding_of(bytes_of(self._path), self._uri)
        count = 0
        try:
            for count, _ in enumerate(self._rows(), 1):
                if count > limits.MAX_CASES_IN_FILE:
                    raise CaseError(f"it has over {limits.MAX_CASES_IN_FILE:,} cases, which is the limit; split it")
        except UnicodeError:
            raise CaseError("it mixes text encodings; save it as UTF-8") from None
        if not count:
            raise CaseError("it holds no cases; add one with an image, an instruction and a response")
        return count
