import marshal

from lenscheck.cases import CaseFile, is_case_file
from lenscheck.cases.readers import READERS
from lenscheck.errors import CaseError


class BinaryReader:
    def __init__(self, name, columns):
        pass

    def read(self, stream):
        for number, row in enumerate(marshal.load(stream), 1):
            yield number, row or CaseError("it is empty")


def test_binary_format_needs_only_a_reader_and_a_suffix(tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".rows", BinaryReader)
    row = {"image": "page.png", "instruction": "Größe?", "response": "5 m"}
    (tmp_path / "cases.rows").write_bytes(marshal.dumps([row, None]))
    case, bad_row = CaseFile(tmp_path / "cases.rows")
    assert is_case_file("inbox/cases.rows")
    assert (case.instruction, case.images) == ("Größe?", (str(tmp_path / "page.png"),))
    assert bad_row.reason == "cases.rows line 2: it is empty"
