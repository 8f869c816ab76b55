"""Resets an agent's baselines, for `lenscheck accept`."""

from lenscheck.errors import SetupError, TransientError
from lenscheck.monitoring.detector import Detector
from lenscheck.monitoring.state import SeriesState
from lenscheck.stores.dynamodb.series import SeriesIndex
from lenscheck.text.messages import quoted, suggestion


def accept_new_baseline(index: SeriesIndex, agent: str, rubric: str | None) -> dict[str, SeriesState]:
    """Resets the detector of `rubric`. Without one, resets those in alarm, or all of them if none is in alarm."""
    for _ in range(5):  # the monitor may write in between
        states = {series: SeriesState.model_validate_json(series.state) for series in index.find(agent, rubric)}
        watched = {series: state for series, state in states.items() if state.rule}
        if not watched:
            raise SetupError(_nothing_to_accept(index, agent, rubric))
        chosen = {series: state for series, state in watched.items() if state.detector.in_alarm} or watched
        for state in chosen.values():
            state.reset(Detector())
        accepted = {one.rubric: state for one, state in chosen.items() if index.save(one, one.cursor, state.stored)}
        if len(accepted) == len(chosen):
            return accepted
    raise TransientError("the monitor kept writing at the same moment; try again")


def _nothing_to_accept(index: SeriesIndex, agent: str, rubric: str | None) -> str:
    agents = sorted({series.agent for series in index.find()})
    if agents and agent not in agents:
        return f"agent {quoted(agent)} has no results; {suggestion(agent, agents[:200])}"
    return f"agent {quoted(agent)} has no baseline for {rubric or 'any rubric'}; `lenscheck status` shows those watched"
