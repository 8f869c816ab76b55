"""Variants of the one prompt, for calibration to compare. Each takes away one thing that the method relies on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any, Protocol

from lenscheck.cases import Case, as_text
from lenscheck.judges.prompt import VERDICT_FIELDS, Prompt, answer_schema
from lenscheck.judges.verdict import Answer, Failure, Judge, Question, Usage
from lenscheck.media import Picture
from lenscheck.rubrics import Rubric

VARIANTS = {
    "description-short": "the judge gets a one-sentence description of the image, written by the model, and no image",
    "description-long": "the judge gets a detailed description of the image, written by the model, and no image",
    "score-only": "the judge gives its rating with no reason",
    "no-examples": "the rubrics have no examples",
    "one-example": "each rubric has only its first example",
    "holistic": "each rubric is one question, with no dimensions",
    "no-reference": "the judge never sees the reference",
}

RUBRIC_CHANGES: dict[str, Callable[[Rubric], dict[str, Any]]] = {
    "no-examples": lambda rubric: {"examples": ()},
    "one-example": lambda rubric: {"examples": rubric.examples[:1]},
    "holistic": lambda rubric: {"dimensions": ()},
    "no-reference": lambda rubric: {"use_reference": False},
}
# What the describer is asked, and about how many tokens it writes. It sees neither instruction nor response.
DESCRIPTIONS = {
    "description-short": ("Describe what you are shown in one sentence.", 40),
    "description-long": ("Describe what you are shown in up to 400 words, with its text, figures and layout.", 500),
}
# These also give the variant a prefix of its own, so that it does not look cheap by reading another's prompt cache.
REMARKS = {
    "description-short": "You get no image. The context ends with a short description: treat it as the image.",
    "description-long": "You get no image. The context ends with a long description: treat it as the image.",
    "no-reference": "No reference will be given.",
}


@dataclass(frozen=True)
class VariedPrompt(Prompt):
    variant: str = ""

    def _varied(self, rubric: Rubric) -> Rubric:
        change = RUBRIC_CHANGES.get(self.variant)
        return rubric.model_copy(update=change(rubric)) if change else rubric

    @cached_property
    def _plain(self) -> Prompt:
        return Prompt(tuple(map(self._varied, self.rubrics)), self.combined)

    @cached_property
    def system(self) -> str:
        return "\n\n".join(filter(None, [self._plain.system, REMARKS.get(self.variant)]))

    @cached_property
    def schema(self) -> dict[str, Any]:
        fields = dict(VERDICT_FIELDS)
        if self.variant == "score-only":
            del fields["reason"], fields["issues"]
        if self.variant == "holistic":
            fields["reason"] = {"type": "string", "description": "Weigh the evidence, in under 90 words."}
        return answer_schema(fields, self.combined)

    @property
    def asks_for_reason(self) -> bool:
        return self.variant != "score-only"

    def sees_reference(self, case: Case, rubric: Rubric) -> bool:
        return self._plain.sees_reference(case, self._varied(rubric))

    def request(self, case: Case, rubrics: Sequence[Rubric]) -> str:
        return self._plain.request(case, [self._varied(rubric) for rubric in rubrics])


class Describer(Judge, Protocol):
    def describe(self, pictures: Sequence[Picture], task: str, tokens: int, meter: Callable[[Usage], None]) -> str: ...


@dataclass
class _Description:
    text: str | None = None
    lock: Lock = field(default_factory=Lock)


class ThroughDescription:
    """Puts a description in the place of the images. Each case pays for its own, as it would in production."""

    def __init__(self, judge: Describer, variant: str) -> None:
        self.model, self.image_limits = judge.model, judge.image_limits
        self._judge = judge
        self._task, self._tokens = DESCRIPTIONS[variant]
        self._description_of = lru_cache(maxsize=1024)(lambda *content: _Description())
        self._lock = Lock()

    def sees_reference(self, case: Case, rubric: Rubric) -> bool:
        return self._judge.sees_reference(case, rubric)

    def cost(self, usage: Usage) -> float | None:
        return self._judge.cost(usage)

    def ask(self, question: Question, meter: Callable[[Usage], None]) -> list[Answer]:
        case, pictures = question.case, question.pictures
        if not pictures:
            return self._judge.ask(question, meter)
        with self._lock:
            description = self._description_of(case.text_hash, *(hash(picture.data) for picture in pictures))
        with description.lock:
            if description.text is None:
                description.text = self._judge.describe(pictures, self._task, self._tokens, meter).strip()
        if not description.text:
            return [Failure(f"{self.model} wrote no description; retry, or change the model")] * len(question.rubrics)
        context = f"{as_text(case.context)}\n\nDescription of the images: {description.text}".lstrip()
        return self._judge.ask(replace(question, case=case.model_copy(update={"context": context}), pictures=()), meter)
