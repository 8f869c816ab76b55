"""Sends, counts and moves SQS messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lenscheck.errors import TransientError

if TYPE_CHECKING:
    from types_boto3_sqs import SQSClient

LARGEST_BATCH_BYTES = 250_000
WORK_DAYS = 4  # how long the intake and case queues keep a message
CASE_RECEIVES = 30  # how often the case queue delivers a message before it is a dead letter


def batches(bodies: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    for body in bodies:
        if batch and (len(batch) == 10 or sum(len(one.encode()) for one in (*batch, body)) > LARGEST_BATCH_BYTES):
            yield batch
            batch = []
        batch.append(body)
    if batch:
        yield batch


def send_batch(sqs: "SQSClient", queue_url: str, bodies: Sequence[str]) -> None:
    entries: list[Any] = [{"Id": str(number), "MessageBody": body} for number, body in enumerate(bodies)]
    for _ in range(3):
        # A batch can partly fail under HTTP 200.
        failed = sqs.send_message_batch(QueueUrl=queue_url, Entries=entries).get("Failed", [])
        entries = [entry for entry in entries if entry["Id"] in {failure["Id"] for failure in failed}]
        if not entries:
            return
    raise TransientError(f"SQS refused {len(entries)} messages ({failed[0]['Code']}); try again")


def queue_depth(sqs: "SQSClient", queue_url: str) -> tuple[int, int]:
    """Returns how many messages are waiting, and how many are being handled or are backing off."""
    counts = sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=["All"])["Attributes"]
    return int(counts["ApproximateNumberOfMessages"]), int(counts["ApproximateNumberOfMessagesNotVisible"])


def move(sqs: "SQSClient", source_url: str, target_url: str, most: int, rewrite: Callable[[str], str] = str) -> int:
    """Moves up to `most` messages. Asks repeatedly, because SQS may return fewer messages than it was asked for."""
    left = most
    while left > 0 and (moved := _move_batch(sqs, source_url, target_url, left, rewrite)):
        left -= moved
    return most - left


def _move_batch(sqs: "SQSClient", source_url: str, target_url: str, most: int, rewrite: Callable[[str], str]) -> int:
    """Sends before it deletes, so a crash can repeat a message but not lose one."""
    reply = sqs.receive_message(
        QueueUrl=source_url, MaxNumberOfMessages=min(10, most), WaitTimeSeconds=1, VisibilityTimeout=60
    )
    messages = reply.get("Messages", [])
    for batch in batches(rewrite(message["Body"]) for message in messages):
        send_batch(sqs, target_url, batch)
    if messages:
        done: list[Any] = [{"Id": str(n), "ReceiptHandle": one["ReceiptHandle"]} for n, one in enumerate(messages)]
        sqs.delete_message_batch(QueueUrl=source_url, Entries=done)
    return len(messages)
