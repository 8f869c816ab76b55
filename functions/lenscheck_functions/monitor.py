"""Lambda entry point, each minute: new results in, alarm metrics and notices out. It also releases waiting cases."""

import time
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from lenscheck.cloud.queues import move, queue_depth
from lenscheck.engine.parallel import in_order
from lenscheck.monitoring.metrics import emit
from lenscheck.monitoring.monitor import Monitor, alarm_rules, screen_rule
from lenscheck.stores.dynamodb.heartbeat import write_heartbeat
from lenscheck.stores.dynamodb.store import DynamoDBStore
from lenscheck_functions.environment import Environment, environment, logger
from lenscheck_functions.faults import faults_reported

SECONDS_TO_FINISH = 20
QUEUED_PER_JUDGE = 150  # over a minute's work, yet too little to hold up new cases for long


def _release_waiting_cases(env: Environment, stop_at: float) -> None:
    waiting, _ = queue_depth(env.sqs, env.waiting_queue_url)
    if not waiting:
        return
    room = QUEUED_PER_JUDGE * env.settings.stack.max_concurrency - queue_depth(env.sqs, env.queue_url)[0]
    turns = takewhile(lambda _: time.time() < stop_at, range(0, min(waiting, room), 10))
    moved = sum(in_order(lambda _: move(env.sqs, env.waiting_queue_url, env.queue_url, 10), turns, 8))
    logger.info("waiting cases released", extra={"cases": moved})


@logger.inject_lambda_context
@faults_reported()
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, int]:
    env = environment()
    monitor = Monitor(
        DynamoDBStore(env.deployment, env.writer.table, lambda: env.cases, backfill=False),
        alarm_rules(env.settings),
        lambda notice: env.sns.publish(TopicArn=env.topic_arn, Subject=notice.subject, Message=notice.message),
        env.stack,
        screen_rule(env.settings),
    )
    # Behind the clock, because an index lags its table.
    horizon = datetime.now(UTC) - timedelta(seconds=env.monitor_lag_seconds)
    stop_at = time.time() + context.get_remaining_time_in_millis() / 1000 - SECONDS_TO_FINISH
    in_alarm = monitor.run(horizon, stop_at)
    emit(env.deployment, {"MonitorRuns": 1} | {f"AgentsInAlarm.{rubric}": count for rubric, count in in_alarm.items()})
    write_heartbeat(env.writer.table, env.settings.budget.daily_usd)
    if env.settings.budget.daily_usd:
        emit(env.deployment, {"OverBudget": env.budget.is_spent() * 1})
    if not env.budget.is_spent():
        _release_waiting_cases(env, stop_at)
    return in_alarm
