"""A gate: the pass rate that a rubric must reach."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lenscheck.cases import BadRow, Case
from lenscheck.errors import SetupError
from lenscheck.reports.terminal import rate_text
from lenscheck.results.rates import Tally
from lenscheck.rubrics import RubricRegistry, name_of, usual_spelling
from lenscheck.text.messages import quoted, suggestion
from lenscheck.text.percent import percent


@dataclass(frozen=True)
class Gate:
    rubric: str
    rate: float

    @classmethod
    def parse(cls, text: str) -> "Gate":
        rubric, _, written = (part.strip() for part in text.rpartition("="))
        try:
            rate = float(written[:-1]) / 100 if written.endswith("%") else float(written)
        except ValueError:
            rate = -1
        if not rubric or not 0 <= rate <= 1:
            raise SetupError(
                f"--fail-under {quoted(text)} is not RUBRIC=RATE; write faithfulness=0.9 or faithfulness=90%"
            )
        return cls(rubric, rate)

    def failure(self, tallies: Mapping[str, Tally]) -> str | None:
        """Returns why the gate fails, or None if it passes."""
        name = self._name_in(tallies)
        if name is None:
            return f"{self.rubric}: no case was judged by it; {suggestion(self.rubric, tallies)}"
        tally = tallies[name]
        if tally.pass_rate is None:
            return f"{name}: nothing was scored, so the gate cannot pass"
        if tally.pass_rate >= self.rate - 1e-12:
            return None
        least = percent(self.rate, unlike=tally.pass_rate)
        if tally.estimated:
            rate = rate_text(tally.pass_rate, tally.interval)
            return f"{name}: the main judge would pass an estimated {rate} of {tally.scored}, under {least}"
        rate = percent(tally.pass_rate, unlike=self.rate)
        return f"{name}: {tally.passed} of {tally.scored} passed ({rate}), under {least}"

    def warning(self, tallies: Mapping[str, Tally]) -> str | None:
        """Returns why a gate that passes proves little, if it does."""
        name = self._name_in(tallies)
        if name is None or not tallies[name].unaudited or self.failure(tallies):
            return None
        return (
            f"{name}: the gate passed on the screen's word, because none of its {tallies[name].audit.unchecked:,} "
            "passes was audited; raise the audit, or judge more cases"
        )

    def _name_in(self, tallies: Mapping[str, Tally]) -> str | None:
        return next((name for name in tallies if usual_spelling(name) == usual_spelling(self.rubric)), None)


def check_gates_apply(gates: Sequence[Gate], registry: RubricRegistry, cases: Iterable[Case | BadRow] | None) -> None:
    """Rejects a gate on a rubric that no case has, which would otherwise fail after every verdict was paid for.

    Pass None for `cases` if the rubrics that they name are ignored.
    """
    wanted = {usual_spelling(gate.rubric): gate for gate in gates}
    used: dict[str, str] = {}
    for case in [None] if cases is None else cases:
        rubrics = (case.rubrics or registry.defaults_for(case.kind)) if isinstance(case, Case) else registry.defaults
        used |= {usual_spelling(name): name for name in map(name_of, rubrics)}
        if wanted.keys() <= used.keys():
            return
    rubric = next(gate.rubric for name, gate in wanted.items() if name not in used)
    raise SetupError(f"--fail-under {quoted(rubric)}: no case has that rubric; {suggestion(rubric, used.values())}")
