"""One person's review of a store: what the page is shown, and what its answers change."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from lenscheck.calibration.examples import add_example
from lenscheck.calibration.pairing import original_name
from lenscheck.calibration.progress import label_progress
from lenscheck.cases import Case
from lenscheck.errors import CaseError, LenscheckError, SetupError
from lenscheck.judges.identity import FIELD_MATCH
from lenscheck.reports.evidence import EvidenceLoader
from lenscheck.reports.listing import Listing, row_of
from lenscheck.results import Result
from lenscheck.results.labels import Label, Origin
from lenscheck.results.query import ResultQuery
from lenscheck.review.choices import Choice, inferred_rubric, rating_choices, triage_choices
from lenscheck.review.figures import figures_of
from lenscheck.review.queues import VIEWS, Queues, View
from lenscheck.rubrics import Rubric, RubricRegistry, read_rubric
from lenscheck.rubrics.registry import name_of
from lenscheck.settings import DEFAULT_FILE
from lenscheck.stores.store import ResultStore, ResultSummary

PRELOADED = 2
CACHED_CASES = 6
MAX_MEDIA_BYTES = 50_000_000  # of one case
GONE = "the case is no longer among the results; reload the page"
NO_SAMPLE = "There is no random sample under --failed or --case, for field_match, or under a screen with no audit."
IF_EMPTY: dict[View, str] = {
    "label": "Every case has been labelled or skipped.",
    "triage": "No other failure is waiting.",
    "disagreements": "No other label differs from the judge's verdict.",
}


class Review:
    """Lists the results once. Labels are read on every call, so that a colleague's appear."""

    def __init__(
        self,
        store: ResultStore,
        query: ResultQuery,
        reviewer: str,
        registry: RubricRegistry,
        config: Path | None = None,
        rubric_files: Sequence[Path] = (),
    ) -> None:
        """An example goes to one of `rubric_files`, or to a file that `config` names."""
        self.name, self.reviewer = store.name, reviewer
        self._store, self._registry, self._config, self._rubric_files = store, registry, config, rubric_files
        by_rubric: dict[str, list[ResultSummary]] = defaultdict(list)
        for summary in store.summaries(query):
            if summary.result.status == "scored" and summary.result.case_hash:
                by_rubric[summary.result.rubric].append(summary)
        if not by_rubric:
            raise SetupError(f"{store.name} has no verdict to review; check the filters, such as --agent and --since")
        is_random = not query.failed and query.case_id is None
        # The page opens on the first rubric, and field_match has no sample.
        names = sorted(by_rubric, key=lambda name: (by_rubric[name][0].result.model == FIELD_MATCH.model, name))
        self._queues = {name: Queues(by_rubric[name], reviewer, is_random=is_random) for name in names}
        self._changes: dict[str, list[tuple[Label, Label]]] = defaultdict(list)  # in Disagreements: before, after
        self._evidence = lru_cache(CACHED_CASES)(self._load_evidence)
        self._result = lru_cache(CACHED_CASES)(self._load_result)
        self._rubric = lru_cache(CACHED_CASES)(self._find_rubric)

    @property
    def rubrics(self) -> list[str]:
        return list(self._queues)

    def queue(self, view: View, rubric: str, after: str | None = None) -> dict[str, Any]:
        queues = self._queues[rubric]
        waiting = queues.waiting(view, self._labels(rubric), after)
        # A case may have expired or been forgotten since the results were listed.
        ids = list(islice((one for one in waiting if self._store.load([queues.verdicts[one].key])), PRELOADED))
        return {"ids": ids, "if_empty": NO_SAMPLE if view == "label" and not queues.sample else IF_EMPTY[view]}

    def progress(self, rubric: str) -> dict[str, Any]:
        queues, labels = self._queues[rubric], self._store.labels(ResultQuery())
        own = _for_rubric(labels, rubric)
        waiting = {view: sum(1 for _ in queues.waiting(view, own)) for view in VIEWS if view != "label"}
        if not queues.sample:
            return {"figures": [], "advice": NO_SAMPLE, "enough": False, "waiting": waiting}
        labelled = {label.case_hash for label in labels} & queues.verdicts.keys()
        progress = label_progress(labels, (queues.verdicts[one].result for one in sorted(labelled)), rubric)
        return {**figures_of(progress), "waiting": waiting}

    def case(self, view: View, rubric: str, case_hash: str) -> dict[str, Any]:
        result, standard = self._result(rubric, case_hash), self._rubric(rubric, case_hash)
        return {
            "id": case_hash,
            **result.model_dump(include={"case_id", "agent", "version"}),
            **self._evidence(rubric, case_hash, view == "label"),
            "rubric": standard.model_dump(mode="json", include={"criteria", "dimensions", "scale"}),
            "choices": list(map(asdict, self._choices(view, result))),
            **self._outcome(view, result, self._shown_label(view, result)),
        }

    def label(self, view: View, rubric: str, case_hash: str, rating: float | None, note: str) -> dict[str, Any]:
        """A rating of None is a skip."""
        result = self._load_result(rubric, case_hash)
        before = self._disputed_label(result) if view == "disagreements" else None
        choice: Choice | Label | None = next((one for one in self._choices(view, result) if one.rating == rating), None)
        if before and before.rating == rating:  # only the note is new
            choice = before
        if not choice and (rating is not None or before):
            raise CaseError(f'{rating} is not a rating that the page offers for "{rubric}"; reload it')
        origin: Origin = before.origin if before else "sample" if view == "label" else "triage"
        saved = self._store.label(
            Label(
                **result.model_dump(include={"case_id", "case_hash", "agent", "rubric", "rubric_version"}),
                rating=choice.rating if choice else None,
                passed=choice.passed if choice else None,
                origin=origin,
                note=note,
                reviewer=self.reviewer,
            )
        )
        if before:
            self._changes[rubric].append((before, saved))
        return self._outcome(view, result, saved if choice else None)

    def undo(self, view: View, rubric: str) -> dict[str, Any]:
        """Takes back the reviewer's last answer in this view, and names its case."""
        if view != "disagreements":
            own = [one for one in self._queues[rubric].own_labels(view, self._labels(rubric)) if not one.example]
            if own:
                self._store.unlabel(own[-1])
            return {"id": own[-1].case_hash if own else None}
        if not (changes := self._changes[rubric]):
            return {"id": None}
        before, after = changes[-1]
        if (before.reviewer, before.rubric) == (after.reviewer, after.rubric):
            self._store.label(before)
        else:
            self._store.unlabel(after)
        changes.pop()
        return {"id": before.case_hash}

    def example(self, rubric: str, case_hash: str, image: str, reason: str) -> dict[str, Any]:
        result = self._result(rubric, case_hash)
        label = self._disputed_label(result).model_copy(update=result.model_dump(include={"rubric", "rubric_version"}))
        added = add_example(
            self._store, label, image=image, reason=reason, config=self._config, rubric_files=self._rubric_files
        )
        return {"example": added.advice}

    def _labels(self, rubric: str) -> list[Label]:
        return _for_rubric(self._store.labels(ResultQuery()), rubric)

    def _shown_label(self, view: View, result: Result) -> Label | None:
        return self._queues[result.rubric].shown_labels(view, self._labels(result.rubric)).get(result.case_hash or "")

    def _disputed_label(self, result: Result) -> Label:
        if label := self._shown_label("disagreements", result):
            return label
        raise CaseError("the case's label has been removed; reload the page")

    def _outcome(self, view: View, result: Result, label: Label | None) -> dict[str, Any]:
        """The only place where a verdict leaves the server."""
        if view == "label" and label is None:
            return {"row": None, "label": None}
        shown = self._evidence(result.rubric, result.case_hash, view == "label")["shown"]
        fields = {"rating", "passed", "note", "reviewer"}
        return {
            "row": {**row_of(result, shown), "passed": result.passed},
            "label": label and {**label.model_dump(include=fields), "mine": label.reviewer == self.reviewer},
        }

    def _choices(self, view: View, result: Result) -> list[Choice]:
        rubric = self._rubric(result.rubric, result.case_hash)
        return triage_choices(rubric, result) if view == "triage" else rating_choices(rubric)

    def _load_result(self, rubric: str, case_hash: str) -> Result:
        summary = self._queues[rubric].verdicts.get(case_hash)
        if summary is None or not (loaded := self._store.load([summary.key])):
            raise CaseError(GONE)
        return loaded[summary.key]

    def _load_evidence(self, rubric: str, case_hash: str, is_blind: bool) -> dict[str, Any]:
        result = self._result(rubric, case_hash)
        if is_blind:  # findings decide which of a run's steps are shown in full, and that would give them away
            result = result.model_copy(update={"findings": (), "issues": ()})
        data = Listing([result], EvidenceLoader(self._store, MAX_MEDIA_BYTES, MAX_MEDIA_BYTES)).data
        return {"shown": data["cases"][0], "pictures": data["pictures"]}

    def _find_rubric(self, name: str, case_hash: str) -> Rubric:
        """A case may define its own rubric, under any name."""
        case: Case | None = None
        with suppress(CaseError):
            case = self._store.case_of(self._result(name, case_hash))
        own = [one for one in (case and case.rubrics) or () if name_of(one) == name]
        try:
            return self._registry.find(own[0] if own else name)
        except CaseError:
            if original_name(name) != name:  # the copy that an example made, which no settings may name yet
                with suppress(LenscheckError):
                    return read_rubric((self._config or DEFAULT_FILE).parent / f"{name}.toml")
            return inferred_rubric(name, [result for _, result in self._queues[name].verdicts.values()])


def _for_rubric(labels: Sequence[Label], rubric: str) -> list[Label]:
    """A built-in rubric and its reviewed copy share their labels, as they do in the figures."""
    return [label for label in labels if original_name(label.rubric) == original_name(rubric)]
