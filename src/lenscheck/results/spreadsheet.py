"""Writes CSV in which a spreadsheet runs no text as a formula."""

import csv
import io
import json
from collections.abc import Iterable

FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def _cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value


def csv_line(values: Iterable[object]) -> str:
    """Text that would run as a formula gets an apostrophe. All text is quoted, in case cells are split at ";"."""
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="").writerow(map(_cell, values))
    return line.getvalue()
