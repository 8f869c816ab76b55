"""What a calibration found. These models are the form of `calibrate --json`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from lenscheck.calibration.agreement import Figures, Sample, measure
from lenscheck.calibration.labels import Label
from lenscheck.calibration.resampling import tables_by_image
from lenscheck.calibration.saved import SavedRubric
from lenscheck.calibration.statistics import RATINGS, quantile
from lenscheck.results import Result
from lenscheck.rubrics import Scale


@dataclass(frozen=True)
class Judged:
    image: str
    label: Label
    result: Result


class Confusion(BaseModel):
    """A false pass is a case that the judge passed and its label fails."""

    true_pass: int
    false_fail: int
    false_pass: int
    true_fail: int


class Latency(BaseModel):
    median: int
    p95: int


class Remark(BaseModel):
    case_id: str
    source: str | None
    status: Literal["scored", "skipped", "error"]
    label: int | float
    rating: int | float | None
    reason: str
    issues: tuple[str, ...]


class RubricFindings(Figures):
    """`ratings` counts cases by label (rows) and rating, for 1-5. `difference` is a variant's gain on the base."""

    images: int
    confusion: Confusion
    ratings: list[list[int]] | None
    skipped: int
    errors: int
    cost_usd: float | None
    latency_ms: Latency | None
    disagreements: list[Remark]
    unscored: list[Remark]
    difference: Figures | None

    @property
    def cost_per_thousand(self) -> float | None:
        return 1000 * self.cost_usd / self.n if self.n and self.cost_usd is not None else None


class JudgeFindings(BaseModel):
    """`cost_usd` is what the verdicts cost when they were made. `spent_usd` leaves out those from the cache."""

    model: str
    mode: str
    cost_usd: float | None
    spent_usd: float | None
    rubrics: dict[str, RubricFindings]


class Findings(JudgeFindings):
    schema_version: int = 1
    positive_class: Literal["pass"] = "pass"
    cases: int
    unlabelled: int
    repeated: int
    problems: list[str]
    variants: dict[str, JudgeFindings]

    @property
    def has_errors(self) -> bool:
        judges = (self, *self.variants.values())
        return bool(self.problems) or any(rubric.errors for judge in judges for rubric in judge.rubrics.values())


def total_cost(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else round(sum(cost or 0 for cost in costs), 8)


def rubric_findings(judged: Sequence[Judged], base: Sequence[Judged] | None = None) -> RubricFindings:
    """`base` is the same cases in the same order, from the judge that this one is compared with."""
    scored = _scored(judged)
    passes, ratings = _samples(judged)
    cells = Counter(zip(*passes.columns, strict=True))
    statuses = Counter(one.result.status for one in judged)
    latencies = [one.result.latency_ms for one in scored]
    median, p95 = (quantile(latencies or [0], share) for share in (0.5, 0.95))
    return RubricFindings(
        **dict(measure(passes, ratings)),
        images=len(set(passes.images)),
        confusion=Confusion(
            true_pass=cells[1, 1], false_fail=cells[1, 0], false_pass=cells[0, 1], true_fail=cells[0, 0]
        ),
        ratings=_rating_counts(ratings) if ratings and scored else None,
        skipped=statuses["skipped"],
        errors=statuses["error"],
        cost_usd=total_cost([one.result.cost_usd for one in judged]),
        latency_ms=Latency(median=round(median), p95=round(p95)) if scored else None,
        disagreements=[_remark(one) for one in scored if one.label.passed != one.result.passed],
        unscored=[_remark(one) for one in judged if one.result.status != "scored"],
        difference=measure(*_samples(base, judged)) if base else None,
    )


def counts_to_save(judged: Sequence[Judged]) -> SavedRubric:
    passes, _ = _samples(judged)
    tables = tables_by_image(passes.images, *passes.columns)
    return SavedRubric(
        rubric_versions=sorted({one.label.rubric.version for one in _scored(judged)}),
        images=[(table[1, 1], table[1, 0], table[0, 1], table[0, 0]) for table in tables],
    )


def _scored(judged: Sequence[Judged]) -> list[Judged]:
    return [one for one in judged if one.result.status == "scored"]


def _samples(*judges: Sequence[Judged]) -> tuple[Sample, Sample | None]:
    """Passes, and ratings if the scale is 1-5, of the cases that every one of the judges scored."""
    rows = [row for row in zip(*judges, strict=True) if len(_scored(row)) == len(row)]
    images, labels = [row[0].image for row in rows], [row[0].label for row in rows]
    results = [[row[index].result for row in rows] for index in range(len(judges))]
    passes = [[int(one.passed is True) for one in column] for column in results]
    ratings = [[int(one.rating or 0) for one in column] for column in results]
    rated = all(one.label.rubric.scale is Scale.FIVE_POINT for one in judges[0])
    return (
        Sample(images, [[int(label.passed) for label in labels], *passes]),
        Sample(images, [[int(label.rating) for label in labels], *ratings]) if rated else None,
    )


def _rating_counts(ratings: Sample) -> list[list[int]]:
    cells, scale = Counter(zip(*ratings.columns, strict=True)), range(1, RATINGS + 1)
    return [[cells[label, rating] for rating in scale] for label in scale]


def _remark(judged: Judged) -> Remark:
    label = judged.label.rating
    fields = judged.result.model_dump(include=set(Remark.model_fields))
    return Remark(label=int(label) if label.is_integer() else label, **fields)
