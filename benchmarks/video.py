"""Time and peak memory of `lenscheck run` on 1080p screen recordings of one and ten minutes.

python -m benchmarks.video [MINUTES:RATE]...
"""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import psutil
from PIL import Image

from benchmarks.running import run_file
from benchmarks.runs import draw_shop
from tests.media.videos import colours_of, slide
from tests.standin.server import StandIn

SIZE = (1920, 1080)


def browsing() -> Iterator[Image.Image]:
    """Five seconds of a page that scrolls for one of them, with a pointer, and noise where a webcam would be."""
    chance, page = random.Random(0), draw_shop().resize((1920, 1500))
    for number in range(150):
        top = 12 * min(number, 30)
        screen = page.crop((0, top, SIZE[0], top + SIZE[1]))
        screen.paste("black", (300 + 6 * number, 500, 312 + 6 * number, 518))
        screen.paste(Image.frombytes("L", (80, 45), chance.randbytes(80 * 45)).resize((320, 180)), (1580, 880))
        yield screen


def encode(pictures: Iterable[Image.Image], path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast", "crf": "18"})
        stream.width, stream.height = SIZE
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())


def join(clips: list[Path], rate: int, path: Path) -> None:
    """Copies the clips' packets one after another, which costs no encoding."""
    with av.open(path, "w") as joined, av.open(clips[0]) as first:
        stream, start = joined.add_stream_from_template(first.streams.video[0]), 0
        for clip in clips:
            with av.open(clip) as source:
                packets = [packet for packet in source.demux(video=0) if packet.size]
                for packet in packets:
                    packet.pts, packet.dts = (
                        start + round(one * packet.time_base * 30) for one in (packet.pts, packet.dts)
                    )
                    packet.time_base, packet.duration, packet.stream = Fraction(1, rate), 1, stream
                    joined.mux(packet)
            start += len(packets)


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(folder: Path) -> str:
    """Memory is that of the command and its decoder together, sampled 20 times a second."""
    with StandIn() as bedrock, ThreadPoolExecutor(1) as pool:
        started, used, peak = time.monotonic(), processor_seconds(), 0
        running = pool.submit(run_file, bedrock, folder, "--rubric", "faithfulness")
        while not wait([running], 0.05).done:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in psutil.Process().children(recursive=True)))
        [result], _ = running.result()
    assert result["status"] == "scored", result["reason"]
    seen = "yes" if "red" in colours_of(bedrock.calls[0].images) else "no"
    seen += "".join(f"; {note}" for note in result["preparation"] if "key frames" in note)
    return f"{time.monotonic() - started:.0f} | {processor_seconds() - used:.0f} | {peak / 2**20:.0f} | {seen}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        page, flash, video = folder / "page.mp4", folder / "flash.mp4", folder / "video.mp4"
        encode(browsing(), page)
        encode([slide("red", SIZE)] * 30, flash)
        (folder / "cases.jsonl").write_text(
            json.dumps({"image": video.name, "instruction": "What?", "response": "A shop"})
        )
        print("| Minutes | Frames a second | File, MB | Seconds | CPU seconds | Peak memory, MB | Red second seen |")
        for minutes, rate in (map(int, one.split(":")) for one in sys.argv[1:] or ["1:30", "10:30"]):
            clips = [page] * (minutes * 60 * rate // 150)
            clips[len(clips) * 3 // 5 : len(clips) * 3 // 5] = [flash] * (rate // 30)
            join(clips, rate, video)
            print(f"| {minutes} | {rate} | {video.stat().st_size / 10**6:.0f} | {measure(folder)} |", flush=True)
