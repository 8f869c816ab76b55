"""The interface of a file format's reader, and the base class of the text formats."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, BinaryIO, Protocol, TextIO

from lenscheck.errors import CaseError
from lenscheck.text.files import encoding_of

Rows = Iterator[tuple[int, Any]]


class CaseReader(Protocol):
    def read(self, stream: BinaryIO) -> Rows:
        """Yields each row with its line or item number. `CaseFile` turns the rows into cases.

        A row that cannot be parsed is yielded as a CaseError, so that the other rows are still judged. If the whole
        file is unusable, CaseError is raised. The stream is seekable, and each pass over the file gets a new one.
        """


class TextReader(ABC):
    """Decodes the stream for `parse`. Detects the file's encoding only once, however often the file is read."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._encoding: str | None = None

    def read(self, stream: BinaryIO) -> Rows:
        if self._encoding is None:
            self._encoding = encoding_of(stream.read(), self._name)
            stream.seek(0)
        try:
            with io.TextIOWrapper(stream, self._encoding, newline="") as text:
                yield from self.parse(text)
        except UnicodeError:
            raise CaseError("it mixes text encodings; save it as UTF-8") from None

    @abstractmethod
    def parse(self, text: TextIO) -> Rows: ...
