"""Know a sound file by its bytes, and check that it is whole and within the limits. Nothing is decoded."""

import re
import struct
from collections.abc import Sequence
from io import BytesIO

from tinytag import TinyTag, TinyTagException

from lenscheck.errors import CaseError
from lenscheck.media.limits import MAX_AUDIO_SECONDS, ImageLimits
from lenscheck.media.pictures import Drawing, ImageFile, Page, Readable, Recording, Size

HEARING_MODELS = ("mistral.voxtral-small-24b-2507", "mistral.voxtral-mini-3b-2507")
_SIGNATURES = {
    "wav": rb"RIFF....WAVE",
    "flac": rb"fLaC",
    "ogg": rb"OggS.{24}(?:\x01vorbis|OpusHead|\x7fFLAC|Speex)",
    "mp3": rb"\0*\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
}
_HEAD_BYTES = 4096
_ID3_HEADER_BYTES = 10
# A program that streams a WAV cannot know its length, and writes zero or at least this.
_UNKNOWN_WAV_BYTES = 0x7FFF0000
_MAX_WAV_CHUNKS = 1000
_MP3_TOLERANCE = 0.95  # a bit rate is rounded, or averaged over the first frames


def audio_format_of(data: bytes) -> str | None:
    start = _after_id3(data)
    head = data[start : start + _HEAD_BYTES]
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def is_sound(file: Readable) -> bool:
    """Reads only the head of the file."""
    return audio_format_of(file.read(_after_id3(file.read(0, _ID3_HEADER_BYTES)), _HEAD_BYTES)) is not None


def _after_id3(data: bytes) -> int:
    """Where the sound starts. The tag before it may hold a cover picture."""
    if not data.startswith(b"ID3"):
        return 0
    return _ID3_HEADER_BYTES + sum(byte << 7 * place for place, byte in enumerate(reversed(data[6:10])))


class AudioDocument:
    """It has no page to draw, and goes as `recording`."""

    def __init__(self, file: ImageFile, format_name: str, limits: ImageLimits) -> None:
        if not limits.audio:
            raise CaseError(
                f'"{file.name}" is a sound recording, and the judge does not hear; use {" or ".join(HEARING_MODELS)} '
                "on Bedrock, or another model that hears, with audio = true under [models]"
            )
        if file.size > limits.max_request_bytes:
            raise CaseError(
                f'recording "{file.name}" is over the limit of {limits.max_request_bytes // 10**6} MB; '
                "save it as MP3 at a lower bit rate, or split it"
            )
        seconds = _seconds(file, format_name)
        if int(seconds or 0) > MAX_AUDIO_SECONDS:
            raise CaseError(
                f'recording "{file.name}" is over the limit of {MAX_AUDIO_SECONDS // 60} minutes; trim or split it'
            )
        self.pages: list[Page] = []
        self.notes: list[str] = []
        self.recording = Recording(file.data, "audio", format_name, seconds, "sound recording")

    def draw(self, sizes: Sequence[Size]) -> list[Drawing]:
        return []


def _seconds(file: ImageFile, format_name: str) -> float | None:
    try:
        seconds = _wav_seconds(file.data) if format_name == "wav" else _compressed_seconds(file.data, format_name)
    except (TinyTagException, struct.error, ZeroDivisionError):
        seconds = 0
    if seconds is not None and seconds <= 0:
        raise CaseError(
            f'recording "{file.name}" is an empty, truncated or damaged {format_name.upper()} file; '
            "save or upload it again"
        )
    return seconds


def _wav_seconds(data: bytes) -> float:
    """Zero if it is cut short. tinytag would believe the header, which for a streamed file says many hours."""
    start, bytes_per_second = 12, 0
    for _ in range(_MAX_WAV_CHUNKS):
        kind, size = struct.unpack_from("<4sI", data, start)
        start += 8
        if kind == b"fmt ":
            (bytes_per_second,) = struct.unpack_from("<I", data, start + 8)
        elif kind == b"data":
            left = len(data) - start
            size = size if 0 < size < _UNKNOWN_WAV_BYTES else left
            return float(size / bytes_per_second) if size <= left else 0
        start += size + size % 2
    return 0


def _compressed_seconds(data: bytes, format_name: str) -> float | None:
    """Zero if it is cut short: a model would hear the start, and say nothing of the rest."""
    data = data[_after_id3(data) :]
    found = TinyTag.get(f"sound.{format_name}", file_obj=BytesIO(data), tags=False)
    seconds = found.duration or 0
    if format_name == "mp3":
        is_whole = len(data) >= seconds * (found.bitrate or 0) * 1000 / 8 * _MP3_TOLERANCE
    else:
        is_whole = _has_last_flac_frame(data) if format_name == "flac" else _has_whole_last_page(data)
    if is_whole and not seconds and found.samplerate and b"fLaC" in data[:64]:
        return None  # FLAC that was streamed does not state its length
    return seconds if is_whole else 0


def _has_last_flac_frame(data: bytes) -> bool:
    """Frames of one size are numbered, and the number is written as UTF-8 writes a character."""
    smallest, largest = struct.unpack_from(">HH", data, 8)
    samples = int.from_bytes(data[21:26]) & (2**36 - 1)
    last = (samples - 1) // largest
    if smallest != largest or not 0 <= last <= 0x10FFFF:
        return True
    tail = data[-(int.from_bytes(data[15:18]) or len(data)) - _HEAD_BYTES :]  # the largest frame, and any tag
    return bool(re.search(rb"\xff\xf8.." + re.escape(chr(last).encode(errors="surrogatepass")), tail, re.DOTALL))


def _has_whole_last_page(data: bytes) -> bool:
    table = data.rfind(b"OggS\0") + 27
    (segments,) = struct.unpack_from("B", data, table - 1)
    return bool(table + segments + sum(data[table : table + segments]) <= len(data))
