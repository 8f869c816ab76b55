"""Reads an Excel workbook: the one visible sheet that has a header row."""

import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice
from typing import Any, BinaryIO
from zipfile import ZipFile

from lenscheck.cases.columns import Columns
from lenscheck.cases.readers.reader import Rows, check_expanded_size, missing_extra
from lenscheck.cases.readers.sheet import LINES_ABOVE_HEADER, NO_HEADER, Records, find_header, sheet_rows
from lenscheck.cases.readers.xlsx_cells import cell_text
from lenscheck.errors import CaseError
from lenscheck.text.messages import quoted

LAST_ROW = 1_048_576


class XlsxReader:
    def __init__(self, name: str, columns: Columns) -> None:
        if not find_spec("openpyxl"):
            raise missing_extra("a workbook")
        self._columns = columns

    def read(self, stream: BinaryIO) -> Rows:
        try:
            with ZipFile(stream) as archive:
                check_expanded_size(sum(entry.file_size for entry in archive.infolist()))
            sheet, above, header = self._find_sheet(_open(stream, saved_values=False))
            yield from sheet_rows(header, islice(_records(stream, sheet, len(header)), above, None), self._columns)
        except CaseError:
            raise
        except Exception as error:  # On a damaged workbook, openpyxl raises nearly every built-in kind.
            raise CaseError(
                f"it cannot be read as a workbook ({quoted(error)}); save it again as .xlsx, without a password"
            ) from None

    def _find_sheet(self, workbook: Any) -> tuple[Any, int, list[str]]:
        """Returns the sheet, the number of rows above its header, and the header."""
        found = []
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible":
                head = [list(map(cell_text, row)) for row in islice(_rows(sheet), LINES_ABOVE_HEADER + 1)]
                if (above := find_header(head, self._columns)) is not None:
                    found.append((sheet, above, head[above]))
        if not found:
            raise CaseError(NO_HEADER)
        if len(found) > 1:
            names = ", ".join(quoted(sheet.title) for sheet, _, _ in found[:5])
            raise CaseError(f"it has cases on several sheets ({names}); hide all but one, or put them on one sheet")
        return found[0]


def _open(stream: BinaryIO, *, saved_values: bool) -> Any:
    from openpyxl import load_workbook

    # It warns of styles and extensions that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        return load_workbook(stream, read_only=True, data_only=saved_values, keep_links=False)


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state too small a size, which would drop rows
    size = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        # A repeated text is stored once, so the archive's size says little of it.
        size += sum(len(cell.value) if isinstance(cell.value, str) else 8 for cell in row)
        check_expanded_size(size)
        if number > LAST_ROW:
            raise ValueError(f"a row is below row {LAST_ROW:,}")
        yield row


def _records(stream: BinaryIO, sheet: Any, width: int) -> Records:
    zero_is_unsaved = _asks_for_calculation(stream)
    saved = None  # openpyxl gives either formulas or their values, so a sheet with formulas is read twice
    for number, row in enumerate(_rows(sheet), 1):
        formulas = [cell for cell in row if cell.data_type == "f"]
        if formulas:
            saved = saved or enumerate(_rows(_open(stream, saved_values=True)[sheet.title]), 1)
            row = next(values for place, values in saved if place == number)
        unsaved = (cell for cell in formulas if _lacks_value(row[cell.column - 1], zero_is_unsaved))
        if cell := next(unsaved, None):
            remedy = "open the workbook in a spreadsheet and save it, or store the cell as text"
            yield number, CaseError(f"cell {cell.coordinate} is a formula with no saved value; {remedy}")
        elif cell := next((cell for cell in row if cell.data_type == "e" and cell.value != "#N/A"), None):
            yield number, CaseError(f"cell {cell.coordinate} shows the error {cell.value}; fix it")
        else:
            yield number, [*map(cell_text, row), *[""] * (width - len(row))]


def _lacks_value(cell: Any, zero_is_unsaved: bool) -> bool:
    if cell.value is None:
        return bool(cell.data_type != "str")  # a formula may give empty text
    return zero_is_unsaved and cell.value == 0


def _asks_for_calculation(stream: BinaryIO) -> bool:
    """XlsxWriter saves 0 for every formula, and asks the spreadsheet to work them out on opening."""
    with ZipFile(stream) as archive:
        return "xl/workbook.xml" in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
