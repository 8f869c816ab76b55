"""Draws what two made-up image generators gave for the same prompts. Run: python examples/generated.py"""

import json
from pathlib import Path

from draw import Sheet

FOLDER = Path(__file__).parent
RED, GREEN, BLUE = "#c62828", "#6a9f2b", "#2f5fb3"


def still_life(name: str, apples: list[str], plate: str = BLUE, sign: str = "") -> str:
    """Draws apples of these colours on a plate, and returns the file's path."""
    sheet = Sheet(480, 320, "#f4efe6")
    sheet.pen.ellipse((50, 190, 430, 290), plate)
    for number, colour in enumerate(apples):
        x = 240 + 90 * number - 45 * (len(apples) - 1)
        sheet.pen.ellipse((x - 40, 165, x + 40, 245), colour)
        sheet.pen.line((x, 170, x + 6, 148), "#5d4037", 5)
    sheet.write(240, 70, sign, 40, "mm")
    path = f"generated/{name}.png"
    sheet.image.quantize(16).save(FOLDER / path, optimize=True)
    return path


def main() -> None:
    (FOLDER / "generated").mkdir(exist_ok=True)
    three = still_life("three", [RED] * 3)
    prompts = [
        {"id": "count", "instruction": "Three red apples on a blue plate"},
        {"id": "sign", "instruction": "One red apple on a plate, under the words FRESH TODAY"},
        {"id": "edit", "instruction": "Make the middle apple green", "image": three},
    ]
    outputs = {
        "a": [three, still_life("sign", [RED], sign="FRESH TODAY"), still_life("edit", [RED, GREEN, RED])],
        "b": [
            still_life("four", [RED] * 4),
            still_life("misspelt", [RED], sign="FRESH TODYA"),
            still_life("edit-and-plate", [RED, GREEN, RED], plate="#9e9e9e"),
        ],
    }
    for generator, images in outputs.items():
        rows = [
            {**prompt, "agent": f"painter-{generator}", "response_image": image}
            for prompt, image in zip(prompts, images, strict=True)
        ]
        (FOLDER / f"painter-{generator}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
