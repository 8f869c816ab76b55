"""Today's code opens the cache and the result files that the release wrote."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from lenscheck import Report
from tests.upgrade.fixtures import read_lines, without_additions
from tests.upgrade.terminal import redirect_bedrock, run_in


@pytest.fixture
def folder(stored, tmp_path, bedrock, monkeypatch):
    for file in (stored / "local").iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes().replace(b"{folder}", bytes(tmp_path)))
    with closing(sqlite3.connect(user_cache_path("lenscheck", ensure_exists=True) / "results.sqlite3")) as cache:
        cache.executescript((tmp_path / "cache.sql").read_text())
    redirect_bedrock(monkeypatch, bedrock)
    return tmp_path


@pytest.mark.parametrize("mode", ["independent", "combined"])
def test_cached_verdicts_are_served_whole_and_only_a_new_case_is_judged(folder, bedrock, mode):
    released = read_lines(folder / f"{mode}.jsonl")
    for _ in range(2):  # the first run may have migrated the cache
        assert without_additions(run_in(folder, f"run cases.jsonl --json --mode {mode}"), released) == released
    assert bedrock.calls == []

    (folder / "new.jsonl").write_text('{"image": "page.png", "instruction": "Date?", "response": "May"}')
    run_in(folder, f"run new.jsonl --json --mode {mode} --rubric faithfulness")
    assert [call.response for call in bedrock.calls] == ["May"]


def test_cached_verdicts_of_variants_give_the_same_calibration(folder, bedrock):
    [released] = read_lines(folder / "calibrate.jsonl")
    [now] = run_in(folder, "calibrate labelled.jsonl --json --variant no-examples --variant description-short")
    assert bedrock.calls == []
    assert without_additions(now, released) == released


@pytest.mark.parametrize("name", ["independent.jsonl", "report.jsonl"])
def test_result_file_opens_whole(folder, name):
    released = read_lines(folder / name)
    Report.load(folder / name).save(folder / "saved-again.jsonl")
    assert without_additions(read_lines(folder / "saved-again.jsonl"), released) == released


@pytest.mark.parametrize(
    ("name", "response"), [("independent.jsonl", "INVENTED"), ("report.jsonl", "An INVENTED answer to b")]
)
def test_report_of_a_result_file_shows_its_cases_and_images(folder, name, response):
    page = Report.load(folder / name).to_html()
    assert response in page
    assert "data:image/" in page
    assert "cannot be shown" not in page
    assert "has changed since" not in page


@pytest.mark.parametrize("name", ["independent.jsonl", "report.jsonl"])
def test_result_file_shows_its_images_after_a_move(folder, tmp_path_factory, name):
    moved = tmp_path_factory.mktemp("moved")
    for file in filter(Path.is_file, list(folder.iterdir())):
        file.rename(moved / file.name)
    page = Report.load(moved / name).to_html()
    assert "data:image/" in page
    assert "cannot be shown" not in page
    assert "has changed since" not in page
