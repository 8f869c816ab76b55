"""Reads a file of cases, one row at a time."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from lenscheck import limits
from lenscheck.cases.case import Case
from lenscheck.cases.readers import READERS
from lenscheck.cases.readers.reader import CaseReader, Rows
from lenscheck.cases.rows import BadRow, case_or_bad_row
from lenscheck.cases.values import plain
from lenscheck.errors import CaseError


def is_case_file(name: str) -> bool:
    path = PurePosixPath(name)
    # "._name" is the resource fork that macOS puts beside a copied file.
    return path.suffix.lower() in READERS and not path.name.startswith("._") and not name.endswith("/")


def check_size(size: int) -> None:
    if size > limits.MAX_CASE_FILE_BYTES:
        raise CaseError(f"it is over the limit of {limits.MAX_CASE_FILE_BYTES // 10**6} MB; split it")


class CaseFile:
    """The cases in a file. Opening it checks the whole file, so no case is judged from a file that is refused."""

    def __init__(self, path: Path, uri: str | None = None) -> None:
        """`uri` is where the file came from, if `path` is a download."""
        self._path = path
        self._uri: str = uri or plain(path.absolute().as_posix())  # a name need not be UTF-8, and a result must
        try:
            self._reader = self._choose_reader()
            self._length = self._count()
        except CaseError as error:
            raise CaseError(f"{uri or path}: {error}") from None

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Case | BadRow]:
        return (case_or_bad_row(*row) for row in self.rows_with_source())

    def rows_with_source(self) -> Iterator[tuple[Any, str, str]]:
        """Yields each row as it is written, with its folder and its source."""
        folder = self._uri.rpartition("/")[0] + "/"
        return ((row, folder, f"{self._uri}#{number}") for number, row in self._rows())

    def _rows(self) -> Rows:
        try:
            with self._path.open("rb") as stream:
                yield from self._reader.read(stream)
        except OSError as error:
            raise CaseError(f"it cannot be opened ({error.strerror}); check the path") from None

    def _choose_reader(self) -> CaseReader:
        # Cases are read twice, and image paths are relative to the file.
        if self._path.name == "-" or self._path.is_fifo():
            raise CaseError("cases cannot be piped in; save them as a .json, .jsonl or .csv file")
        if (suffix := PurePosixPath(self._uri).suffix.lower()) not in READERS:
            raise CaseError("it is not a case file; give a .json, .jsonl or .csv file")
        return READERS[suffix](self._uri)

    def _count(self) -> int:
        if self._path.is_file():
            check_size(self._path.stat().st_size)
        count = sum(1 for _ in islice(self._rows(), limits.MAX_CASES_IN_FILE + 1))
        if count > limits.MAX_CASES_IN_FILE:
            raise CaseError(f"it has over {limits.MAX_CASES_IN_FILE:,} cases, which is the limit; split it")
        if not count:
            raise CaseError("it holds no cases; add one with an image, an instruction and a response")
        return count
