"""Checks a model's findings against the case, so that a place that it invented is never stored."""

import math
from dataclasses import replace

from lenscheck.cases import Case
from lenscheck.judges.judge import Outcome, Verdict


def checked(outcome: Outcome, case: Case) -> Outcome:
    """The earliest step comes first."""
    if not isinstance(outcome, Verdict):
        return outcome
    steps = range(1, case.parts[-1].step + 1) if case.parts else ()
    findings = [one if one.step in steps else one.model_copy(update={"step": None}) for one in outcome.findings]
    return replace(outcome, findings=tuple(sorted(findings, key=lambda one: one.step or math.inf)))
