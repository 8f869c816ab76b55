"""Compares two runs, from Python or for the command."""

import os
from collections.abc import Iterable
from pathlib import Path

from lenscheck.errors import CaseError
from lenscheck.experiments.comparison import Comparison, compare_runs
from lenscheck.experiments.report import Report
from lenscheck.results import Result
from lenscheck.results.files import REMEDY, load_results

Run = Report | Iterable[Result] | str | os.PathLike[str]


def compare(a: Run, b: Run) -> Comparison:
    """Compares an earlier run with a later one, or one judge's results with another's, case by case.

    A run is a Report, the results of `evaluate`, or the path of a saved run. What is returned has the keys of
    `lenscheck compare --json` as attributes. A run that is empty or cannot be read raises LenscheckError.
    """
    return compare_runs(_results(a, "A"), _results(b, "B"))


def _results(run: Run, name: str) -> list[Result]:
    if isinstance(run, str | os.PathLike):
        if results := load_results(Path(run)):
            return results
        raise CaseError(f"{run} holds no results; {REMEDY}")
    results = run.results if isinstance(run, Report) else list(run) if isinstance(run, Iterable) else []
    if not results or not all(isinstance(result, Result) for result in results):
        raise CaseError(f"run {name} is empty or is not results; give a Report, what `evaluate` returned, or a path")
    return results
