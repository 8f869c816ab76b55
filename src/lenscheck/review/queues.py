"""Which cases wait in each view, and in what order."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import Literal, get_args

from lenscheck.calibration.pairing import fair_results
from lenscheck.judges.identity import FIELD_MATCH
from lenscheck.results.labels import Label
from lenscheck.stores.store import ResultSummary

View = Literal["label", "triage", "disagreements"]
VIEWS: tuple[View, ...] = get_args(View)


class Queues:
    """One rubric's verdicts, as one reviewer meets them. A case is known by its hash, so a repeated one comes once."""

    def __init__(self, newest_first: Iterable[ResultSummary], reviewer: str, *, is_random: bool) -> None:
        """Without `is_random`, the verdicts were chosen by outcome or id, so no sample is drawn from them."""
        self.verdicts: dict[str, ResultSummary] = {}
        for summary in newest_first:
            self.verdicts.setdefault(summary.result.case_hash or "", summary)
        self._reviewer = reviewer
        self._is_random = is_random

    @cached_property
    def sample(self) -> list[str]:
        """Ordered by a hash, so nothing need be stored. Each reviewer has another order, to share the work."""

        def place(case_hash: str) -> bytes:
            return blake2b(f"{self._reviewer}\n{case_hash}".encode(), digest_size=8).digest()

        judged = [result for _, result in self.verdicts.values() if result.model != FIELD_MATCH.model]
        return sorted((one.case_hash or "" for one in fair_results(judged)), key=place) if self._is_random else []

    @cached_property
    def _failures(self) -> list[str]:
        return [case_hash for case_hash, (_, result) in self.verdicts.items() if not result.passed]

    def waiting(self, view: View, labels: Sequence[Label], after: str | None = None) -> Iterator[str]:
        """Starts behind the case `after`, goes round, and leaves that case out."""
        if view == "disagreements":
            shown = self.shown_labels(view, labels)
            differing = {one for one, label in shown.items() if label.passed != self.verdicts[one].result.passed}
            order = sorted({*shown, *filter(None, [after])})
            done = {one for one in order if one not in differing or shown[one].example}
        else:
            order = self.sample if view == "label" else self._failures
            # A triaged case stays in the sample. Without it, the sample would hold too few failures.
            counted = (one for one in labels if view == "triage" or one.origin == "sample" or one.example)
            done = {one.case_hash for one in counted if one.rating is not None or one.reviewer == self._reviewer}
        place = order.index(after) if after and after in order else -1
        return (one for one in chain(order[place + 1 :], order[: max(place, 0)]) if one not in done)

    def shown_labels(self, view: View, labels: Sequence[Label]) -> dict[str, Label]:
        """One rating per case. Disagreements shows a colleague's if the reviewer has given none."""
        rated = [one for one in labels if one.rating is not None and one.case_hash in self.verdicts]
        if view != "disagreements":
            rated = self.own_labels(view, rated)
        rated.sort(key=lambda one: (one.example, one.reviewer == self._reviewer, one.origin == "sample"))
        return {one.case_hash: one for one in rated}

    def own_labels(self, view: View, labels: Sequence[Label]) -> list[Label]:
        mine = (self._reviewer, "sample" if view == "label" else "triage")
        return [one for one in labels if (one.reviewer, one.origin) == mine and one.case_hash in self.verdicts]
