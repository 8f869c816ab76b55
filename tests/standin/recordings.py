"""What the stand-ins can tell of sound and video. They decode neither, so a length is guessed from the size."""

import math
import re

SIGNATURES = {
    "audio": {"wav": rb"RIFF....WAVE", "mp3": rb"ID3|\xff[\xe0-\xff]", "flac": rb"fLaC|ID3", "ogg": rb"OggS"},
    "video": {
        "mp4": rb"....ftyp",
        "mov": rb"....(ftyp|moov|mdat|wide|free)",
        "webm": rb"\x1aE\xdf\xa3",
        "mkv": rb"\x1aE\xdf\xa3",
    },
}
BYTES_PER_SECOND = {"audio": 32_000, "video": 125_000}
TOKENS_PER_SECOND = {"audio": 12.5, "video": 288}  # Voxtral's and Nova's


def is_format(data, kind, declared):
    return declared in SIGNATURES[kind] and bool(re.match(SIGNATURES[kind][declared], data, re.DOTALL))


def recording_tokens(data, kind):
    return math.ceil(math.ceil(len(data) / BYTES_PER_SECOND[kind]) * TOKENS_PER_SECOND[kind])
