import pytest

import lenscheck
from tests.reports.judged import result


def test_run_is_a_report_results_or_a_path(tmp_path):
    before, after = [result(True)], lenscheck.Report([result(False)])
    after.save(path := tmp_path / "after.jsonl")
    for run in (after, after.results, iter(after.results), path, str(path)):
        assert lenscheck.compare(before, run).rubrics["faithfulness"].difference == -1


@pytest.mark.parametrize("run", [[], None, [{"case_id": "a"}], result(True), lenscheck.Report([])])
def test_what_is_not_a_run_is_refused(run):
    with pytest.raises(lenscheck.LenscheckError, match="run B is empty or is not results"):
        lenscheck.compare([result(True)], run)
