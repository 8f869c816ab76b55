"""Pass rates and their confidence intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from lenscheck.results.result import Result


def wilson(passed: int, total: int, z: float = 1.959964) -> tuple[float, float]:
    """Returns the Wilson score interval of a pass rate; 95% by default."""
    rate, weight = passed / total, z * z / total
    centre = rate + weight / 2
    spread = z * math.sqrt(rate * (1 - rate) / total + weight / (4 * total))
    return max(0.0, (centre - spread) / (1 + weight)), min(1.0, (centre + spread) / (1 + weight))


@dataclass
class Tally:
    """Counts results. Errors and skips are counted separately, and do not affect the pass rate."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0
    score_sum: float = 0.0

    def add(self, result: Result) -> None:
        self.passed += result.passed is True
        self.failed += result.passed is False
        self.skipped += result.status == "skipped"
        self.errors += result.status == "error"
        self.score_sum += result.score or 0

    def failing_only(self, part: "Tally") -> "Tally":
        """The same verdicts, as if all had passed but the failures in `part`, which counts some of them."""
        return Tally(passed=self.scored - part.failed, failed=part.failed)

    @property
    def scored(self) -> int:
        return self.passed + self.failed

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.scored if self.scored else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(self.passed, self.scored) if self.scored else None

    @property
    def mean_score(self) -> float | None:
        return self.score_sum / self.scored if self.scored else None


def tally_by_rubric(results: Iterable[Result]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = {}
    for result in results:
        tallies.setdefault(result.rubric, Tally()).add(result)
    return tallies
