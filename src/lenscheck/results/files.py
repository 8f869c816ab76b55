"""Reads the saved output of `--json`: one result per line."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from lenscheck.cases import parse_json, plain
from lenscheck.errors import CaseError
from lenscheck.results.result import SCHEMA_VERSION, Result
from lenscheck.text.files import text_of
from lenscheck.text.messages import explain

REMEDY = "give the saved output of `lenscheck run FILE --json`"


def read_results(path: Path) -> Iterator[Result]:
    place = str(path)
    try:
        with text_of(path) as lines:
            for number, line in enumerate(lines, 1):
                place = f"{path} line {number}"
                if line.strip():
                    yield _result(line.strip())
    except CaseError as error:
        raise CaseError(f"{place}: {error}") from None
    except UnicodeError:
        raise CaseError(f"{path} mixes text encodings; save it as UTF-8") from None


def _result(line: str) -> Result:
    row = parse_json(line)
    if not isinstance(row, dict):
        raise CaseError(f"it is not a whole JSON object; {REMEDY}")
    version = row.get("schema_version")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise CaseError(f"it has schema_version {version}, and this release reads {SCHEMA_VERSION}; upgrade lenscheck")
    if "status" not in row:
        raise CaseError(f"it is not a result; {REMEDY}")
    try:
        return Result.model_validate(plain(row))
    except ValidationError as error:
        raise CaseError(explain(error, Result.model_fields)) from None
    except ValueError as error:
        raise CaseError(str(error)) from None
