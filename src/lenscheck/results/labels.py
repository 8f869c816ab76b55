"""A label: one person's rating of one case on one rubric. It is stored beside the results, and changes none."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, StringConstraints, field_validator, model_validator

from lenscheck.cases import plain
from lenscheck.errors import CaseError
from lenscheck.results.query import ResultQuery
from lenscheck.results.result import Result
from lenscheck.text.messages import quoted

MAX_NOTE_CHARACTERS = 4_000
MAX_REVIEWER_CHARACTERS = 200

# A sample label is given blind, on a case drawn at random. A triage label is given on a verdict that was shown.
Origin = Literal["sample", "triage"]
LabelKey = tuple[str, str, str]


class Label(BaseModel, frozen=True):
    """`rating` and `passed` are None if the person skipped the case. `example` is set once it is in a rubric."""

    case_id: str
    case_hash: str
    agent: str = "default"
    rubric: str
    rubric_version: str | None = None
    rating: int | FiniteFloat | None
    passed: bool | None
    origin: Origin = "sample"
    note: Annotated[str, StringConstraints(max_length=MAX_NOTE_CHARACTERS)] = ""
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_REVIEWER_CHARACTERS)]
    labelled_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    example: bool = False
    image: str | None = None  # a hash that is the same for cases that show the same thing; the store fills it in

    @field_validator("note", "reviewer", mode="before")
    @classmethod
    def _storable(cls, text: object) -> object:
        return plain(text)

    @model_validator(mode="after")
    def _only_a_rating_passes_or_fails(self) -> Self:
        if (self.rating is None) != (self.passed is None):
            raise ValueError("set both rating and passed, or neither for a skip")
        return self

    @property
    def key(self) -> LabelKey:
        """A store holds one label for each key."""
        return self.case_hash, self.rubric, self.reviewer

    def is_about(self, result: Result) -> bool:
        return (result.case_hash, result.rubric) == (self.case_hash, self.rubric)

    def matches(self, query: ResultQuery) -> bool:
        """Only the agent, rubric and case id are compared. The query's other fields describe results."""
        return (
            query.agent in (None, self.agent)
            and query.rubric in (None, self.rubric)
            and query.case_id in (None, self.case_id)
        )

    def replacing(self, current: "Label | None") -> "Label":
        """The label that stands when this one is given. A sample label outlasts triage, and an example stays one."""
        if current is None:
            return self
        kept = current if (current.origin, self.origin) == ("sample", "triage") else self
        return kept.model_copy(update={"example": self.example or current.example})

    def removes(self, current: "Label") -> bool:
        """Whether undoing this label removes the current one. An example's label keeps its case out of the figures."""
        return current.origin == self.origin and not current.example


def no_result_error(label: Label) -> CaseError:
    return CaseError(
        f"case {quoted(label.case_id)} has no result for {quoted(label.rubric)}, so its label was not saved; "
        "it may have expired or been forgotten, so go on to the next case"
    )
