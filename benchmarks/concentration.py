"""Counts how often a drop notice names the planted cause, and how often it names something else.

python -m benchmarks.concentration
"""

from tests.monitoring.drops import PLANTED, SPREAD, named

TRIALS = 300


def main() -> None:
    for name, (before, now, *cause) in (PLANTED | SPREAD).items():
        found = [set(named(seed, before, now)) for seed in range(TRIALS)]
        right = sum(bool(one & set(cause)) for one in found)
        wrong = sum(bool(one - set(cause)) for one in found)
        print(f"{name}: of {TRIALS}, {right} named the cause and {wrong} named something else", flush=True)


if __name__ == "__main__":
    main()
