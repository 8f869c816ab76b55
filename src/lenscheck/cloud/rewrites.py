"""Marks a file that `forget` rewrote, so that ingest can tell the rewrite's event from the upload's own."""

from collections.abc import Mapping

from lenscheck.text.hashing import digest

REWRITTEN = "lenscheck-rewritten"  # in the object's metadata


def rewrite_mark(key: str, etag: str, metadata: Mapping[str, str]) -> str:
    """Holds the upload's ETag. It also holds the key, so that a copy of the file counts as a new upload."""
    return f"{digest(key)}:" + (uploaded_etag(key, metadata) or etag.strip('"'))


def uploaded_etag(key: str, metadata: Mapping[str, str]) -> str | None:
    """The ETag that the file was uploaded with, or None if it has not been rewritten."""
    marked, _, etag = metadata.get(REWRITTEN, "").partition(":")
    return etag if marked == digest(key) else None
