"""Tokens, and what they cost."""

from typing import Annotated

from pydantic import BaseModel, Field

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Usage(BaseModel, frozen=True):
    """Tokens as Bedrock counts them: `input_tokens` leaves out cache reads and writes."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    def share(self, index: int, among: int) -> "Usage":
        """One of `among` near-equal parts that add up to the whole."""
        return Usage(**{name: (count + among - 1 - index) // among for name, count in self})


class Price(BaseModel, frozen=True, extra="forbid"):
    """Dollars per million tokens. Cached tokens with no price of their own cost as much as input."""

    input: Dollars
    output: Dollars
    cache_write: Dollars | None = None
    cache_read: Dollars | None = None
    geo_surcharge: Dollars = 0

    def of(self, usage: Usage) -> float:
        millionths = (
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cache_write_tokens * (self.input if self.cache_write is None else self.cache_write)
            + usage.cache_read_tokens * (self.input if self.cache_read is None else self.cache_read)
        )
        return round(millionths * (1 + self.geo_surcharge) / 1e6, 10)
