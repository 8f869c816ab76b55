import pytest

from lenscheck.errors import CaseError
from lenscheck.media import ImageFile, ImageLimits, prepare
from lenscheck.media.audio import HEARING_MODELS
from lenscheck.providers.catalog import look_up
from tests.media.sounds import encoded, wav

FORMATS = ["wav", "mp3", "flac", "ogg"]


def heard(*files, **limits):
    return prepare([ImageFile("call.png", data) for data in files], ImageLimits(audio=True, **limits)).pictures


@pytest.mark.parametrize("format_name", FORMATS)
def test_recording_is_known_by_its_bytes_and_goes_untouched(format_name):
    data = encoded(format_name)
    (recording,) = heard(data)
    assert (recording.kind, recording.format, recording.data) == ("audio", format_name, data)
    assert recording.seconds == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("format_name", FORMATS)
def test_truncated_recording_is_refused(format_name):
    data = encoded(format_name)
    for length in (60, len(data) // 3, len(data) * 4 // 5):
        with pytest.raises(CaseError, match=r'"call\.png" is .*damaged'):
            heard(data[:length])


def test_mp3_with_no_tag_or_with_a_large_one_is_known():
    data = encoded("mp3")
    bare = data[data.index(b"\xff\xf3") :]
    tagged = b"ID3\x03\0\0\0\x04\0\0" + bytes(4 << 14) + bare
    assert [(one.format, round(one.seconds)) for one in heard(bare, tagged)] == [("mp3", 2)] * 2


@pytest.mark.parametrize("stated", [bytes(4), b"\xff" * 4])
def test_streamed_wav_is_as_long_as_its_bytes(stated):
    data = wav(3)
    assert heard(data[:40] + stated + data[44:])[0].seconds == 3


def test_streamed_flac_has_no_known_length():
    data = encoded("flac")
    assert heard(data[:22] + bytes(4) + data[26:])[0].seconds is None


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ([wav(0)], "is an empty"),
        ([wav(1801, rate=10)], "over the limit of 30 minutes"),
        ([wav(1000, rate=10)] * 2, "over 30 minutes together"),
        ([wav(70)], "over the limit of 1 MB"),
        ([wav(40)] * 2, "limit of 1 MB together"),
        ([b"FORM\0\0\0\0AIFF"], "save its sound as WAV, MP3, FLAC or OGG"),
    ],
    ids=["empty", "long", "long together", "large", "large together", "AIFF"],
)
def test_recording_past_a_limit_is_refused(files, problem):
    with pytest.raises(CaseError, match=problem):
        heard(*files, max_request_bytes=10**6)


def test_models_that_the_error_names_do_hear():
    assert all(look_up(model, {}).audio for model in HEARING_MODELS)
