"""Pass rates and their confidence intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from lenscheck.results.result import Result


def wilson(passed: float, total: float, z: float = 1.959964) -> tuple[float, float]:
    """Returns the Wilson score interval of a pass rate; 95% by default."""
    rate, weight = passed / total, z * z / total
    centre = rate + weight / 2
    spread = z * math.sqrt(rate * (1 - rate) / total + weight / (4 * total))
    return max(0.0, (centre - spread) / (1 + weight)), min(1.0, (centre + spread) / (1 + weight))


def corrected_wilson(hits: float, total: float) -> tuple[float, float]:
    """Allows half a hit either way. With very few hits, the plain interval is too narrow."""
    low, high = wilson(max(0, hits - 0.5), total)[0], wilson(min(total, hits + 0.5), total)[1]
    return low if hits else 0, high if hits < total else 1


@dataclass
class Audit:
    """Counts a screen's passes. The main judge checks a random share of them, which stands for the rest."""

    unchecked: int = 0
    checked: int = 0
    missed: int = 0  # checked, and failed by the main judge
    unchecked_score_sum: float = 0.0
    checked_score_sum: float = 0.0

    def add(self, result: Result) -> None:
        if result.score is not None and result.route == "screen":
            self.unchecked += 1
            self.unchecked_score_sum += result.score
        elif result.score is not None and result.route == "audit":
            self.checked += 1
            self.missed += not result.passed
            self.checked_score_sum += result.score

    @property
    def hidden_failures(self) -> float:
        """How many of the unchecked passes the main judge would have failed."""
        return self.unchecked * self.missed / self.checked if self.checked else 0

    @property
    def margins(self) -> tuple[float, float]:
        """How far below and above `hidden_failures` their true number may lie, at 95%."""
        if not self.checked:
            return 0, self.unchecked
        low, high = corrected_wilson(self.missed, self.checked)
        share, scale = self.missed / self.checked, math.sqrt(self.unchecked * (self.unchecked + self.checked))
        return (share - low) * scale, (high - share) * scale

    @property
    def score_correction(self) -> float:
        """What the main judge's scores for the unchecked passes would add to the screen's."""
        return self.unchecked * self.checked_score_sum / self.checked - self.unchecked_score_sum if self.checked else 0


@dataclass
class Tally:
    """Counts results. Errors and skips are counted separately, and do not affect the pass rate.

    The counts are of verdicts as given. Under a screen, the rates estimate what the main judge would have given.
    """

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    errors: int = 0
    score_sum: float = 0.0
    audit: Audit = field(default_factory=Audit)

    def add(self, result: Result) -> None:
        self.passed += result.passed is True
        self.failed += result.passed is False
        self.skipped += result.status == "skipped"
        self.errors += result.status == "error"
        self.score_sum += result.score or 0
        self.audit.add(result)

    def failing_only(self, part: "Tally") -> "Tally":
        """The same verdicts, as if all had passed but the failures in `part`, which counts some of them."""
        audit = Audit(self.audit.unchecked, self.audit.checked, part.audit.missed)
        return Tally(passed=self.scored - part.failed, failed=part.failed, audit=audit)

    @property
    def scored(self) -> int:
        return self.passed + self.failed

    @property
    def estimated(self) -> bool:
        """Whether some of the passes are a screen's, which the main judge did not check."""
        return self.audit.unchecked > 0

    @property
    def unaudited(self) -> bool:
        """Whether no audit stands for those passes, so that `pass_rate` takes them on trust."""
        return self.estimated and not self.audit.checked

    @property
    def pass_rate(self) -> float | None:
        return (self.passed - self.audit.hidden_failures) / self.scored if self.scored else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if (rate := self.pass_rate) is None:
            return None
        low, high = wilson(self.passed - self.audit.hidden_failures, self.scored)
        if not self.estimated:
            return low, high
        # The audit's error is independent of the sample's, so their distances add in squares (Zou and Donner, 2008).
        fewer, more = (failures / self.scored for failures in self.audit.margins)
        return max(0.0, rate - math.hypot(rate - low, more)), min(1.0, rate + math.hypot(high - rate, fewer))

    @property
    def mean_score(self) -> float | None:
        return (self.score_sum + self.audit.score_correction) / self.scored if self.scored else None


def tally_by_rubric(results: Iterable[Result]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = {}
    for result in results:
        tallies.setdefault(result.rubric, Tally()).add(result)
    return tallies
