"""Calibrates a judge from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from lenscheck.calibration.calibrator import Calibrator
from lenscheck.calibration.candidates import candidate_judges
from lenscheck.calibration.labels import read_labels, with_rubric_files
from lenscheck.calibration.summary import CalibrationSummary
from lenscheck.cases.inputs import Cases, input_rows
from lenscheck.engine.runner import DEFAULT_WORKERS, check_workers
from lenscheck.errors import CaseError
from lenscheck.settings import load_settings


def calibrate(
    cases: Cases,
    *,
    rubrics: Sequence[str | os.PathLike[str]] | None = None,
    model: str | None = None,
    mode: str | None = None,
    variants: Sequence[str] = (),
    workers: int = DEFAULT_WORKERS,
    cache: bool = True,
    config: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> CalibrationSummary:
    """Judges labelled cases, and measures how well the verdicts agree with the labels.

    `rubrics` are the names or .toml files whose labels to use, and `variants` are those of `--variant`. The other
    arguments are those of `evaluate`. What is returned has the keys of `lenscheck calibrate --json` as attributes.
    Unusable settings or credentials raise LenscheckError, as do cases without any usable label.
    """
    check_workers(workers)
    chosen = [rubrics] if isinstance(rubrics, str | os.PathLike) else rubrics or ()
    settings = load_settings(config, model=model, mode=mode, screen={"model": None})  # the main judge alone
    settings, only = with_rubric_files(settings, map(str, chosen))
    judges = candidate_judges(settings, [variants] if isinstance(variants, str) else variants)
    labelled = read_labels((row.case() for row in input_rows(cases, columns)), settings, only)
    if not labelled.cases:
        remedy = f'give cases "labels": {{"{only[0] if only else "faithfulness"}": 1}}'
        raise CaseError(f"no case has a usable label; {labelled.problems[0] if labelled.problems else remedy}")
    calibrator = Calibrator(labelled, workers, use_cache=cache)
    base, *others = [calibrator.run(judge, lambda results, _count, _title: iter(results)) for judge in judges]
    return calibrator.summarize(base, others)
