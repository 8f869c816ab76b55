"""Turns an uploaded case file into one message per case."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

from aws_lambda_powertools.utilities.data_classes import S3Event, S3EventBridgeNotificationEvent
from botocore.exceptions import ClientError

from lenscheck.cases import BadRow, Case, CaseFile, check_size, is_case_file
from lenscheck.cloud.deployment import INBOX
from lenscheck.cloud.messages import message_for
from lenscheck.cloud.queues import batches, send_batch
from lenscheck.engine.parallel import in_order
from lenscheck.errors import CaseError
from lenscheck.monitoring.metrics import emit
from lenscheck.results import bad_row_result
from lenscheck.text.hashing import digest
from lenscheck_functions.environment import Environment, logger

WORKERS = 16


@dataclass(frozen=True)
class UploadedFile:
    bucket: str
    key: str
    version: str | None

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


def uploaded_files(body: str) -> list[UploadedFile]:
    """Returns the case files named in an S3 notification or an EventBridge event. An s3:TestEvent has none."""
    event = json.loads(body)
    if event.get("detail-type") == "Object Created":
        # EventBridge does not encode the key, and a notification does.
        detail = S3EventBridgeNotificationEvent(event).detail
        files = [UploadedFile(detail.bucket.name, detail.object["key"], detail.object.get("version-id"))]
    else:
        files = [
            UploadedFile(one.s3.bucket.name, unquote_plus(one.s3.get_object["key"]), one.s3.get_object.version_id)
            for one in S3Event({"Records": [], **event}).records
            if "ObjectCreated" in one.event_name
        ]
    return [file for file in files if is_case_file(file.key)]


def ingest(file: UploadedFile, env: Environment) -> None:
    if file.bucket == env.bucket and not file.key.startswith(INBOX):
        return  # an EventBridge rule on the whole bucket also reports the cases that lenscheck itself stores
    new_errors: list[str] = []

    def body_for(case: Case | BadRow) -> str | None:
        if isinstance(case, Case):
            return message_for(case, env.cases)
        if env.writer.write(bad_row_result(case, env.settings.model), digest(case.source)):
            new_errors.append(case.source)
        return None

    def send(batch: list[str]) -> int:
        send_batch(env.sqs, env.queue_url, batch)
        return len(batch)

    try:
        bodies = filter(None, in_order(body_for, _rows(file, env), WORKERS))
        cases = sum(in_order(send, batches(bodies), WORKERS))
    finally:
        # Even on failure, because the retry finds these errors stored and does not count them.
        if new_errors:
            emit(env.deployment, {"Results": len(new_errors), "Errors": len(new_errors)})
    logger.info("file ingested", extra={"file": file.uri, "cases": cases, "new_errors": len(new_errors)})


def _rows(file: UploadedFile, env: Environment) -> Iterator[Case | BadRow]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases")
        try:
            _download(file, path, env)
            cases = CaseFile(path, file.uri)
        except CaseError as error:
            yield BadRow(str(error), source=file.uri, id=file.key)
            return
        yield from cases


def _download(file: UploadedFile, path: Path, env: Environment) -> None:
    version: dict[str, Any] = {"VersionId": file.version} if file.version not in (None, "null") else {}
    try:
        stored = env.cases.s3.get_object(Bucket=file.bucket, Key=file.key, **version)
        with closing(stored["Body"]) as body, path.open("wb") as copy:
            check_size(stored["ContentLength"])
            shutil.copyfileobj(body, copy)
    except CaseError as error:
        raise CaseError(f"{file.uri}: {error}") from None
    except ClientError as error:
        if error.response["Error"]["Code"] not in ("NoSuchKey", "NoSuchVersion"):
            raise
        raise CaseError(f"{file.uri} was deleted before it could be read; upload it again") from None
