"""Finds the selected rows in uploaded files, and rewrites the files without them."""

from dataclasses import dataclass, field, replace
from typing import Any

from lenscheck.cases import check_size
from lenscheck.cases.removal import read_rows, without_rows
from lenscheck.cloud.deployment import ORIGIN
from lenscheck.cloud.forget.rows import Row, file_row
from lenscheck.cloud.rewrites import REWRITTEN, rewrite_mark
from lenscheck.errors import CaseError
from lenscheck.results.query import ResultQuery
from lenscheck.stores.bucket import CaseBucket
from lenscheck.stores.dynamodb.uploads import origin_of
from lenscheck.stores.versions import Version, delete_versions


@dataclass
class CaseUpload:
    """One version of a case file under inbox/."""

    version: Version
    uri: str
    origin: str
    etag: str = ""
    rows: dict[int, Row] = field(default_factory=dict)
    problem: str | None = None  # why it cannot be read

    @property
    def selected(self) -> set[int]:
        return {number for number, row in self.rows.items() if row.selected}


def read_upload(bucket: CaseBucket, version: Version, query: ResultQuery) -> CaseUpload:
    uri = f"s3://{bucket.bucket}/{version.key}"
    upload = CaseUpload(version, uri, origin_of(uri))
    try:
        check_size(version.size or 0)
        stored = bucket.s3.get_object(Bucket=bucket.bucket, Key=version.key, VersionId=version.id)
        upload.origin, upload.etag = stored["Metadata"].get(ORIGIN, upload.origin), stored["ETag"]
        rows = read_rows(stored["Body"].read(), uri)
        upload.rows = {number: file_row(row, f"{uri}#{number}", query) for number, row in rows}
    except CaseError as error:
        upload.problem = str(error)
    return upload


def remove_rows(bucket: CaseBucket, versions: list[Version], uploads: list[CaseUpload]) -> None:
    """`versions` are all those of one key, and `uploads` those with selected rows. An old one can only go whole."""
    unwanted = [upload.version for upload in uploads]
    for upload in uploads:
        if upload.version.is_current and len(upload.selected) < len(upload.rows):
            written = _rewrite(bucket, upload)
            unwanted = [replace(one, is_current=False) for one in unwanted if one.id != written.id]
            versions = [written, *unwanted]
    delete_versions(bucket, versions, unwanted)


def _rewrite(bucket: CaseBucket, upload: CaseUpload) -> Version:
    """Both calls fail if the file was uploaded again since it was read."""
    key = upload.version.key
    where: dict[str, Any] = {"Bucket": bucket.bucket, "Key": key, "IfMatch": upload.etag}
    stored = bucket.s3.get_object(**where)
    data = without_rows(stored["Body"].read(), upload.uri, upload.selected)
    metadata = stored["Metadata"] | {REWRITTEN: rewrite_mark(key, stored["ETag"], stored["Metadata"])}
    reply = bucket.s3.put_object(**where, Body=data, Metadata=metadata, ContentType=stored["ContentType"])
    return Version(key, reply.get("VersionId", "null"), True, len(data))
