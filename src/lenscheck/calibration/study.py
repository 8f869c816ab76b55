"""Has each contender judge the labelled cases, through the same evaluation as a deployment's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from lenscheck.calibration.contenders import Contender
from lenscheck.calibration.findings import Findings, Judged, JudgeFindings, counts_to_save, rubric_findings, total_cost
from lenscheck.calibration.labels import LabelledSet
from lenscheck.calibration.saved import SavedCalibration
from lenscheck.engine.estimate import Estimate, estimate_price
from lenscheck.engine.runner import Runner
from lenscheck.results import Result

Watcher = Callable[[Iterable[list[Result]], int, str], Iterator[list[Result]]]


class Price(BaseModel):
    cost_usd: float | None
    judges: dict[str, Estimate]

    @classmethod
    def of(cls, judges: dict[str, Estimate]) -> Self:
        return cls(cost_usd=total_cost([one.cost_usd for one in judges.values()]), judges=judges)

    def __str__(self) -> str:
        if len(self.judges) == 1:
            return str(*self.judges.values())
        total = "the total is unknown" if self.cost_usd is None else f"about ${self.cost_usd:,.4f}"
        return "\n".join([*(f"{name}: {one}" for name, one in self.judges.items()), f"In all, {total}."])


@dataclass(frozen=True)
class Trial:
    """One contender's results, by rubric, in the order of the cases."""

    contender: Contender
    rubrics: dict[str, list[Judged]]
    spent_usd: float | None

    def to_save(self) -> SavedCalibration:
        counts = {name: counts_to_save(judged) for name, judged in self.rubrics.items()}
        return SavedCalibration(**dict(self.contender.settings.judge.identity), counts=counts)

    def findings(self, base: "Trial | None" = None) -> JudgeFindings:
        rubrics = {
            name: rubric_findings(own, base.rubrics[name] if base else None) for name, own in self.rubrics.items()
        }
        return JudgeFindings(
            model=self.contender.settings.model,
            mode=self.contender.settings.mode,
            cost_usd=total_cost([rubric.cost_usd for rubric in rubrics.values()]),
            spent_usd=total_cost([self.spent_usd]),
            rubrics=rubrics,
        )


@dataclass(frozen=True)
class Study:
    labelled: LabelledSet
    workers: int
    use_cache: bool

    def price(self, contender: Contender) -> Estimate:
        cases = (one.for_judge for one in self.labelled.cases)
        return estimate_price(contender.settings, cases, variant=contender.variant, use_cache=self.use_cache)

    def run(self, contender: Contender, watch: Watcher) -> Trial:
        """`watch` passes the results on, and is told how many there will be and whose they are."""
        cases = self.labelled.cases
        rubrics: dict[str, list[Judged]] = {}
        runner = Runner(contender.settings, workers=self.workers, use_cache=self.use_cache, variant=contender.variant)
        # Not `judge_all`, which drops repeats: trials are paired by position.
        with runner, closing(runner.each(runner.judge, (one.for_judge for one in cases))) as judged:
            for one, results in zip(cases, watch(judged, len(cases), f"Judging: {contender.name}"), strict=True):
                for result in results:
                    rubrics.setdefault(result.rubric, []).append(Judged(one.image, one.labels[result.rubric], result))
        return Trial(contender, rubrics, runner.dollars_spent)

    def findings(self, base: Trial, variants: Sequence[Trial]) -> Findings:
        return Findings(
            **dict(base.findings()),
            cases=self.labelled.rows,
            unlabelled=self.labelled.unlabelled,
            repeated=self.labelled.repeated,
            problems=self.labelled.problems,
            variants={trial.contender.name: trial.findings(base) for trial in variants},
        )
