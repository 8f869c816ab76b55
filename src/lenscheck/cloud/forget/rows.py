"""Decides whether a row, a stored case or a message is among the selected cases, and which images it uses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from lenscheck.cases import BadRow, Case, case_or_bad_row, parse_json, plain
from lenscheck.cases.rows import UNREADABLE, field_name
from lenscheck.cases.sources import clean_source, resolve_source
from lenscheck.results import bad_row_result
from lenscheck.results.query import ResultQuery
from lenscheck.stores.bucket import CaseBucket

MEDIA_FIELDS = ("image", "media", "response_image", "messages", "input")
LONGEST_KEY = 1024


@dataclass(frozen=True)
class Row:
    """What `forget` needs of a case or a bad row. It leaves out the text, which may be large."""

    id: str
    agent: str
    source: str
    selected: bool
    images: frozenset[str]
    reason: str | None = None  # why it is a bad row
    is_opaque: bool = False  # its metadata cannot be read, so it may belong to anyone


def file_row(written: Any, source: str, query: ResultQuery) -> Row:
    folder = source.rpartition("/")[0] + "/"
    return _row(case_or_bad_row(written, folder, source), written, folder, query)


def text_row(text: str, name: str, cases: CaseBucket, query: ResultQuery) -> Row:
    """`text` is a stored case or the body of a message."""
    case = cases.parse(text, name)
    return _row(case, parse_json(text) if isinstance(case, BadRow) else None, f"s3://{cases.bucket}/", query)


def _row(case: Case | BadRow, written: Any, folder: str, query: ResultQuery) -> Row:
    if isinstance(case, Case):
        selected = _matches(query, case, case.version, case.metadata)
        images = frozenset(source for source in case.sources if source[:5].lower() == "s3://")
        return Row(case.id, case.agent, case.source or "", selected, images)
    cells = dict(written) if isinstance(written, Mapping) else {}
    fields = {field_name(str(name)): value for name, value in cells.items()}
    metadata = fields.get("metadata")
    version = None if fields.get("version") is None else str(fields["version"])
    selected = _matches(query, case, version, cells | (metadata if isinstance(metadata, dict) else {}))
    # The field that names its image may be the misspelt one, so any text in another's row protects an image.
    named = _texts([fields.get(name) for name in MEDIA_FIELDS] if selected else cells)
    images = frozenset(resolve_source(clean_source(text), folder) for text in named)
    is_opaque = not cells or (UNREADABLE in cells and metadata is None)
    return Row(case.id, case.agent, case.source, selected, images, case.reason, is_opaque)


def _matches(query: ResultQuery, case: Case | BadRow, version: str | None, metadata: dict[str, Any]) -> bool:
    """Asks the query about a result that the case could have, so that `forget` selects as `results` does."""
    result = bad_row_result(BadRow("unjudged", "", case.id, case.agent), "")
    return query.matches(result.model_copy(update={"version": version, "metadata": metadata}))


def _texts(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value) <= 2 * LONGEST_KEY:
            yield plain(value)
