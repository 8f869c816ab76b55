"""Judges cases in this process, with nothing deployed."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import cache
from typing import Any, Self, cast

from lenscheck.aws import new_client
from lenscheck.cases import BadRow, Case
from lenscheck.engine.evaluator import Evaluator
from lenscheck.engine.parallel import Done, Item, in_order
from lenscheck.errors import SetupError
from lenscheck.judges.estimate import EstimatingJudge
from lenscheck.judges.factory import choose_judge
from lenscheck.judges.prompt import Prompt
from lenscheck.judges.variants import DESCRIPTIONS, Describer, ThroughDescription, VariedPrompt
from lenscheck.judges.verdict import Failure, Judge
from lenscheck.media import ImageFetcher
from lenscheck.providers.catalog import OCR_MODEL, look_up
from lenscheck.providers.throttling import RateLimiter
from lenscheck.results import Result, bad_row_result
from lenscheck.settings import Settings
from lenscheck.stores.cache import ResultCache, cache_file

DEFAULT_WORKERS = 8


def without_repeats(judged: Iterable[list[Result]]) -> Iterator[list[Result]]:
    """Each case's results. A case that repeats an earlier one, id and content, adds none."""
    seen: set[int] = set()
    for results in judged:
        keys = [
            hash((result.case_hash or result.source, result.rubric, result.rubric_version, result.status))
            for result in results
        ]
        yield [result for result, key in zip(results, keys, strict=True) if key not in seen]
        seen.update(keys)


def check_workers(workers: int) -> None:
    if not isinstance(workers, int) or workers < 1:
        raise SetupError(f"workers is {workers!r}; give a whole number, 1 or more")


def _evaluator(settings: Settings, variant: str | None, judge_for: Callable[[Prompt], Judge]) -> Evaluator:
    fetcher = ImageFetcher(cache(lambda: new_client("s3")))
    combined = settings.mode == "combined"
    if variant is None:
        return Evaluator(
            judge_for(Prompt(settings.rubrics, combined)), settings.rubric_registry, fetcher, settings.mode
        )
    if settings.model == OCR_MODEL:
        raise SetupError(f"the ocr judge has no prompt, so {variant} means nothing for it; name a Bedrock model")
    judge = judge_for(VariedPrompt(settings.rubrics, combined, variant))
    if variant in DESCRIPTIONS:
        judge = ThroughDescription(cast(Describer, judge), variant)
    return Evaluator(judge, settings.rubric_registry, fetcher, f"{settings.mode}+{variant}")


def _endpoint(client: Any) -> str:
    """Empty for Bedrock's own, so that the cache outlasts a change of Region."""
    if client:
        return str(client.meta.endpoint_url)
    return os.environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME") or os.environ.get("AWS_ENDPOINT_URL", "")


class Runner:
    def __init__(
        self,
        settings: Settings,
        *,
        workers: int = DEFAULT_WORKERS,
        use_cache: bool = True,
        only_configured: bool = False,
        client: Any = None,
        estimate: bool = False,
        variant: str | None = None,
    ) -> None:
        """`only_configured` sets aside the rubrics that cases name for themselves.

        `client` is the caller's own for Bedrock, and `variant` is one of `judges/variants.py`.
        With `estimate` no model is called: what it would be asked is skipped, with the usage that it would have.
        """
        check_workers(workers)
        calls = workers * max(4, len(settings.rubrics))
        self._workers = workers
        self._only_configured = only_configured
        self._limiter = RateLimiter(calls)

        def judge_for(prompt: Prompt) -> Judge:
            model, models = settings.model, settings.models
            if estimate:
                return EstimatingJudge(model, look_up(model, models), prompt)
            return choose_judge(model, models, prompt, self._limiter, read_timeout=120, pool=calls, client=client)

        self.evaluator = _evaluator(settings, variant, judge_for)
        # The offline judge is free, and its verdicts may improve with a release.
        file = cache_file() if use_cache and settings.model != OCR_MODEL else None
        self._cache = ResultCache(file, _endpoint(client), read_only=estimate)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._limiter.stop()
        self._cache.close()

    def stop(self) -> None:
        """Calls in flight finish, and no other is made."""
        self._limiter.stop()

    @property
    def dollars_spent(self) -> float | None:
        return self._cache.dollars

    def judge(self, case: Case | BadRow, *, shares_case: bool = False) -> list[Result]:
        """Raises SetupError, since no other case would fare better."""
        if isinstance(case, BadRow):
            return [bad_row_result(case, self.evaluator.judge.model)]
        progress = self.evaluator.evaluate(self._with_rubrics(case), self._cache, shares_case=shares_case)
        if isinstance(progress.problem, SetupError):
            self._limiter.stop(progress.problem)
            raise progress.problem
        if progress.problem:
            self.evaluator.give_up(progress)
        return progress.results

    def fail(self, case: Case, failure: Failure) -> list[Result]:
        """An error for each of the case's rubrics, with no call."""
        progress = self.evaluator.begin(self._with_rubrics(case), self._cache)
        self.evaluator.settle(progress, failure)
        return progress.results

    def judge_all(self, cases: Iterable[Case | BadRow]) -> Generator[list[Result], None, None]:
        yield from without_repeats(self.each(self.judge, cases))

    def each(self, work: Callable[[Item], Done], items: Iterable[Item]) -> Generator[Done, None, None]:
        # On Ctrl-C the calls in flight are already paid for, so they finish and reach the cache.
        return in_order(work, items, self._workers, on_abort=self._limiter.stop)

    def _with_rubrics(self, case: Case) -> Case:
        return case.model_copy(update={"rubrics": None}) if self._only_configured else case
