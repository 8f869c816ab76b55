"""Reads a JSON file: one case, a list of cases, or a Strands Evals experiment."""

from typing import TextIO

from lenscheck.cases.parse import parse_json
from lenscheck.cases.readers.reader import Rows, TextReader
from lenscheck.errors import CaseError


class JsonReader(TextReader):
    def parse(self, text: TextIO) -> Rows:
        document = parse_json(text.read().rstrip() or "[]")
        if isinstance(document, CaseError):
            raise document
        if isinstance(document, dict) and isinstance(document.get("cases"), list):
            document = document["cases"]
        return enumerate(document if isinstance(document, list) else [document], 1)
