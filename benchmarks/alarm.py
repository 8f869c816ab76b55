"""Drives the product's detector, learning included, with seeded verdicts that are independent or come in bursts.

python -m benchmarks.alarm [--rate 0.95] [--runs 4] [--traffic NAME ...]
"""

import argparse
import statistics
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from lenscheck.monitoring.detector import Detector

MINUTES = 90 * 24 * 60
PACES = (1, 10, 100)
FALL = 0.15
TRIALS = 200
LATE_TRIALS = 15  # at the end of each whole run
# Most false alarms come while the detector learns, so the start of the 90 days is run more often than the rest.
START_VERDICTS = 2000
SETTLING_MINUTES, SETTLING_RUNS = 1440, 50


@dataclass(frozen=True)
class Traffic:
    """Verdicts come in identical bursts, as when one document is sent again and again."""

    sizes: tuple[int, ...] = (1,)  # each burst draws its size from these
    wander: float = 0  # each hour draws its true pass rate from within this distance of the usual one

    def minutes(self, chance: np.random.Generator, rate: float, pace: int, count: int) -> Iterator[list[bool]]:
        rates = rate + chance.uniform(-self.wander, self.wander, count // 60 + 1).repeat(60)[:count]
        if self.sizes == (1,):
            passes = chance.binomial(pace, rates)
        else:
            sizes = chance.choice(self.sizes, int(1.1 * count * pace / statistics.mean(self.sizes)) + 500)
            passed = sizes * (chance.random(len(sizes)) < rate)
            # A random start, so that bursts do not line up with minutes.
            ends = sizes[0] + chance.integers(max(self.sizes)) + pace * np.arange(count + 1)
            passes = np.diff(np.interp(ends, sizes.cumsum(), passed.cumsum())).round().astype(int)
        steps = [[True] * passed + [False] * (pace - passed) for passed in range(pace + 1)]
        return map(steps.__getitem__, passes.tolist())


TRAFFIC = {
    "1": Traffic(),
    "2": Traffic((2,)),
    "5": Traffic((5,)),
    "20": Traffic((20,)),
    "mixed": Traffic((1, 2, 5, 20)),
    "mostly-single": Traffic((1,) * 40 + (2,) * 6 + (5,) * 3 + (20,)),
    "wander": Traffic(wander=0.03),
}


def alarms_raised(detector: Detector, steps: Iterator[list[bool]]) -> int:
    raised, before = 0, detector.in_alarm
    for verdicts in steps:
        detector.observe(verdicts, "t", None, None)
        now = detector.in_alarm
        raised += now and not before
        before = now
    return raised


def verdicts_until(detector: Detector, steps: Iterator[list[bool]], alarm: bool) -> float:
    seen = 0
    for verdicts in steps:
        detector.observe(verdicts, "t", None, None)
        seen += len(verdicts)
        if detector.in_alarm == alarm:
            return seen
    return float("inf")


def measure(traffic: Traffic, rate: float, pace: int, runs: int) -> tuple[float, ...]:
    """False alarms in 90 days, and the median verdicts to find a fall (usual, late, early) and a recovery."""

    def minutes(trial: int, part: int, now: float, verdicts: int) -> Iterator[list[bool]]:
        return traffic.minutes(np.random.default_rng([trial, part, pace]), now, pace, verdicts // pace)

    at_start, settling, later, found, late, early, recovered = [], [], [], [], [], [], []
    rest = (MINUTES - SETTLING_MINUTES) * pace - START_VERDICTS
    for trial in range(TRIALS):
        detector = Detector()
        at_start.append(alarms_raised(detector, minutes(trial, 0, rate, START_VERDICTS)))
        if runs and trial < max(runs, SETTLING_RUNS):
            healthy = deepcopy(detector)
            settling.append(alarms_raised(healthy, minutes(trial, 7, rate, SETTLING_MINUTES * pace)))
            if trial < runs:
                later.append(alarms_raised(healthy, minutes(trial, 1, rate, rest)))
                falls = (minutes(trial, part, rate - FALL, 20_000) for part in range(10, 10 + LATE_TRIALS))
                late += [verdicts_until(deepcopy(healthy), fall, alarm=True) for fall in falls]
        found.append(verdicts_until(detector, minutes(trial, 2, rate - FALL, 20_000), alarm=True))
        if traffic.sizes == (1,):
            alarms_raised(detector, minutes(trial, 3, rate - FALL, 500))
            recovered.append(verdicts_until(detector, minutes(trial, 4, rate, 20_000), alarm=False))
            detector = Detector()
            alarms_raised(detector, minutes(trial, 5, rate, 200))
            early.append(verdicts_until(detector, minutes(trial, 6, rate - FALL, 20_000), alarm=True))
    medians = [statistics.median(delays or [float("nan")]) for delays in (found, late, early, recovered)]
    return sum(statistics.mean(part or [float("nan")]) for part in (at_start, settling, later)), *medians


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=0.95, help="the usual pass rate")
    parser.add_argument("--runs", type=int, default=4, help="whole 90-day runs for each row; 0 measures only delays")
    parser.add_argument("--traffic", nargs="+", choices=TRAFFIC, default=TRAFFIC)
    options = parser.parse_args()
    print("traffic | verdicts a minute | false alarms | drop found after | late drop | early drop | recovery")
    for name in options.traffic:
        for pace in PACES:
            alarms, *delays = measure(TRAFFIC[name], options.rate, pace, options.runs)
            print(name, pace, f"{alarms:.2f}", *(f"{delay:g}" for delay in delays), sep=" | ", flush=True)
