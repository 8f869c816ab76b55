"""Judges with a model: decides which calls to make, and asks again when a reply cannot be used."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import partial

from lenscheck.cases import as_text
from lenscheck.errors import CaseError, LostReplyError, OverBudgetError, ThrottledError, TransientError
from lenscheck.judges.identity import JudgeIdentity
from lenscheck.judges.judge import ESTIMATED, Answer, Answers, Assignment, Failure, Outcome
from lenscheck.judges.prompt import Prompt
from lenscheck.judges.reply import UnusableReplyError, read_reply
from lenscheck.media import Picture
from lenscheck.providers.catalog import ModelEntry
from lenscheck.providers.counting import assumed_usage
from lenscheck.providers.provider import CacheMark, Completion, Part, Provider, Request
from lenscheck.results.usage import Charge, Usage
from lenscheck.rubrics import Rubric

ATTEMPTS = 2
MAX_TOKENS_GROWTH = 4


class ModelJudge:
    def __init__(self, identity: JudgeIdentity, provider: Provider, entry: ModelEntry, prompt: Prompt) -> None:
        self.identity = identity
        self.image_limits = entry.image_limits
        self.entry = entry
        self._provider = provider
        self._prompt = prompt

    def judge(self, assignment: Assignment) -> Answers:
        return self.judge_pictures(assignment, assignment.media.fit(self.image_limits).pictures)

    def judge_pictures(self, assignment: Assignment, pictures: Sequence[Picture], paid: Usage | None = None) -> Answers:
        """`paid` is what the case has used already. It is added to the first call's usage."""
        case, rubrics, paid = assignment.case, assignment.rubrics, paid or Usage()
        parts = self._prompt.case_parts(case, pictures)
        if self._prompt.combined:
            # Rubrics that may not see the reference need a call of their own.
            shown = [rubric for rubric in rubrics if self._prompt.sees_reference(case, rubric)]
            first, *rest = filter(None, [shown, [rubric for rubric in rubrics if rubric not in shown]])
            calls = [partial(self._ask, assignment, parts, first, paid)]
        else:
            if assignment.more_to_come or len(rubrics) > 1:
                parts.append(CacheMark())
            first, *rest = ([rubric] for rubric in rubrics)
            # A cache entry can be read only after the call that writes it has been answered.
            yield from self._ask(assignment, parts, first, paid)
            calls = []
        yield from _in_parallel([*calls, *(partial(self._ask, assignment, parts, group, Usage()) for group in rest)])

    def complete(self, request: Request, assignment: Assignment) -> Completion:
        """Makes one call, and reports its charge."""
        if assignment.cancelled.is_set():
            raise TransientError("judging was cancelled")
        try:
            completion = self._provider.complete(request)
        except LostReplyError:
            self._charge(assumed_usage(request), assignment)
            raise
        self._charge(completion.usage, assignment)
        return completion

    def _charge(self, usage: Usage, assignment: Assignment) -> None:
        assignment.on_charge(Charge(self.identity.model, usage, self.entry.cost(usage)))

    def _ask(self, assignment: Assignment, parts: list[Part], rubrics: Sequence[Rubric], paid: Usage) -> list[Answer]:
        started = time.perf_counter()
        outcomes, calls = self._ask_until_usable(assignment, parts, rubrics)
        latency_ms = round((time.perf_counter() - started) * 1000)
        answers = []
        for index, (rubric, outcome) in enumerate(zip(rubrics, outcomes, strict=True)):
            share = sum(calls, paid).share(index, len(rubrics))
            cost = self.entry.cost(share, calls[-1])
            used_reference = self._prompt.sees_reference(assignment.case, rubric)
            answers.append(Answer(rubric, outcome, share, cost, latency_ms, used_reference))
        return answers

    def _ask_until_usable(
        self, assignment: Assignment, parts: list[Part], rubrics: Sequence[Rubric]
    ) -> tuple[Sequence[Outcome], list[Usage]]:
        """Returns an outcome for each rubric, and the usage of each call."""
        case, prompt = assignment.case, self._prompt
        question = prompt.question(case, rubrics)
        case_text = "\n".join(map(as_text, (case.instruction, case.context, case.response, case.reference)))
        request = Request(
            parts=[*parts, question],
            max_tokens=min(self.entry.max_tokens * len(rubrics), self.entry.accepted_tokens),
            system=prompt.system,
            schema=prompt.schema,
            expected_tokens=prompt.tokens_per_verdict * len(rubrics),
        )
        calls: list[Usage] = []
        for _ in range(ATTEMPTS):
            completion = self._complete_again(request, assignment) if calls else self.complete(request, assignment)
            calls.append(completion.usage)
            if completion.stop == "estimated":
                return [ESTIMATED] * len(rubrics), calls
            if completion.stop == "max_tokens":
                fault = f"it ran out of room and stopped with {completion.stop_detail}"
                room = min(request.max_tokens * MAX_TOKENS_GROWTH, self.entry.accepted_tokens)
                seconds = completion.seconds * room / request.max_tokens
                request = replace(request, max_tokens=room, expected_seconds=seconds)
                continue
            try:
                return read_reply(completion, rubrics, case_text, needs_reason=prompt.asks_for_reason), calls
            except UnusableReplyError as error:
                fault = (
                    f"{error} and stopped with {completion.stop_detail}" if completion.stop == "other" else f"{error}"
                )
                request = replace(request, parts=[*parts, f"{question}\nYour last reply could not be used: {error}."])
        reason = f"{self.identity.model} was asked twice and gave no usable reply ({fault}); retry, or change the model"
        return [Failure(reason)] * len(rubrics), calls

    def _complete_again(self, request: Request, assignment: Assignment) -> Completion:
        """If a second call fails, the next try pays for the first again, so that must not happen without end."""
        try:
            return self.complete(request, assignment)
        except (LostReplyError, ThrottledError, OverBudgetError):
            raise
        except TransientError as error:
            raise LostReplyError(f"{self.identity.model} gave no usable reply, and then {error}") from None


def _in_parallel(calls: Sequence[Callable[[], list[Answer]]]) -> Iterator[Answer]:
    if not calls:
        return
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(call) for call in calls]
        for future in as_completed(futures):
            if not future.exception():
                yield from future.result()
    if errors := [error for future in futures if (error := future.exception())]:
        raise min(errors, key=_precedence)


def _precedence(error: BaseException) -> tuple[bool, ...]:
    """One error stands for every unanswered rubric. A CaseError is never retried, and a lost reply must be counted."""
    return isinstance(error, CaseError), isinstance(error, TransientError), not isinstance(error, LostReplyError)
