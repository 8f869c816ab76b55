"""Cases as queue messages, and as objects under `cases/`, where they can be read again."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from lenscheck.cases import BadRow, Case, case_or_bad_row, parse_json, plain
from lenscheck.errors import CaseError, TransientError
from lenscheck.results import timestamp

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client
    from types_boto3_sqs import SQSClient

LARGEST_INLINE_BYTES = 64_000
LARGEST_BATCH_BYTES = 250_000
PREFIX = "cases/"
INBOX = "inbox/"
WORK_DAYS = 4  # how long the intake and case queues keep a message


@dataclass(frozen=True)
class Delivery:
    case: Case | BadRow
    text: str
    retry_before: str = ""


@dataclass(frozen=True)
class CaseStore:
    s3: "S3Client"
    bucket: str

    def keep(self, text: str) -> str:
        self.s3.put_object(Bucket=self.bucket, Key=_key(text), Body=_bytes(text), ContentType="application/json")
        return f"s3://{self.bucket}/{_key(text)}"

    def holds(self, source: str) -> bool:
        return re.fullmatch(rf"s3://{re.escape(self.bucket)}/{PREFIX}[0-9a-f]{{64}}\.json", source) is not None

    def source_of(self, body: str) -> str:
        """The `source` of the results that this message gives."""
        row = parse_json(body)
        return str(row["_case_uri"]) if _is_pointer(row) else f"s3://{self.bucket}/{_key(body)}"

    def body_for(self, case: Case) -> str:
        """A case too large for a message travels as a pointer."""
        text = json.dumps({**case.to_row(), "_origin": case.source})
        return text if len(text) <= LARGEST_INLINE_BYTES else pointer(self.keep(text))

    def receive(self, body: str, name: str, sent_at: datetime) -> Delivery:
        """`name` is what errors call the message."""
        row, retry_before = parse_json(body), ""
        if _is_pointer(row):
            retry_before = _no_later_than(sent_at, row.get("_retry_before"))
            try:
                body = self._read(str(row["_case_uri"]))
                row = parse_json(body)
            except CaseError as error:
                row = error
        origin = row.pop("_origin", None) if isinstance(row, dict) else None
        source = plain(origin[:2000]) if isinstance(origin, str) and origin else name
        return Delivery(case_or_bad_row(row, f"s3://{self.bucket}/", source), body, retry_before)

    def _read(self, source: str) -> str:
        if not self.holds(source):
            raise CaseError(f'"_case_uri" is not a case stored in s3://{self.bucket}/{PREFIX}; send the case itself')
        try:
            stored = self.s3.get_object(Bucket=self.bucket, Key=source.removeprefix(f"s3://{self.bucket}/"))
        except self.s3.exceptions.NoSuchKey:
            raise CaseError(f"the stored case {source} is gone; send the case again") from None
        return stored["Body"].read().decode(errors="replace")


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _key(text: str) -> str:
    return f"{PREFIX}{hashlib.sha256(_bytes(text)).hexdigest()}.json"


def _is_pointer(row: Any) -> bool:
    return isinstance(row, dict) and "_case_uri" in row


def _no_later_than(sent_at: datetime, written: Any) -> str:
    """A time in the future would pay for the same error on every delivery."""
    try:
        return timestamp(min(sent_at, datetime.fromisoformat(written)))
    except (TypeError, ValueError, OverflowError):
        return ""


def pointer(source: str, retry_before: str = "") -> str:
    return json.dumps({"_case_uri": source} | ({"_retry_before": retry_before} if retry_before else {}))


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
    """Messages waiting, and messages being worked on or backing off."""
    counts = sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=["All"])["Attributes"]
    return int(counts["ApproximateNumberOfMessages"]), int(counts["ApproximateNumberOfMessagesNotVisible"])


def move(sqs: "SQSClient", source_url: str, target_url: str, most: int, rewrite: Callable[[str], str] = str) -> int:
    """Asks until it has `most` or gets none, since a short queue gives fewer messages than were asked for."""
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
