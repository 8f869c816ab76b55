"""A real Chromium. Close it with its module: while Playwright runs, `asyncio.run` fails in other tests."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("REQUIRE_CHROMIUM") else pytest.skip)("Chromium is not on PATH; install it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
