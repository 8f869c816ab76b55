"""How a deployment is doing, from the monitor's counts: a few items, however many results there are."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.messages import queue_depth
from lenscheck.engine.parallel import in_order
from lenscheck.errors import SetupError, TransientError
from lenscheck.judges.identity import RubricJudge
from lenscheck.monitoring.detector import LEARNING_VERDICTS, Detector
from lenscheck.monitoring.state import HOURS_KEPT, SeriesState
from lenscheck.results import timestamp
from lenscheck.results.rates import Tally
from lenscheck.stores.dynamodb.items import from_dynamo, to_dynamo
from lenscheck.stores.dynamodb.queries import ResultQueries
from lenscheck.stores.dynamodb.series import Series, SeriesIndex
from lenscheck.stores.dynamodb.spend import spent_today
from lenscheck.stores.dynamodb.table import Table
from lenscheck.text.messages import quoted, suggestion

HEARTBEAT = {"pk": "monitor", "sk": "last-run"}


class SeriesStatus(BaseModel):
    agent: str
    rubric: str
    passed: int
    failed: int
    skipped: int
    left_out: int
    errors: int
    pass_rate: float | None
    interval: tuple[float, float] | None
    judges: list[RubricJudge]
    state: Literal["not watched", "learning", "ok", "alarm"]
    baseline: float | None
    still_to_learn: int
    alarm_since: str | None


class Status(BaseModel):
    series: list[SeriesStatus]
    files_queued: int
    cases_queued: int
    cases_waiting_for_budget: int
    dead_letters: int
    spent_today_usd: float
    daily_budget_usd: float | None
    monitor_ran_at: datetime | None


def note_monitor_run(table: Table, daily_usd: float | None) -> None:
    values = {":now": timestamp(datetime.now(UTC)), ":budget": daily_usd}
    table.update(HEARTBEAT["pk"], HEARTBEAT["sk"], "SET ran_at = :now, daily_usd = :budget", values)


def read_status(deployment: Deployment, agent: str | None = None, rubric: str | None = None) -> Status:
    queries, sqs = ResultQueries(deployment.client("dynamodb"), deployment.table), deployment.client("sqs")
    heartbeat = next(map(from_dynamo, queries.table.get_all([to_dynamo(HEARTBEAT)])), {})
    listed = sorted(queries.series.find(agent, rubric), key=lambda series: series.agent)

    def depth(*urls: str) -> int:
        return sum(sum(queue_depth(sqs, url)) for url in urls)

    return Status(
        series=list(in_order(lambda series: _series_status(series, queries), listed, 8)),
        files_queued=depth(deployment.intake_queue_url),
        cases_queued=depth(deployment.queue_url),
        cases_waiting_for_budget=depth(deployment.waiting_queue_url),
        dead_letters=depth(deployment.dead_letter_queue_url, deployment.intake_dead_letter_queue_url),
        spent_today_usd=round(spent_today(queries.table), 6),
        daily_budget_usd=heartbeat.get("daily_usd"),
        monitor_ran_at=heartbeat.get("ran_at"),
    )


def _series_status(series: Series, queries: ResultQueries) -> SeriesStatus:
    state = SeriesState.model_validate_json(series.state)
    detector, tally = state.detector, Tally(state.last_day("passed"), state.last_day("failed"))
    baseline = detector.baseline(state.watch.target) if state.watch else None
    learning = state.watch is not None and baseline is None
    day_ago = datetime.now(UTC) - timedelta(hours=HOURS_KEPT)
    return SeriesStatus(
        agent=series.agent,
        rubric=series.rubric,
        passed=tally.passed,
        failed=tally.failed,
        skipped=state.last_day("skipped"),
        left_out=state.last_day("left_out"),
        errors=queries.count_errors(series, day_ago) if series.active_until > timestamp(day_ago) else 0,
        pass_rate=tally.pass_rate,
        interval=tally.interval,
        judges=state.recent_judges(),
        state="alarm" if detector.in_alarm else "learning" if learning else "ok" if state.watch else "not watched",
        baseline=baseline,
        still_to_learn=LEARNING_VERDICTS - detector.learned.total if learning else 0,
        alarm_since=next((one.since for one in (detector.drop, detector.under_floor) if one.in_alarm), None),
    )


def accept_new_baseline(index: SeriesIndex, agent: str, rubric: str | None) -> dict[str, SeriesState]:
    """Starts the agent's detectors anew: that of `rubric`, or else those in alarm, or else all."""
    for _ in range(5):  # the monitor may write in between
        states = {series: SeriesState.model_validate_json(series.state) for series in index.find(agent, rubric)}
        watched = {series: state for series, state in states.items() if state.watch}
        if not watched:
            raise SetupError(_nothing_to_accept(index, agent, rubric))
        chosen = {series: state for series, state in watched.items() if state.detector.in_alarm} or watched
        for state in chosen.values():
            state.start_anew(Detector())
        accepted = {one.rubric: state for one, state in chosen.items() if index.save(one, one.cursor, state.stored)}
        if len(accepted) == len(chosen):
            return accepted
    raise TransientError("the monitor kept writing at the same moment; try again")


def _nothing_to_accept(index: SeriesIndex, agent: str, rubric: str | None) -> str:
    agents = sorted({series.agent for series in index.find()})
    if agents and agent not in agents:
        return f"agent {quoted(agent)} has no results; {suggestion(agent, agents[:200])}"
    return f"agent {quoted(agent)} has no baseline for {rubric or 'any rubric'}; `lenscheck status` shows those watched"
