"""Counts what a judge would be sent, without calling it. It gives no verdict."""

import json
import math
from collections.abc import Callable, Sequence
from threading import Lock

from lenscheck.cases import Case
from lenscheck.judges.prompt import Prompt
from lenscheck.judges.verdict import Answer, Question, Skip, Usage
from lenscheck.media import Picture
from lenscheck.media.limits import TOKEN_EDGE
from lenscheck.providers.catalog import OCR_MODEL, ModelEntry
from lenscheck.rubrics import Rubric

BYTES_IN_A_TOKEN = 4
TOKENS_IN_A_VERDICT = 150
TOKENS_IN_A_RATING = 30


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / BYTES_IN_A_TOKEN)


def _picture_tokens(pictures: Sequence[Picture]) -> int:
    return sum(math.ceil(one.width / TOKEN_EDGE) * math.ceil(one.height / TOKEN_EDGE) for one in pictures)


class EstimatingJudge:
    def __init__(self, model: str, entry: ModelEntry, prompt: Prompt) -> None:
        self.model = model
        self.image_limits = entry.image_limits
        self._entry = entry
        self._prompt = prompt
        self._system_is_cached = False
        self._lock = Lock()

    def sees_reference(self, case: Case, rubric: Rubric) -> bool:
        return self._prompt.sees_reference(case, rubric)

    def cost(self, usage: Usage) -> float | None:
        return self._entry.price.of(usage) if self._entry.price else 0.0 if self.model == OCR_MODEL else None

    def describe(self, pictures: Sequence[Picture], task: str, tokens: int, meter: Callable[[Usage], None]) -> str:
        meter(Usage(input_tokens=_picture_tokens(pictures) + _tokens(task), output_tokens=tokens))
        return "x" * tokens * BYTES_IN_A_TOKEN

    def ask(self, question: Question, meter: Callable[[Usage], None]) -> list[Answer]:
        system = _tokens(self._prompt.system + json.dumps(self._prompt.schema))
        case = sum(
            _tokens(block.get("text", "")) for block in self._prompt.case_blocks(question.case, question.pictures)
        )
        case += _picture_tokens(question.pictures)
        minimum = self._entry.cache_minimum or math.inf
        cached = system if system >= minimum else 0
        with self._lock:
            read, self._system_is_cached = cached * self._system_is_cached, True
        if question.shares_case and system + case >= minimum:
            cached = system + case
            read = read if question.goes_first else cached
        written = TOKENS_IN_A_VERDICT if self._prompt.asks_for_reason else TOKENS_IN_A_RATING
        meter(
            Usage(
                input_tokens=system + case - cached + _tokens(self._prompt.request(question.case, question.rubrics)),
                output_tokens=written * len(question.rubrics),
                cache_read_tokens=read,
                cache_write_tokens=cached - read,
            )
        )
        return [Skip("only its price was estimated")] * len(question.rubrics)
