"""What the monitor knows of one series. It is stored as JSON on the series' item."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from pydantic import BaseModel, Field

from lenscheck.judges.identity import RubricJudge
from lenscheck.monitoring.detector import Cusum, Detector
from lenscheck.results import timestamp

HOURS_KEPT = 24
JUDGES_KEPT = 3
MINUTE, HOUR = len("2026-01-01T00:00"), len("2026-01-01T00")


class Watch(BaseModel, frozen=True):
    """What a rubric's verdicts are held to."""

    judge: RubricJudge
    target: float | None = None
    floor: float | None = None

    def covers(self, entry: Mapping[str, Any]) -> bool:
        return entry["status"] == "scored" and self.judge.matches(RubricJudge(**entry))


class SeriesState(BaseModel):
    watch: Watch | None = None
    detector: Detector = Field(default_factory=Detector)
    announced: bool = False  # whether subscribers last heard that it is in alarm
    restarted: bool = False  # an announced alarm was cleared by starting anew, which is no recovery
    agent_version: str | None = None
    hours: dict[str, dict[str, int]] = {}  # counts of passed, failed, skipped and left_out
    judges: list[tuple[RubricJudge, str]] = []  # the latest, each with the hour of its last verdict

    @property
    def stored(self) -> str:
        return self.model_dump_json()

    def start_anew(self, detector: Detector) -> None:
        self.detector, self.restarted = detector, self.announced and not detector.in_alarm

    def hold_to(self, watch: Watch | None) -> None:
        """Another judge starts a new baseline. Another target or floor clears only the evidence against it."""
        was, self.watch = self.watch, watch
        if was == watch:
            return
        if not was or not watch or not was.judge.matches(watch.judge):
            self.start_anew(Detector())
            return
        changed = {"drop": was.target != watch.target, "under_floor": was.floor != watch.floor}
        cleared: dict[str, Any] = {name: Cusum() for name in changed if changed[name]}
        self.start_anew(replace(self.detector, **cleared))

    def fold(self, entries: list[dict[str, Any]]) -> str | None:
        """`entries` are the series' new results, oldest first.

        It stops short of ending an alarm that nobody has heard of yet, and then gives the time it has reached.
        """
        reached: str | None = None
        for _, group in groupby(entries, key=lambda entry: entry["judged_at"][:MINUTE]):
            minute, before = list(group), deepcopy(self.detector)
            if (watch := self.watch) and (covered := list(filter(watch.covers, minute))):
                verdicts = [entry["passed"] for entry in covered]
                self.detector.observe(verdicts, covered[0]["judged_at"], watch.target, watch.floor)
                if reached and before.in_alarm and not (self.announced or self.detector.in_alarm):
                    self.detector = before
                    return reached
                self.agent_version = covered[-1]["version"]
            self.restarted &= not self.detector.in_alarm  # back before its end was told, so its next end is a recovery
            self._count(minute)
            reached = minute[-1]["judged_at"]
        return None

    def last_day(self, kind: str) -> int:
        return sum(counts.get(kind, 0) for hour, counts in self.hours.items() if hour >= _oldest_hour())

    def recent_judges(self) -> list[RubricJudge]:
        return [judge for judge, hour in self.judges if hour >= _oldest_hour()]

    def _count(self, entries: Iterable[dict[str, Any]]) -> None:
        judges = dict(self.judges)
        for entry in entries:
            # Errors are counted when asked for, because a redrive takes them away again.
            if entry["status"] == "error":
                continue
            hour = entry["judged_at"][:HOUR]
            kind = {True: "passed", False: "failed", None: "skipped"}[entry["passed"]]
            kind = "left_out" if entry["left_out"] else kind
            counts = self.hours.setdefault(hour, {})
            counts[kind] = counts.get(kind, 0) + 1
            if entry["status"] == "scored":
                judges[RubricJudge(**entry)] = hour
        self.hours = {hour: counts for hour, counts in self.hours.items() if hour >= _oldest_hour()}
        self.judges = sorted(judges.items(), key=lambda pair: pair[1])[-JUDGES_KEPT:]


def _oldest_hour() -> str:
    return timestamp(datetime.now(UTC) - timedelta(hours=HOURS_KEPT))[:HOUR]
