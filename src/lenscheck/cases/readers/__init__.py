"""One reader per file format. To add a format, write its reader and list its suffixes in `READERS`."""

from collections.abc import Callable

from lenscheck.cases.readers.csv_file import CsvReader
from lenscheck.cases.readers.json_file import JsonReader
from lenscheck.cases.readers.jsonl_file import JsonLinesReader
from lenscheck.cases.readers.reader import CaseReader

# Each is called once per file, with the name to use for the file in warnings.
READERS: dict[str, Callable[[str], CaseReader]] = {
    ".json": JsonReader,
    ".jsonl": JsonLinesReader,
    ".ndjson": JsonLinesReader,
    ".csv": CsvReader,
    ".tsv": CsvReader,
}
