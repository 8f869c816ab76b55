"""Read an image from where a case says it is, if the case may name that place."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes

from lenscheck.errors import CaseError, MissingImageError
from lenscheck.media.https import Downloader
from lenscheck.media.limits import check_file_size
from lenscheck.media.pictures import ImageFile
from lenscheck.media.s3 import read_object

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

_DATA_URL = "data URL"
_MAX_NAME_LENGTH = 300


@dataclass(frozen=True)
class Access:
    """The only places that a case may name in the cloud."""

    buckets: frozenset[str]
    hosts: frozenset[str]


class ImageFetcher:
    """Thread-safe. Without `access` it reads whatever the user can. `s3_factory` is called when first needed."""

    def __init__(self, s3_factory: "Callable[[], S3Client]", access: Access | None = None) -> None:
        self._s3_factory = s3_factory
        self._s3_client: S3Client | None = None
        self._s3_lock = Lock()
        self._access = access
        self._downloader = Downloader(access.hosts if access else None)

    def fetch(self, source: str) -> ImageFile:
        if source[:5].lower() == "data:":
            return _read_data_url(source)
        url = re.match(r"([A-Za-z][A-Za-z0-9+.-]+)://", source)
        scheme = url[1].lower() if url else None
        if scheme in ("http", "https"):
            return self._downloader.download(source)
        if scheme == "s3":
            return self._read_s3(source)
        name = _shortened(source.partition("?")[0] if scheme else source)
        if self._access is not None:
            raise CaseError(f'image "{name}" cannot be read in the cloud; upload it and name it by s3://')
        if scheme == "file":
            from urllib.request import url2pathname

            return _read_path(url2pathname(source[len("file://") :].removeprefix("localhost")), name)
        if scheme:
            raise CaseError(f'image "{name}" has an unknown scheme; use a path, s3://, https:// or a data URL')
        return _read_path(source, name)

    def _read_s3(self, source: str) -> ImageFile:
        name = _shortened(source)
        bucket, _, key = source[len("s3://") :].partition("/")
        if not bucket or not key:
            raise CaseError(f'image "{name}" names no object; write it as s3://bucket/key')
        if self._access is not None and bucket not in self._access.buckets:
            raise CaseError(
                f'image "{name}" is in a bucket that the deployment may not read; '
                "add it to images.buckets in lenscheck.toml and deploy again"
            )
        return ImageFile(name, read_object(self._s3, bucket, key, name, granted=self._access is not None))

    def _s3(self) -> "S3Client":
        with self._s3_lock:
            if self._s3_client is None:
                self._s3_client = self._s3_factory()
            return self._s3_client


def _read_path(source: str, name: str) -> ImageFile:
    path = Path(source)
    try:
        check_file_size(name, path.stat().st_size)
        if not path.is_file():
            raise CaseError(f'image "{name}" is a folder or a device; name a file')
        return ImageFile(name, path.read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        raise MissingImageError(f'image "{name}" does not exist; a relative path starts at the case file') from error
    except OSError as error:
        raise CaseError(f'image "{name}" cannot be read ({error.strerror}); check the path and permissions') from None
    except ValueError:
        raise CaseError(f"image {name!r} is not a valid path; correct it") from None


def _read_data_url(source: str) -> ImageFile:
    header, comma, payload = source.partition(",")
    is_base64 = header.lower().rstrip().endswith(";base64")
    check_file_size(_DATA_URL, len(payload) * 3 // 4 if is_base64 else len(payload) // 3)
    try:
        if not comma:
            raise ValueError("no comma")
        data = unquote_to_bytes(payload)
        if is_base64:
            # Encoders differ in line breaks, padding and alphabet.
            digits = data.translate(bytes.maketrans(b"-_", b"+/"), b" \t\r\n").rstrip(b"=")
            data = base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise CaseError("the image's data URL is malformed; write it as data:image/png;base64,<the file>") from None
    check_file_size(_DATA_URL, len(data))
    return ImageFile(_DATA_URL, data)


def _shortened(name: str) -> str:
    half = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half]}...{name[-half:]}"
