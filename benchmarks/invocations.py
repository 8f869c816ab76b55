"""The worker that benchmarks/function.py starts: FUNCTION, then the size of each batch. Times are processor time.

A photo on stdin is put through Pillow alone after each batch, so that both are timed under the same load.
BODIES in the environment lists the messages, in place of the usual case.
"""

import io
import json
import os
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

HEAVY = ("PIL", "pypdfium2", "pi_heif", "rapidocr", "onnxruntime", "numpy", "rich", "typer", "jinja2")
FITTED = (1270, 952)
CONTEXT = SimpleNamespace(
    function_name="",
    memory_limit_in_mb=0,
    invoked_function_arn="",
    aws_request_id="",
    get_remaining_time_in_millis=lambda: 180_000,
)


def record(name: str, body: dict | None) -> dict:
    case = {"id": name, "image": "s3://bench/photo", "instruction": "What is shown?", "response": "A wall. " * 50}
    attributes = {"SentTimestamp": str(int(time.time() * 1000)), "ApproximateReceiveCount": "1"}
    return {
        "messageId": name,
        "receiptHandle": name,
        "eventSource": "aws:sqs",
        "body": json.dumps(body or case),
        "attributes": attributes,
    }


def pillow_alone(photo: bytes, reduced: bool) -> None:
    """With the filter and the quality that lenscheck uses."""
    from PIL import Image

    image = Image.open(io.BytesIO(photo))
    if reduced:
        image.draft(None, FITTED)
    image.resize(FITTED, Image.Resampling.LANCZOS).save(io.BytesIO(), "JPEG", quality=90, subsampling=0)


def children() -> list[str]:
    found = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            found += (task / "children").read_text().split()
    return found


def megabytes(pid: str, field: str) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024
    return 0


def watch_memory(peaks: list[float]) -> None:
    """Of the function and its decoder together."""
    while True:
        peaks[0] = max(peaks[0], sum(megabytes(pid, "VmRSS") for pid in ["self", *children()]))
        time.sleep(0.01)


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


if __name__ == "__main__":
    photo = sys.stdin.buffer.read()
    function, imports = timed(import_module, f"lenscheck_functions.{sys.argv[1]}")
    times, peaks, retried = defaultdict(list), [0.0], 0
    bodies = json.loads(os.environ.get("BODIES", "[]"))
    if bodies:
        threading.Thread(target=watch_memory, args=(peaks,), daemon=True).start()
    for batch, size in enumerate(map(int, sys.argv[2:])):
        reply, seconds = timed(
            function.handler,
            {"Records": [record(f"{batch}-{n}", bodies[n] if bodies else None) for n in range(size)]},
            CONTEXT,
        )
        retried += len(reply.get("batchItemFailures", []))
        assert bodies or not retried
        times["cpu"].append(seconds)
        for name in ("plain", "reduced") if photo else ():
            times[name].append(timed(pillow_alone, photo, name == "reduced")[1])
    peak = max(*peaks, megabytes("self", "VmHWM"))
    print(
        json.dumps(
            {
                **times,
                "imports": imports,
                "peak": peak,
                "retried": retried,
                "loaded": [n for n in HEAVY if n in sys.modules],
            }
        )
    )
