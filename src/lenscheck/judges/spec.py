"""Describes a judge without building it, so that settings can be checked with no client and no heavy import."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from lenscheck.judges.identity import JudgeIdentity
from lenscheck.providers.catalog import IMAGE_SETTINGS, ModelEntry, look_up
from lenscheck.rubrics import RubricRegistry

OCR_MODEL = "ocr"

Mode = Literal["independent", "combined"]


def is_offline(model: str) -> bool:
    """Whether this judge runs on the machine itself, with no provider, no prompt and no bill."""
    return model == OCR_MODEL


@dataclass(frozen=True)
class JudgeSpec:
    model: str
    mode: Mode
    rubrics: RubricRegistry  # the system prompt describes its defaults
    models: Mapping[str, ModelEntry]
    variant: str | None = None

    @property
    def is_offline(self) -> bool:
        return is_offline(self.model)

    @property
    def entry(self) -> ModelEntry:
        return look_up(self.model, self.models)

    @property
    def has_price(self) -> bool:
        return self.is_offline or self.entry.price is not None

    @property
    def identity(self) -> JudgeIdentity:
        entry, default = dict(self.entry), dict(look_up(self.model, {}))
        changed = [f"{name}={entry[name]}" for name in IMAGE_SETTINGS if entry[name] != default[name]]
        return JudgeIdentity(
            model=self.model,
            mode=f"{self.mode}+{self.variant}" if self.variant else self.mode,
            judge_settings="" if self.is_offline else ", ".join(changed),
        )
