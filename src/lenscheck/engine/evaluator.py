"""One case in, its results out. The terminal, Python and the judge function all come through here."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Protocol

from lenscheck.cases import Case, place_of, plain
from lenscheck.errors import CaseError, LenscheckError, MissingImageError, TransientError
from lenscheck.judges.verdict import Answer, Failure, Judge, Question, Skip, Usage, Verdict
from lenscheck.limits import MAX_IMAGE_BYTES_IN_CASE
from lenscheck.media import ImageFetcher, ImageFile, Picture, prepare
from lenscheck.results import WHOLE_CASE, Result, clipped
from lenscheck.rubrics import Rubric, RubricRegistry, name_of


class Recorder(Protocol):
    """Remembers results, so that none is paid for twice."""

    def claim(self, case: Case, case_hash: str) -> AbstractContextManager[Sequence[Result]]:
        """Holds this content against other workers, and gives the results that it already has."""

    def record(self, case: Case, result: Result) -> None: ...

    def spend(self, usage: Usage, dollars: float | None) -> None: ...


@dataclass
class Progress:
    """How far a case has come. If it has a `problem`, its `pending` rubrics have no result yet."""

    case: Case
    recorder: Recorder
    results: list[Result] = field(default_factory=list)
    pending: list[Rubric] = field(default_factory=list)
    problem: LenscheckError | None = None
    case_hash: str | None = None
    preparation: tuple[str, ...] = ()
    shares_case: bool = False  # the caller will ask about this case again, so even one call should cache it
    lock: Lock = field(default_factory=Lock, repr=False, compare=False)


@dataclass(frozen=True)
class Evaluator:
    judge: Judge
    rubric_registry: RubricRegistry
    fetcher: ImageFetcher
    mode: str = "independent"

    def evaluate(self, case: Case, recorder: Recorder, *, shares_case: bool = False) -> Progress:
        """A fault of the case becomes its results. Any other is left as the problem, for the caller to retry."""
        progress = self.begin(case, recorder)
        progress.shares_case = shares_case
        order = [rubric.name for rubric in progress.pending]
        try:
            if progress.pending:
                self._judge_pending(progress)
        except LenscheckError as error:
            progress.problem = error
            if isinstance(error, CaseError) and not isinstance(error, MissingImageError):
                self.give_up(progress)
        progress.results.sort(key=lambda result: order.index(result.rubric) if result.rubric in order else len(order))
        return progress

    def begin(self, case: Case, recorder: Recorder) -> Progress:
        """Finds the case's rubrics. One that cannot be found is an error for that rubric alone."""
        progress = Progress(case, recorder)
        for choice in case.rubrics or self.rubric_registry.defaults:
            try:
                rubric = self.rubric_registry.find(choice)
                if any(other.name == rubric.name and other != rubric for other in progress.pending):
                    raise CaseError(f'two rubrics are named "{rubric.name}", and only the first was used; rename one')
                if rubric not in progress.pending:
                    progress.pending.append(rubric)
            except CaseError as error:
                name = clipped(name_of(choice).replace("#", " ").strip(), 64) or WHOLE_CASE
                self._record(progress, rubric=name, status="error", reason=_placed(case, error))
        return progress

    def give_up(self, progress: Progress, remark: str = "") -> None:
        """Makes the problem the result of every pending rubric."""
        self.settle(progress, Failure(_placed(progress.case, progress.problem) + remark))
        progress.problem = None

    def settle(self, progress: Progress, answer: Skip | Failure, **fields: Any) -> None:
        for rubric in list(progress.pending):
            self._finish(progress, rubric, answer, **fields)

    def _judge_pending(self, progress: Progress) -> None:
        case = progress.case
        files = self._fetch(case)
        progress.case_hash = case.hash_with([file.sha256 for file in files])
        with progress.recorder.claim(case, progress.case_hash) as earlier:
            done = {(result.rubric_version, result.model, result.mode): result for result in earlier}
            for rubric in list(progress.pending):
                if result := done.get((rubric.version, self.judge.model, self.mode)):
                    progress.pending.remove(rubric)
                    progress.results.append(result)
            if progress.pending:
                prepared = prepare(files, self.judge.image_limits)
                progress.preparation = tuple(prepared.notes)
                files.clear()  # the originals can be large, and the calls are slow
                self._ask_in_turns(progress, prepared.pictures)

    def _fetch(self, case: Case) -> list[ImageFile]:
        files: list[ImageFile] = []
        for source in case.images:
            files.append(self.fetcher.fetch(source))
            if sum(len(file.data) for file in files) > MAX_IMAGE_BYTES_IN_CASE:
                raise CaseError(f"its images are over {MAX_IMAGE_BYTES_IN_CASE // 10**6} MB together; split the case")
        return files

    def _ask_in_turns(self, progress: Progress, pictures: Sequence[Picture]) -> None:
        case, rubrics = progress.case, progress.pending
        if self.mode.startswith("combined"):  # a variant's name may follow
            shown = [rubric for rubric in rubrics if self.judge.sees_reference(case, rubric)]
            groups = [shown, [rubric for rubric in rubrics if rubric not in shown]]
            questions = [Question(case, pictures, group) for group in groups if group]
        else:
            shared = progress.shares_case or len(rubrics) > 1
            questions = [Question(case, pictures, [one], shared, one is rubrics[0]) for one in rubrics]
            # A cache entry can be read only once the call that writes it has been answered.
            self._ask(progress, questions.pop(0))
        if questions:
            with ThreadPoolExecutor(len(questions)) as pool:
                calls = [pool.submit(self._ask, progress, question) for question in questions]
            if errors := [error for call in calls if (error := call.exception())]:
                # One problem stands for every pending rubric, so the case's own fault, which is final, comes last.
                raise min(errors, key=lambda error: (isinstance(error, CaseError), isinstance(error, TransientError)))

    def _ask(self, progress: Progress, question: Question) -> None:
        paid: list[Usage] = []

        def meter(usage: Usage) -> None:
            paid.append(usage)
            progress.recorder.spend(usage, self.judge.cost(usage))

        started = time.perf_counter()
        answers = self.judge.ask(question, meter)
        latency_ms = round((time.perf_counter() - started) * 1000)
        for index, (rubric, answer) in enumerate(zip(question.rubrics, answers, strict=True)):
            usage = sum(paid, Usage()).share(index, len(answers))
            self._finish(
                progress,
                rubric,
                answer,
                usage=usage,
                cost_usd=self.judge.cost(usage),
                latency_ms=latency_ms,
                used_reference=self.judge.sees_reference(question.case, rubric),
            )

    def _finish(self, progress: Progress, rubric: Rubric, answer: Answer, **fields: Any) -> None:
        if isinstance(answer, Verdict):
            fields |= {
                "status": "scored",
                "rating": int(answer.rating) if float(answer.rating).is_integer() else answer.rating,
                "score": rubric.score(answer.rating),
                "passed": rubric.passes(answer.rating),
                "issues": plain(answer.issues),
            }
        else:
            fields["status"] = "skipped" if isinstance(answer, Skip) else "error"
        self._record(progress, rubric=rubric.name, rubric_version=rubric.version, reason=answer.reason, **fields)
        with progress.lock:  # comparing rubrics runs Python, so another thread could shift the list midway
            progress.pending.remove(rubric)

    def _record(self, progress: Progress, reason: str, **fields: Any) -> None:
        case = progress.case
        result = Result(
            case_id=case.id,
            agent=case.agent,
            version=case.version,
            reason=plain(reason),
            model=self.judge.model,
            mode=self.mode,
            preparation=progress.preparation,
            case_hash=progress.case_hash,
            source=case.source,
            metadata=case.metadata,
            **fields,
        )
        progress.recorder.record(case, result)
        progress.results.append(result)


def _placed(case: Case, error: Exception | None) -> str:
    return f"{place_of(case.source)}: {error}" if case.source and isinstance(error, CaseError) else str(error)
