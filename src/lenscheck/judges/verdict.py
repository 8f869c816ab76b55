"""What a judge is asked, and what it may answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from lenscheck.cases import Case
from lenscheck.media import ImageLimits, Picture
from lenscheck.results.usage import Usage
from lenscheck.rubrics import Rubric

__all__ = ["Answer", "Failure", "Judge", "Question", "Skip", "Usage", "Verdict"]


@dataclass(frozen=True)
class Verdict:
    reason: str
    issues: tuple[str, ...]
    rating: float


@dataclass(frozen=True)
class Skip:
    """The rubric or the case is outside what this judge does."""

    reason: str


@dataclass(frozen=True)
class Failure:
    """The judge was asked and gave no usable verdict. A type of its own, so that it cannot pass for a score."""

    reason: str


Answer = Verdict | Skip | Failure


@dataclass(frozen=True)
class Question:
    """One call's worth of work."""

    case: Case
    pictures: Sequence[Picture]
    rubrics: Sequence[Rubric]
    shares_case: bool = False  # other calls ask about this case too, so it is worth caching
    goes_first: bool = True


class Judge(Protocol):
    @property
    def model(self) -> str: ...

    @property
    def image_limits(self) -> ImageLimits: ...

    def sees_reference(self, case: Case, rubric: Rubric) -> bool: ...

    def cost(self, usage: Usage) -> float | None:
        """Dollars, or None where the model's price is not known."""

    def ask(self, question: Question, meter: Callable[[Usage], None]) -> list[Answer]:
        """One answer for each rubric, in order. `meter` hears of every paid reply, even if this then raises."""
