import os
import sys
import time
from functools import partial

import pytest

from lenscheck.errors import CaseError, TransientError
from lenscheck.media.decoder import DECODER, Decoder
from tests.media.pages import check_page, page, saved, shown

SCAN = 'image "scan"'


@pytest.fixture
def decoder():
    yield (decoder := Decoder(max_seconds=30))
    decoder.stop()


def run(decoder, *job):
    return decoder.run(SCAN, lambda: partial(*job))


def test_crash_fails_only_its_own_case(decoder):
    with pytest.raises(CaseError, match='image "scan" crashed the decoder'):
        run(decoder, os._exit, 139)
    assert run(decoder, abs, -1) == 1


def test_hang_is_ended():
    with pytest.raises(CaseError, match=r"took over 0\.05 s to decode"):
        run(Decoder(max_seconds=0.05), time.sleep, 600)


def test_case_that_meets_the_deadline_is_tried_again(decoder):
    decoder.deadline = time.time() + 0.05
    with pytest.raises(TransientError, match="deadline"):
        run(decoder, time.sleep, 600)


@pytest.mark.parametrize(("ours", "error"), [(200, CaseError), (400, TransientError)])
def test_decoder_is_ended_before_memory_runs_out_and_blamed_only_for_its_own(decoder, monkeypatch, ours, error):
    def resident(pid):
        return (ours if pid == os.getpid() else 1800) * 2**20

    monkeypatch.setattr("lenscheck.media.decoder._resident_bytes", resident)
    decoder.memory_bytes = 2048 * 2**20
    with pytest.raises(error, match="memory"):
        run(decoder, time.sleep, 600)


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory_in_use_is_measured(decoder):
    decoder.memory_bytes = 101 * 2**20
    with pytest.raises((CaseError, TransientError), match="memory"):
        run(decoder, time.sleep, 600)


def test_child_is_kept_between_jobs_and_what_it_prints_is_not_an_answer():
    child = run(DECODER, os.getpid)
    assert run(DECODER, os.write, 1, b"warning") == 7
    assert run(DECODER, os.getpid) == child != os.getpid()


def test_only_ordinary_files_are_decoded_in_this_process(monkeypatch):
    monkeypatch.setattr(DECODER, "deadline", 0)
    for format in ("PNG", "JPEG"):
        check_page(shown(saved(page(), format)))
    for data in [saved(page(), "WEBP"), saved(page(), "PDF"), saved(page((3000, 2100)).convert("1"))]:
        with pytest.raises(TransientError):
            shown(data)
