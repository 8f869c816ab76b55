"""Writes a recording of three rising beeps, and two answers about it. Run: python examples/audio.py"""

import json
import math
import struct
import wave
from pathlib import Path

FOLDER = Path(__file__).parent
RATE = 8000
ANSWERS = {
    "beeps-right": "Three beeps, each higher than the last.",
    "beeps-invented": "Four beeps, and then a voice says that the door is open.",
}


def beep(hertz: int) -> bytes:
    """A fifth of a second, fading in and out, and then as much silence."""
    count = RATE // 5
    levels = (math.sin(math.pi * n / count) * math.sin(math.tau * hertz * n / RATE) for n in range(count))
    return b"".join(struct.pack("<h", round(12_000 * level)) for level in levels) + bytes(2 * count)


def main() -> None:
    with wave.open(str(FOLDER / "beeps.wav"), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(b"".join(map(beep, (440, 660, 880))))
    asked = {"agent": "listener", "image": "beeps.wav", "instruction": "What do you hear?"}
    rows = [{"id": name, **asked, "response": response} for name, response in ANSWERS.items()]
    (FOLDER / "audio.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
