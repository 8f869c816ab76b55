"""The judges that a calibration measures: the configured one, and each variant of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from pydantic import ValidationError

from lenscheck.errors import SetupError
from lenscheck.judges.spec import Mode
from lenscheck.judges.variants import VARIANTS
from lenscheck.settings import Settings
from lenscheck.text.messages import quoted, suggestion

BASE = "base"
MODES: tuple[str, ...] = get_args(Mode)


@dataclass(frozen=True)
class Contender:
    """`variant` is a change to the prompt. Another model or mode is only other settings."""

    name: str
    settings: Settings
    variant: str | None = None


def contenders(settings: Settings, variants: Iterable[str]) -> list[Contender]:
    """The base comes first."""
    everything = [*VARIANTS, *(mode for mode in MODES if mode != settings.mode)]
    names = []
    for name in map(str.strip, variants):
        if settings.judge.is_offline and name in ("all", *VARIANTS, *MODES):
            raise SetupError(
                f'variant "{name}" changes the prompt, and the ocr judge has none; '
                "choose a Bedrock model with --model, or compare with one by --variant model=ID"
            )
        names += everything if name == "all" else [name]
    return [Contender(BASE, settings), *(_contender(name, settings) for name in dict.fromkeys(names))]


def _contender(name: str, base: Settings) -> Contender:
    if name in VARIANTS:
        return Contender(name, base, name)
    if name in MODES:
        changed = base.model_copy(update={"mode": name})
    elif name.startswith("model="):
        try:
            changed = base.model_copy(update={"model": Settings(model=name.removeprefix("model=")).model})
        except ValidationError:
            raise SetupError(f"variant {quoted(name)} names no model; give a Bedrock model id after the =") from None
    else:
        known = [*VARIANTS, *MODES, "model=ID", "all"]
        raise SetupError(f"variant {quoted(name)} is not known; {suggestion(name, known)}")
    if changed == base:
        raise SetupError(f'variant "{name}" is the base itself; leave it out, or change --model or --mode')
    return Contender(name, changed)
