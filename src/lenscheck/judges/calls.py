"""Makes a judge's calls: reports each charge, and asks again when a reply cannot be used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from lenscheck.errors import LostReplyError, OverBudgetError, ThrottledError, TransientError
from lenscheck.judges.judge import ESTIMATED, Assignment, Failure, Skip
from lenscheck.judges.reply import UnusableReplyError
from lenscheck.providers.catalog import ModelEntry
from lenscheck.providers.counting import assumed_usage, with_audio_assumed
from lenscheck.providers.provider import Completion, Provider, Request
from lenscheck.results.usage import Charge, Usage

ATTEMPTS = 2
MAX_TOKENS_GROWTH = 4

Read = TypeVar("Read")


@dataclass(frozen=True)
class ModelCaller:
    model: str
    provider: Provider
    entry: ModelEntry

    def complete(self, request: Request, assignment: Assignment) -> Completion:
        """Makes one call, and reports its charge."""
        if assignment.cancelled.is_set():
            raise TransientError("judging was cancelled")
        try:
            completion = self.provider.complete(request)
        except LostReplyError:
            self._charge(with_audio_assumed(assumed_usage(request), request), assignment)
            raise
        completion = replace(completion, usage=with_audio_assumed(completion.usage, request))
        self._charge(completion.usage, assignment)
        return completion

    def _charge(self, usage: Usage, assignment: Assignment) -> None:
        assignment.on_charge(Charge(self.model, usage, self.entry.charge(usage)))

    def ask(
        self, request: Request, assignment: Assignment, read: Callable[[Completion], Read]
    ) -> tuple[Read | Skip | Failure, list[Usage]]:
        """Returns what `read` makes of the reply, and the usage of each call. The request ends with its question."""
        *parts, question = request.parts
        calls: list[Usage] = []
        for _ in range(ATTEMPTS):
            completion = self._complete_again(request, assignment) if calls else self.complete(request, assignment)
            calls.append(completion.usage)
            if completion.stop == "estimated":
                return ESTIMATED, calls
            if completion.stop == "max_tokens":
                fault = f"it ran out of room and stopped with {completion.stop_detail}"
                room = min(request.max_tokens * MAX_TOKENS_GROWTH, self.entry.accepted_tokens)
                seconds = completion.seconds * room / request.max_tokens
                request = replace(request, max_tokens=room, expected_seconds=seconds)
                continue
            try:
                return read(completion), calls
            except UnusableReplyError as error:
                fault = (
                    f"{error} and stopped with {completion.stop_detail}" if completion.stop == "other" else f"{error}"
                )
                request = replace(request, parts=[*parts, f"{question}\nYour last reply could not be used: {error}."])
        reason = f"{self.model} was asked twice and gave no usable reply ({fault}); retry, or change the model"
        return Failure(reason), calls

    def _complete_again(self, request: Request, assignment: Assignment) -> Completion:
        """If a second call fails, the next try pays for the first again, so that must not happen without end."""
        try:
            return self.complete(request, assignment)
        except (LostReplyError, ThrottledError, OverBudgetError):
            raise
        except TransientError as error:
            raise LostReplyError(f"{self.model} gave no usable reply, and then {error}") from None
