"""Reads a JSON Lines file: one case per line."""

from typing import TextIO

from lenscheck.cases.parse import parse_json
from lenscheck.cases.readers.reader import Rows, TextReader
from lenscheck.errors import CaseError


class JsonLinesReader(TextReader):
    def parse(self, text: TextIO) -> Rows:
        for number, line in enumerate(text, 1):
            if number == 1 and line.strip() == "[":
                raise CaseError("it is one JSON list, not one case per line; end its name in .json")
            if line.strip():
                yield number, parse_json(line.strip())
