"""Writes the example screen recording and its cases. It needs the video extra. Run: python examples/video.py"""

import json
from pathlib import Path

import av
from draw import Sheet

FOLDER = Path(__file__).parent
RATE = 5
# Each screen's seconds, title and message.
SCREENS = [
    (8, "Your basket", "Blue mug, 18.40 EUR"),
    (6, "Payment", "Card ending 4417"),
    (1, "Payment", "Declined. Trying again"),
    (7, "Payment", "Card ending 4417"),
    (8, "Thank you", "Order 7731 is confirmed"),
]
RESPONSES = {
    "checkout-right": "The card was declined once, and then order 7731 was confirmed.",
    "checkout-wrong": "The payment went through at the first try, and order 7731 was confirmed.",
}


def record(path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE)
        stream.width, stream.height = 640, 360
        for seconds, title, message in SCREENS:
            sheet = Sheet(640, 360)
            sheet.write(24, 60, title, 30)
            sheet.write(24, 160, message, 24)
            for _ in range(seconds * RATE):
                container.mux(stream.encode(av.VideoFrame.from_image(sheet.image)))
        container.mux(stream.encode())


if __name__ == "__main__":
    record(FOLDER / "checkout.mp4")
    asked = {"agent": "session-reviewer", "image": "checkout.mp4", "instruction": "How did the payment go?"}
    rows = [json.dumps({"id": name, **asked, "response": response}) + "\n" for name, response in RESPONSES.items()]
    (FOLDER / "video.jsonl").write_text("".join(rows))
