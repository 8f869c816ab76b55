"""Handles one message. It ends with results, a later retry, or the dead-letter queue."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from lenscheck.cases import BadRow, Case
from lenscheck.cloud.messages import Delivery, read_message
from lenscheck.cloud.queues import CASE_RECEIVES, WORK_DAYS
from lenscheck.engine.evaluator import Evaluator
from lenscheck.engine.sampling import is_sampled, sampling_rate
from lenscheck.errors import (
    LenscheckError,
    LostReplyError,
    MissingImageError,
    OverBudgetError,
    SetupError,
    TransientError,
)
from lenscheck.judges.factory import create_judge
from lenscheck.judges.judge import Skip
from lenscheck.media import Access, ImageFetcher
from lenscheck.providers.provider import CallOptions, Completion
from lenscheck.results import Result, bad_row_result
from lenscheck.results.usage import Usage
from lenscheck.stores.dynamodb.lost_replies import MAX_LOST_REPLIES, count_lost_reply
from lenscheck.stores.dynamodb.writer import TableRecorder
from lenscheck.text.hashing import digest
from lenscheck_functions.environment import Environment, logger
from lenscheck_functions.faults import is_deployment_fault

FIRST_WAIT_SECONDS = 2
LONGEST_WAIT_SECONDS = 300
CALL_SHARE_OF_TIMEOUT = 1 / 3
SECONDS_TO_STORE = 3


@dataclass
class Handled:
    """What happened to a message, for the log and the metrics."""

    written: list[Result] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    dollars: float = 0
    fault: Exception | None = None
    retry_for: Exception | None = None
    made_progress: bool = False  # a long run got further


class Worker:
    def __init__(self, env: Environment) -> None:
        settings = env.settings
        self.deadline = 0.0
        self._env = env
        self._was_over_budget = False
        self._call_seconds = settings.stack.timeout_seconds * CALL_SHARE_OF_TIMEOUT
        connections = settings.stack.batch_size * max(4, len(settings.rubrics))
        options = CallOptions(
            self._check_budget_and_deadline, self._call_seconds, connections, seconds_left=self._seconds_left
        )
        judge = create_judge(settings.judge, options)
        s3 = env.cases.s3
        buckets = {env.bucket, *settings.images.buckets, *(watched.bucket for watched in settings.watch)}
        access = Access(frozenset(buckets), frozenset(settings.images.hosts))
        self._evaluator = Evaluator(judge, settings.rubric_registry, ImageFetcher(lambda: s3, access))

    def handle(self, record: SQSRecord) -> Handled:
        handled = Handled()
        try:
            try:
                self._deliver(record, handled)
            except OverBudgetError:
                # A queue of its own, since waiting here would use up its receives and raise the backlog alarm.
                self._set_aside(record)
            except Exception as error:
                if not is_deployment_fault(error):
                    raise
                # Not tried again, since each try might pay for a verdict that it cannot store.
                handled.fault = error
                self._dead_letter(record)
        except Exception as error:
            handled.retry_for = error
        return handled

    def back_off(self, record: SQSRecord, error: Exception, *, made_progress: bool = False) -> None:
        """Delays the next delivery. Waiting in the queue costs nothing, unlike waiting in the function."""
        tries = 1 if made_progress else int(record.attributes.approximate_receive_count)
        wait = min(LONGEST_WAIT_SECONDS, FIRST_WAIT_SECONDS * 2 ** (tries - 1)) * random.uniform(0.5, 1)
        if isinstance(error, MissingImageError):
            wait = min(wait, max(0, self._grace_left(record)) + 1)
        self._env.sqs.change_message_visibility(
            QueueUrl=self._env.queue_url, ReceiptHandle=record.receipt_handle, VisibilityTimeout=round(wait)
        )

    def _check_budget_and_deadline(self, call: Callable[[], Completion]) -> Completion:
        self._check_budget()
        # A call that the deadline cut short would be paid for and lost.
        if self._seconds_left() < self._call_seconds:
            raise TransientError("the function is near its deadline")
        return call()

    def _seconds_left(self) -> float:
        return self.deadline - SECONDS_TO_STORE - time.time()

    def _check_budget(self) -> None:
        self._was_over_budget = spent = self._env.budget.is_spent()
        if spent:
            raise OverBudgetError("today's budget is spent")

    def _check_budget_if_spent(self) -> None:
        """Avoids fetching an image in vain. Each call checks again."""
        if self._was_over_budget:
            self._check_budget()

    def _set_aside(self, record: SQSRecord) -> None:
        """The monitor sends it to the case queue again, as a new message, while the budget allows."""
        self._env.sqs.send_message(QueueUrl=self._env.waiting_queue_url, MessageBody=record.body)

    def _dead_letter(self, record: SQSRecord) -> None:
        self._env.sqs.send_message(QueueUrl=self._env.dead_letter_queue_url, MessageBody=record.body)

    def _deliver(self, record: SQSRecord, handled: Handled) -> None:
        if _is_on_its_last_day(record):
            # SQS deletes an expired message without a trace. Moving is quick, so it keeps ahead of the backlog.
            logger.warning("message dead-lettered before it expires", extra={"message_id": record.message_id})
            self._dead_letter(record)
            return
        delivery = read_message(record.body, f"message {record.message_id}", _sent_at(record), self._env.cases)
        if isinstance(delivery.case, BadRow):
            self._record_bad_row(delivery.case, delivery, handled)
        else:
            self._judge(delivery.case, delivery, record, handled)

    def _record_bad_row(self, row: BadRow, delivery: Delivery, handled: Handled) -> None:
        stored = {"source": self._env.cases.keep(delivery.text), "backfill": delivery.backfill}
        result = bad_row_result(row, self._env.settings.model).model_copy(update=stored)
        if self._env.writer.write(result, digest(delivery.text)):
            handled.written.append(result)

    def _judge(self, case: Case, delivery: Delivery, record: SQSRecord, handled: Handled) -> None:
        env = self._env
        budgeted = env.settings.budget.daily_usd is not None
        recorder = TableRecorder(
            env.writer,
            env.cases,
            delivery.text,
            self.deadline,
            delivery.retry_before,
            budgeted=budgeted,
            backfill=delivery.backfill,
        )
        try:
            if not is_sampled(case, env.settings.sampling):
                percent = sampling_rate(case, env.settings.sampling) * 100
                skip = Skip(f"left out by sampling, which takes {percent:g}% of cases")
                self._evaluator.record_unjudged(case, recorder, skip, left_out=True)
                return
            evaluation = self._evaluator.evaluate(
                case, recorder, partial(self._give_up, record, recorder), before_fetch=self._check_budget_if_spent
            )
            recorder.clear_errors(case, evaluation.results)
            problem = evaluation.problem
            if not evaluation.finished and recorder.made_progress and _is_short_of_receives(record):
                self._set_aside(record)
            elif problem and (not evaluation.finished or _makes_a_dead_letter(record, problem)):
                raise problem
        finally:
            handled.written, handled.usage, handled.dollars = recorder.written, recorder.usage, recorder.dollars
            handled.made_progress = recorder.made_progress

    def _give_up(self, record: SQSRecord, recorder: TableRecorder, problem: LenscheckError) -> str | None:
        """Returns the advice for the error results, or None to let the queue deliver the message again."""
        if isinstance(problem, SetupError):
            return ". Then run `lenscheck redrive`"
        if recorder.made_progress:  # a run has only so many windows, so this cannot go on for ever
            return None
        if _makes_a_dead_letter(record, problem):
            return f". It was tried {CASE_RECEIVES} times; `lenscheck redrive` tries again"
        # Counted apart from the receives, most of which throttling may have used at no cost.
        if isinstance(problem, LostReplyError) and not count_lost_reply(self._env.writer.table, digest(record.body)):
            return (
                f". {MAX_LOST_REPLIES} tries were probably billed. If the model is slow, raise stack.timeout_seconds; "
                "`lenscheck redrive` tries again"
            )
        if isinstance(problem, MissingImageError) and self._grace_left(record) <= 0:
            waited = self._env.settings.images.grace_seconds
            return f". It was awaited for {waited} s; once it is there, `lenscheck redrive`"
        return None

    def _grace_left(self, record: SQSRecord) -> float:
        return self._env.settings.images.grace_seconds - seconds_waited(record)


def seconds_waited(record: SQSRecord) -> float:
    return max(0, time.time() - _sent_at(record).timestamp())


def _makes_a_dead_letter(record: SQSRecord, problem: LenscheckError) -> bool:
    is_last_try = int(record.attributes.approximate_receive_count) >= CASE_RECEIVES
    is_retried = isinstance(problem, TransientError) and not isinstance(problem, OverBudgetError)
    return isinstance(problem, SetupError) or (is_last_try and is_retried)


def _is_short_of_receives(record: SQSRecord) -> bool:
    return int(record.attributes.approximate_receive_count) > CASE_RECEIVES // 2


def _is_on_its_last_day(record: SQSRecord) -> bool:
    """An even older message can only be an event replayed by hand, which no queue will delete."""
    return (datetime.now(UTC) - _sent_at(record)).days == WORK_DAYS - 1


def _sent_at(record: SQSRecord) -> datetime:
    return datetime.fromtimestamp(int(record.attributes.sent_timestamp) / 1000, UTC)
