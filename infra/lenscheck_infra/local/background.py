"""Background work that the emulator does not do: turning log lines into metrics, and running the monitor often."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError

from lenscheck_infra.local.emulator import Emulator
from lenscheck_infra.local.metrics import MetricForwarder

_METRIC_SECONDS = 1
_MONITOR_SECONDS = 3
# The emulator stamps a line just before it stores it, so the most recent moments may still gain lines.
_LOG_LAG_MS = 1000
_MONITOR_HANDLER = "lenscheck_functions.monitor.handler"

logger = logging.getLogger(__name__)


@contextmanager
def forwarding_metrics(emulator: Emulator) -> Iterator[None]:
    forwarder = MetricForwarder(emulator.client("logs"), emulator.client("cloudwatch"), since_ms=_now_ms())
    try:
        with _repeating(lambda: forwarder.forward(_now_ms() - _LOG_LAG_MS), _METRIC_SECONDS, emulator):
            yield
    finally:
        _attempt(lambda: forwarder.forward(_now_ms()), emulator)


@contextmanager
def running_monitor(emulator: Emulator) -> Iterator[None]:
    functions = emulator.client("lambda")
    [monitor] = [
        function for function in functions.list_functions()["Functions"] if function["Handler"] == _MONITOR_HANDLER
    ]
    # Its schedule would start a run during one of these, and both could send the same notice.
    events = emulator.client("events")
    for rule in events.list_rule_names_by_target(TargetArn=monitor["FunctionArn"])["RuleNames"]:
        events.disable_rule(Name=rule)

    def invoke() -> None:
        response = functions.invoke(FunctionName=monitor["FunctionName"], Payload=b"{}")
        answer = response["Payload"].read().decode()
        if "FunctionError" in response:
            logger.warning("the monitor failed: %s", answer)

    with _repeating(invoke, _MONITOR_SECONDS, emulator):
        yield


@contextmanager
def _repeating(task: Callable[[], None], seconds: float, emulator: Emulator) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            _attempt(task, emulator)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _attempt(task: Callable[[], None], emulator: Emulator) -> None:
    try:
        task()
    except (BotoCoreError, ClientError) as error:
        if emulator.process.poll() is None:  # its death is reported once, by whoever waits on the stack
            logger.warning("a call to the emulator failed: %s", error)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
