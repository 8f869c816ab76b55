"""Tokens used, and what was charged for them."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel


class Usage(BaseModel, frozen=True):
    """Token counts. `input_tokens` leaves out cache reads and writes."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    @property
    def all_input_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def cache_share(self) -> float | None:
        """The share of the input that was read from the prompt cache. None if there was no input."""
        return self.cache_read_tokens / self.all_input_tokens if self.all_input_tokens else None

    def share(self, index: int, among: int) -> "Usage":
        """One of `among` near-equal parts that add up to the whole."""
        return Usage(**{name: (count + among - 1 - index) // among for name, count in self})


@dataclass(frozen=True)
class Charge:
    """One paid call. `dollars` is None if the model's price is not known."""

    model: str
    usage: Usage
    dollars: float | None


def total_dollars(amounts: Iterable[float | None]) -> float | None:
    """The sum, or None if any amount is not known."""
    total = 0.0
    for amount in amounts:
        if amount is None:
            return None
        total += amount
    return round(total, 10)
