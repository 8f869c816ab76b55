"""Runs `lenscheck run --json` on made-up cases against the Bedrock stand-in, for several benchmarks."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from PIL import Image

from tests.conftest import OFFLINE_AWS
from tests.standin.server import StandIn

RUN = """
import atexit, sys
from lenscheck.cli import main
atexit.register(lambda: print(*(line for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr))
main()
"""


def run_cases(bedrock: StandIn, count: int, image_size: tuple[int, int], *options: str) -> tuple[Counter, float]:
    """The number of results of each status, and the process's peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        Image.new("RGB", image_size, "white").save(Path(folder, "page.png"))
        row = {"image": "page.png", "instruction": "Summarise the invoice."}
        rows = (json.dumps({**row, "response": f"Invoice {n} lists paper. " * 18}) for n in range(count))
        Path(folder, "cases.jsonl").write_text("\n".join(rows))
        results, megabytes = run_file(bedrock, Path(folder), *options)
    return Counter(result["status"] for result in results), megabytes


def run_file(bedrock: StandIn, folder: Path, *options: str) -> tuple[list[dict], float]:
    """What the command prints for the folder's cases.jsonl, and the process's peak memory in MB."""
    environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(folder), **OFFLINE_AWS}
    environment["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] = bedrock.url
    command = [sys.executable, "-c", RUN, "run", "cases.jsonl", "--json", *options]
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert ran.returncode in (0, 3), ran.stderr
    return list(map(json.loads, ran.stdout.splitlines())), int(ran.stderr.split()[-2]) / 1024
