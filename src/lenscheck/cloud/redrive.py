"""Puts errors and dead letters back on the queues. The judge function pays only for what has no score."""

from dataclasses import dataclass
from datetime import UTC, datetime

from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.messages import CaseStore, batches, move, pointer, queue_depth, send_batch
from lenscheck.results import WHOLE_CASE, timestamp
from lenscheck.stores.dynamodb.queries import ResultQueries, Selection


@dataclass
class Redrive:
    cases: int = 0
    dead_letters: int = 0
    unreadable: int = 0


def redrive(deployment: Deployment, errors: Selection) -> Redrive:
    sqs, store = deployment.client("sqs"), CaseStore(deployment.client("s3"), deployment.bucket)
    now = timestamp(datetime.now(UTC))
    done = Redrive()
    sources = set()
    for error in ResultQueries(deployment.client("dynamodb"), deployment.table).find(errors):
        if error.rubric != WHOLE_CASE and error.source and store.holds(error.source):
            sources.add(error.source)
        else:
            done.unreadable += 1
    unsent = set(sources)

    def as_retry(body: str) -> str:
        """A dead letter and its errors are one case. Sent twice, a lasting fault would multiply the dead letters."""
        source = store.source_of(body)
        unsent.discard(source)
        return pointer(source, now) if source in sources else body

    for dead, live, rewrite in (
        (deployment.dead_letter_queue_url, deployment.queue_url, as_retry),
        (deployment.intake_dead_letter_queue_url, deployment.intake_queue_url, lambda body: body),
    ):
        # No more than were there at first, since a fault that persists sends them straight back.
        done.dead_letters += move(sqs, dead, live, queue_depth(sqs, dead)[0], rewrite)
    for batch in batches(pointer(source, now) for source in unsent):
        send_batch(sqs, deployment.queue_url, batch)
    done.cases = len(sources)
    return done
