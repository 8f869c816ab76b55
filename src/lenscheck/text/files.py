"""Text files, however an editor, a shell or a spreadsheet saved them."""

import io
import logging
import math
import tomllib
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from lenscheck.errors import CaseError, SetupError

# What Windows, Excel and PowerShell write. Other code pages are left out, as they win wrong guesses on Western text.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp932", "gb18030", "cp949", "cp950"]

logger = logging.getLogger(__name__)


def bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CaseError(f"it cannot be opened ({error.strerror}); check the path") from None


def encoding_of(data: bytes, name: str) -> str:
    # "charset=" in a response says nothing of the file, and base64 or emoji look like noise but are text.
    matches = from_bytes(data, cp_isolation=ENCODINGS, preemptive_behaviour=False, threshold=math.inf)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)  # `best` can put UTF-8 second
    if match is None:
        raise CaseError("it is not text in one known encoding; check that it is whole, and save it as UTF-8")
    if not match.encoding.startswith("utf"):  # a code page can only be guessed
        logger.warning(
            "%r is not valid UTF-8, and was read as %s. If its text looks wrong, check that it is whole and in one "
            "encoding, and save it as UTF-8.",
            name,
            match.encoding,
        )
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def text_of(path: Path) -> TextIO:
    """Reads the file once, so it may be a pipe."""
    data = bytes_of(path)
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data, str(path)))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(path).read())
    except CaseError as error:
        raise SetupError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, and write paths with forward slashes"
        ) from None
