"""Copies what the agent may change after a call. Text and bytes cannot change, so they are shared."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lenscheck import limits
from lenscheck.errors import CaseError

CONTAINER_BYTES = 250


class Snapshot:
    """`size` is about how much memory the copies so far keep alive."""

    def __init__(self) -> None:
        self.size = 0

    def of(self, value: Any) -> Any:
        if isinstance(value, (str, bytes)):
            self.size += len(value)
            return value
        self.size += CONTAINER_BYTES
        if isinstance(value, (list, tuple)):
            return [self.of(item) for item in value]
        if isinstance(value, (dict, Mapping)):
            return {key: self.of(item) for key, item in value.items()}
        if isinstance(value, (bytearray, memoryview)):
            return self.of(bytes(value))
        if isinstance(value, io.BytesIO):
            return self.of(value.getvalue())
        if hasattr(value, "model_dump"):  # an SDK's message
            return self.of(value.model_dump(mode="json"))
        if hasattr(value, "getbands"):  # a Pillow image
            self.size += 4 * value.width * value.height
            return value.copy()
        return value

    def of_case(self, case: Mapping[str, Any]) -> dict[str, Any]:
        """Files under `image` are read now, because an agent often overwrites its screenshot."""
        row = dict(case)
        if image := row.get("image"):
            row["image"] = list(map(_read_if_file, image if isinstance(image, list | tuple) else [image]))
        return dict(self.of(row))


def read_file(path: str | os.PathLike[str]) -> bytes:
    file = Path(path)
    if not file.is_file():
        raise CaseError(f'image "{file}" is not a file; check its path')
    if file.stat().st_size > limits.MAX_IMAGE_BYTES_IN_CASE:
        raise CaseError(f'image "{file}" has over {limits.MAX_IMAGE_BYTES_IN_CASE:,} bytes; make it smaller')
    return file.read_bytes()


def _read_if_file(image: Any) -> Any:
    # Unlike Path.is_file, isfile accepts a string that is too long for a path, such as a data URL.
    is_file = isinstance(image, str | os.PathLike) and os.path.isfile(image)  # noqa: PTH113
    return read_file(image) if is_file else image
