"""Reads the messages that wait in a queue, and puts back those that are not deleted."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lenscheck.cloud.queues import queue_depth

if TYPE_CHECKING:
    from types_boto3_sqs import SQSClient

HIDDEN_SECONDS = 300


def sweep(sqs: "SQSClient", queue_url: str, should_delete: Callable[[str, str], bool]) -> int:
    """Passes each message's id and body once, and returns about how many it could not reach.

    SQS cannot list messages, so each stays hidden until all are seen.
    """
    waiting, in_flight = queue_depth(sqs, queue_url)
    held: dict[str, str] = {}
    try:
        while messages := _receive(sqs, queue_url):
            new = [one for one in messages if one["MessageId"] not in held]
            held |= {one["MessageId"]: one["ReceiptHandle"] for one in messages}
            waiting -= len(new)
            for one in new:
                if should_delete(one["MessageId"], one["Body"]):
                    sqs.delete_message(QueueUrl=queue_url, ReceiptHandle=one["ReceiptHandle"])
                    del held[one["MessageId"]]
            if not new:  # the first ones have come round again
                return in_flight + max(0, waiting)
        return in_flight
    finally:
        entries: list[Any] = [
            {"Id": str(number), "ReceiptHandle": handle, "VisibilityTimeout": 0}
            for number, handle in enumerate(held.values())
        ]
        for start in range(0, len(entries), 10):
            sqs.change_message_visibility_batch(QueueUrl=queue_url, Entries=entries[start : start + 10])


def _receive(sqs: "SQSClient", queue_url: str) -> list[Any]:
    """A short poll can miss messages, so a queue that counts some gets a long one."""
    request: dict[str, Any] = {"QueueUrl": queue_url, "MaxNumberOfMessages": 10, "VisibilityTimeout": HIDDEN_SECONDS}
    messages = sqs.receive_message(**request).get("Messages", [])
    if not messages and queue_depth(sqs, queue_url)[0]:
        return list(sqs.receive_message(**request, WaitTimeSeconds=1).get("Messages", []))
    return list(messages)
