"""Peak memory of the judge function, with its decoder, on the worst batches that we can build within the limits.

python -m benchmarks.worst_batch [BATCH]...

The files take minutes to make, so they are kept in the temporary folder. Linux only.
"""

import base64
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from http.server import ThreadingHTTPServer
from pathlib import Path

from PIL import Image

from benchmarks.function import SETTINGS, invoke, photo
from tests.media.pages import page, saved, saved_pages
from tests.media.pdfs import pdf, stream

FOLDER = Path(tempfile.gettempdir(), "lenscheck-worst-batch")
LARGEST, LARGEST_JPEG, FILE_BYTES = (9216, 9216), (16320, 12800), 99_000_000


def padded(data: bytes) -> bytes:
    """Decoders skip the padding, but it is fetched, held and copied like the rest."""
    return data.ljust(FILE_BYTES, b"\0")


def see_through() -> Image.Image:
    return page(LARGEST, paper=(255, 255, 255, 200))


def jpeg_in_pdf(mode: str, copies: int = 1, **options) -> bytes:
    jpeg = saved(Image.new(mode, LARGEST_JPEG, "grey"), "JPEG", progressive=True, **options).decode("latin-1")
    entries = "/Subtype /Image /Width {} /Height {} /BitsPerComponent 8 /Filter /DCTDecode".format(*LARGEST_JPEG)
    names = " ".join(f"/I{n} {5 + n} 0 R" for n in range(copies))
    content = " ".join(f"q 400 0 0 100 0 {100 * n} cm /I{n} Do Q" for n in range(copies))
    images = [stream(jpeg, f"{entries} /ColorSpace /Device{mode}")] * copies
    return pdf(content, page=f"/Resources << /XObject << {names} >> >>", extra=images)


def noisy_pages() -> bytes:
    """Fills a request to its limit on bytes."""
    noise = Image.frombytes("RGB", (1092, 1092), random.Random(0).randbytes(3 * 1092**2))
    return saved_pages([noise] * 20, "TIFF")


FILES: dict[str, Callable[[], bytes]] = {
    "photo": lambda: photo((4032, 3024), "RGB", "JPEG", quality=92),
    "webp": lambda: padded(saved(see_through(), "WEBP", lossless=True, method=0, quality=0)),
    "png": lambda: padded(saved(see_through(), compress_level=1)),
    "avif": lambda: saved(see_through(), "AVIF", speed=10, subsampling="4:4:4"),
    "tiff": lambda: padded(saved(Image.new("F", LARGEST, 0.5), "TIFF", compression="tiff_adobe_deflate")),
    "pdf": lambda: jpeg_in_pdf("RGB"),
    "pdf-full-colour": lambda: padded(jpeg_in_pdf("RGB", copies=2, subsampling=0)),
    "pdf-cmyk": lambda: jpeg_in_pdf("CMYK"),
    "noise": noisy_pages,
}
BATCHES = {
    "pdf-and-webp": ["pdf", "webp", *["photo"] * 8],
    "ten-webps": ["webp"] * 10,
    "formats": ["png", "avif", "tiff", *["photo"] * 7],
    "heaviest-pdfs": ["pdf-full-colour", "pdf-cmyk", *["photo"] * 8],
    "full-requests": [*["noise"] * 9, "webp"],
    "data-urls": ["inline png"] * 10,
}


def content_of(name: str) -> bytes:
    if name.startswith("inline "):
        image = "data:;base64," + base64.b64encode(content_of(name.removeprefix("inline "))).decode()
        return json.dumps({"image": image, "instruction": "What is shown?", "response": "A wall."}).encode()
    if not (FOLDER / name).exists():
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / name).write_bytes(FILES[name]())
    return (FOLDER / name).read_bytes()


def measure(batch: str) -> None:
    contents = {name: content_of(name) for name in set(BATCHES[batch])}
    files, bodies = {}, []
    for number, name in enumerate(BATCHES[batch]):
        key = f"cases/{number:064}.json" if name.startswith("inline ") else name
        files[f"/bench/{key}"] = contents[name]
        case = {"id": str(number), "image": f"s3://bench/{key}", "instruction": "What is shown?", "response": "A wall."}
        bodies.append(case if key == name else {"_case_uri": f"s3://bench/{key}"})
    started = time.monotonic()
    run = invoke("judge", [10], files=files, BODIES=json.dumps(bodies))
    rubrics = len(SETTINGS.rubrics)
    print(
        f"{batch}: {run['peak']:.0f} MB, {time.monotonic() - started:.0f} s; "
        f"{run['errors'] / rubrics:.0f} refused, {run['retried']} returned to the queue",
        flush=True,
    )
    assert run["peak"] < SETTINGS.stack.memory_mb


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    for batch in sys.argv[1:] or BATCHES:
        measure(batch)
