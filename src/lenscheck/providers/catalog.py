"""What is known of a model: how to ask it, and what it costs."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated

from pydantic import BaseModel, Field

from lenscheck.media import ImageLimits
from lenscheck.results.usage import Usage

DEFAULT_MODEL = "global.anthropic.claude-sonnet-4-6"
IMAGE_SETTINGS = ("long_edge", "image_tokens", "max_images")  # they change what the judge sees
PROFILE_PREFIX = re.compile(r"^(global|apac|us-gov|[a-z]{2})\.")


Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(BaseModel, frozen=True, extra="forbid"):
    """Dollars per million tokens. Cached tokens with no price of their own cost as much as input.

    A call whose prompt has more than `long_prompt_tokens` costs `long_prompt_factor` times as much.
    """

    input: Dollars
    output: Dollars
    cache_write: Dollars | None = None
    cache_read: Dollars | None = None
    geo_surcharge: Dollars = 0
    long_prompt_tokens: int = Field(0, ge=0)
    long_prompt_factor: float = Field(1, ge=1, allow_inf_nan=False)

    def of(self, usage: Usage, call: Usage | None = None) -> float:
        """If `usage` is a sum of calls or a share of one, `call` is one whole call, which decides the rate."""
        call = call or usage
        prompt_tokens = call.input_tokens + call.cache_read_tokens + call.cache_write_tokens
        factor = self.long_prompt_factor if prompt_tokens > self.long_prompt_tokens else 1
        millionths = (
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cache_write_tokens * (self.input if self.cache_write is None else self.cache_write)
            + usage.cache_read_tokens * (self.input if self.cache_read is None else self.cache_read)
        )
        return round(millionths * factor * (1 + self.geo_surcharge) / 1e6, 10)


class ModelEntry(BaseModel, frozen=True, extra="forbid"):
    like: str | None = None
    forced_tool: bool = True
    temperature: bool = True
    cache_minimum: int | None = Field(None, ge=1)
    long_edge: int = Field(1568, ge=200, le=8000)
    image_tokens: int = Field(1568, ge=64)
    max_images: int = Field(20, ge=1, le=20)
    # Apart from `max_images`, which is part of a judge's identity: correcting a limit must not make a new judge.
    accepted_images: int = Field(20, ge=1, le=20)
    max_tokens: int = Field(500, ge=50)
    accepted_tokens: int = Field(64_000, ge=50)
    price: Price | None = None

    @property
    def image_limits(self) -> ImageLimits:
        max_images = min(self.max_images, self.accepted_images)
        return ImageLimits(long_edge=self.long_edge, max_tokens=self.image_tokens, max_images=max_images)

    def cost(self, usage: Usage, call: Usage | None = None) -> float | None:
        """Dollars, or None if the price is not known."""
        return self.price.of(usage, call) if self.price else None


@cache
def _catalog() -> dict[str, ModelEntry]:
    entries = tomllib.loads(files(__package__).joinpath("models.toml").read_text("utf-8"))
    return {name: ModelEntry(**entry) for name, entry in entries.items()}


def is_global(model: str) -> bool:
    return model.rpartition("/")[2].startswith("global.")


def _bare(model: str) -> str:
    """The id without an ARN or a profile prefix."""
    return PROFILE_PREFIX.sub("", model.rpartition("/")[2])


def _family(model: str) -> str:
    """The bare id without a date or a version."""
    return re.sub(r"(-\d{8})?(-v\d+(:\w+)*)?$", "", _bare(model))


def look_up(model: str, overrides: Mapping[str, ModelEntry]) -> ModelEntry:
    """The catalogue's entry, with the user's overrides. An unknown model gets cautious defaults, and no price."""
    own_id = model.rpartition("/")[2]
    names = (model, own_id, _bare(model), _family(model))
    override = next((overrides[name] for name in names if name in overrides), ModelEntry())
    described_as = override.like or model
    entry = _catalog().get(_family(described_as), ModelEntry())
    entry = entry.model_copy(update={name: getattr(override, name) for name in override.model_fields_set})
    # An application profile's id does not say where it routes, so there `like` does.
    if entry.price and is_global(model if PROFILE_PREFIX.match(own_id) else described_as):
        return entry.model_copy(update={"price": entry.price.model_copy(update={"geo_surcharge": 0})})
    return entry
