"""How long `lenscheck review` takes to show the first of 100,000 results in Chromium, and to save and move on."""

import hashlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from lenscheck.cases import CaseFile
from lenscheck.results import Result
from lenscheck.rubrics import DEFAULT_NAMES

RESULTS = 100_000
IMAGE = Path(__file__).parents[1] / "examples/images/receipt-cafe.jpg"
ANSWERS = 5


def write_results(folder, rubrics):
    """The verdicts are placeholders: only their number matters."""
    shutil.copy(IMAGE, folder)
    row = {"image": IMAGE.name, "instruction": "What is the total?"}
    rows = (row | {"id": f"c{number}", "response": f"{number} GBP"} for number in range(RESULTS // len(rubrics)))
    (folder / "cases.jsonl").write_text("".join(json.dumps(one) + "\n" for one in rows))
    image_hash = hashlib.sha256(IMAGE.read_bytes()).hexdigest()
    verdict = {"status": "scored", "rating": 1, "score": 1, "passed": True, "reason": "A reason. " * 20, "model": "any"}
    with (folder / "results.jsonl").open("w") as file:
        for case in CaseFile(folder / "cases.jsonl"):
            names = {"case_id": case.id, "source": case.source, "case_hash": case.hash_with([image_hash])}
            file.writelines(Result(rubric=rubric, **names, **verdict).model_dump_json() + "\n" for rubric in rubrics)


def seconds_until(page, key, selector):
    started = time.perf_counter()
    page.keyboard.press(key)
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
    return time.perf_counter() - started


def measure(page, folder):
    command = [Path(sys.executable).with_name("lenscheck"), "review", folder / "results.jsonl", "--no-browser"]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            page.goto(address)
            page.wait_for_selector("#case img", timeout=120_000)
            opened = time.perf_counter() - started
            processor = sum(psutil.Process(server.pid).cpu_times()[:2])
            saves, moves = [], []
            for _ in range(ANSWERS):
                time.sleep(1)  # a quick person's look at the case
                saves.append(seconds_until(page, "1", "#next:enabled"))
                moves.append(seconds_until(page, "Enter", "#next:disabled"))
        finally:
            server.terminate()
    save, move = (1000 * statistics.median(times) for times in (saves, moves))
    return f"first case {opened:.1f} s (processor {processor:.1f} s), save {save:.0f} ms, next case {move:.0f} ms"


def main():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        with tempfile.TemporaryDirectory() as folder:
            write_results(Path(folder), DEFAULT_NAMES)
            print(f"{RESULTS:,} results:", measure(browser.new_page(bypass_csp=True), Path(folder)))


if __name__ == "__main__":
    main()
