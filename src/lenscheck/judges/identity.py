"""What makes two judges the same judge. Verdicts are reused, and compared, only within one identity."""

from typing import Self

from pydantic import BaseModel

from lenscheck.results import Result
from lenscheck.rubrics import Rubric

SCREEN_MARK = "+screen="  # in `mode`, before the screen's model


class JudgeIdentity(BaseModel, frozen=True):
    """The fields are stored under these names in every result.

    `judge_settings` lists the image settings that differ from the model's defaults, such as "long_edge=200". It is
    None where they are not known: in results of format version 1, and in the table's `by_time` index.
    """

    model: str
    mode: str
    judge_settings: str | None = None

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**{name: getattr(result, name) for name in cls.model_fields})

    def matches(self, other: Self) -> bool:
        """Whether they are equal, as far as both are known."""
        unknown = {"judge_settings"} if None in (self.judge_settings, other.judge_settings) else set()
        return all(value == getattr(other, name) for name, value in self if name not in unknown)

    def screened_by(self, screen: "JudgeIdentity") -> Self:
        """The screen is named in `mode`, which the `by_time` index holds, so the monitor sees a new judge."""
        settings = f" ({screen.judge_settings})" if screen.judge_settings else ""
        return self.model_copy(update={"mode": f"{self.mode}{SCREEN_MARK}{screen.model}{settings}"})

    @property
    def unscreened(self) -> Self:
        """The main judge alone."""
        return self.model_copy(update={"mode": self.mode.partition(SCREEN_MARK)[0]})

    def for_rubric(self, rubric: Rubric) -> "JudgeIdentity":
        """The judge that takes this rubric: this one, unless the rubric needs no model."""
        return FIELD_MATCH if rubric.field_match else self

    def applying(self, rubric_version: str | None) -> "RubricJudge":
        return RubricJudge(**dict(self) | {"rubric_version": rubric_version})


FIELD_MATCH = JudgeIdentity(model="field_match", mode="independent", judge_settings="")


class RubricJudge(JudgeIdentity, frozen=True):
    """A judge that applies one version of a rubric."""

    rubric_version: str | None
