"""Generated images, video and sound where they meet each other, a screen and a deployment."""

import base64
import json

import pytest

from lenscheck import Experiment
from lenscheck.cases import CaseFile, case_from
from tests.media.sounds import wav
from tests.media.videos import encoded, slides
from tests.pipeline import pipeline, png  # noqa: F401

HEARS = "mistral.voxtral-small-24b-2507"
SEES = "global.anthropic.claude-sonnet-4-6"
SOUND = wav()
VIDEO = encoded(slides(["red"], each=2))
ASKED = {"role": "user", "content": [{"text": "Answer aloud"}, {"audio": {"source": {"bytes": SOUND}}}]}


def url(data, media_type):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


@pytest.mark.parametrize(
    ("block", "kind"),
    [
        ({"audio": {"format": "wav", "source": {"bytes": SOUND}}}, "chat"),
        ({"video": {"source": {"s3Location": {"uri": "s3://bucket/clip"}}}}, "chat"),
        ({"document": {"format": "pdf", "name": "a", "source": {"bytes": b"%PDF-1.7" * 9}}}, "chat"),
        ({"type": "video_url", "video_url": {"url": "clip"}}, "chat"),
        ({"type": "input_audio", "data": "said.wav"}, "chat"),
        ({"type": "uri", "uri": "s3://bucket/said", "mime_type": "audio/ogg"}, "chat"),
        ({"type": "uri", "uri": "s3://bucket/clip.mp4"}, "chat"),
        ({"text": f"Listen: {url(SOUND, 'audio/wav')}"}, "chat"),
        ({"text": f"Watch: {url(VIDEO, 'video/mp4')}"}, "chat"),
        ({"text": f"Look: {url(png(), 'image/png')}"}, "generated_in_chat"),
        ({"type": "uri", "uri": "s3://bucket/drawn"}, "generated_in_chat"),
    ],
)
def test_only_an_image_in_the_last_message_counts_as_drawn(block, kind):
    case = case_from({"messages": [ASKED, {"role": "assistant", "content": [block]}]}, ".")
    uploaded = case.with_images(lambda _: "s3://bucket/images/1")
    queued = case_from(json.loads(json.dumps(uploaded.to_row())), ".")
    assert (case.kind, queued.kind, queued.text_hash) == (kind, kind, case.text_hash)


def judged(row, **options):
    return Experiment([row], **options).run().results


def test_spoken_answer_is_heard_and_named_as_the_answer(bedrock):
    spoken = {"role": "assistant", "content": [{"audio": {"source": {"bytes": wav(seed=1)}}}]}
    results = judged({"messages": [ASKED, spoken]}, model=HEARS)
    assert [one.status for one in results] == ["scored"] * 4
    assert "final answer includes image 2" in str(bedrock.calls[0].request)


@pytest.mark.parametrize("data", [SOUND, VIDEO], ids=["sound", "video"])
@pytest.mark.parametrize("task", [{"instruction": "Draw"}, {"messages": [{"role": "user", "content": "Draw"}]}])
def test_recording_as_a_drawn_image_is_refused_unpaid(bedrock, task, data):
    results = judged(task | {"response_image": data})
    assert ["is a video or a sound" in one.model_dump_json() for one in results] == [True] * 2
    assert not bedrock.calls


@pytest.mark.parametrize(("data", "screen", "main"), [(SOUND, HEARS, SEES), (png(), SEES, HEARS)], ids=["wav", "png"])
def test_screen_passes_nothing_that_the_main_judge_could_not_fail(bedrock, data, screen, main):
    results = judged({"image": data, "instruction": "What is it?", "response": "Beeps."}, model=main, screen=screen)
    assert [one.status for one in results] == ["error"] * 4
    assert not bedrock.calls


def test_deployment_reads_no_local_file_or_ungranted_bucket(pipeline, tmp_path):  # noqa: F811
    (file := tmp_path / "private.png").write_bytes(png())
    pipeline.s3.create_bucket(Bucket="ungranted")
    pipeline.s3.put_object(Bucket="ungranted", Key="a.png", Body=png())
    for source in (str(file), "s3://ungranted/a.png"):
        asked = {"instruction": "Draw", "rubrics": ["image_quality"]}
        pipeline.send(asked | {"response_image": source}, asked | {"media": source, "response": "No."})
    pipeline.drain()
    assert [one.status for one in pipeline.results()] == ["error"] * 4
    assert not pipeline.bedrock.calls


def test_export_and_labelling_sheet_keep_recordings_and_outputs(pipeline, tmp_path):  # noqa: F811
    drawn, sound = pipeline.put("images/out", png("green")), pipeline.put("images/said", SOUND)
    pipeline.send(
        {"id": "edit", "instruction": "Green", "media": pipeline.image, "response_image": drawn, "response": "Done."},
        pipeline.case(id="sound", image=sound, rubrics=["faithfulness"]),
        pipeline.case(id="question", rubrics=["faithfulness"]),
    )
    pipeline.drain()
    assert pipeline.cli("results", "--export", tmp_path / "export").code == 0
    assert sorted(one.suffix for one in (tmp_path / "export/images").iterdir()) == [".png", ".png", ".wav"]
    assert pipeline.cli("results", "--sample", 5, "--for-labelling", tmp_path / "sheet").code == 0
    (sheet,) = (tmp_path / "sheet").glob("*.csv")
    assert {case.id: case.output_positions for case in CaseFile(str(sheet))} == {"edit": (1,), "question": ()}


def test_rubric_filter_takes_any_spelling_unless_a_rubric_has_that_very_name(pipeline, tmp_path):  # noqa: F811
    own = {"name": "Image Quality", "criteria": "Is it sharp?"}
    pipeline.send(
        pipeline.case(id="a", rubrics=["task_success", "image_quality"]), pipeline.case(id="b", rubrics=[own])
    )
    pipeline.drain()
    for written, stored in [("Task Success", "task_success"), (own["name"],) * 2, ("image-quality", "image_quality")]:
        assert [row["rubric"] for row in pipeline.cli("results", "--json", "--rubric", written).rows] == [stored]
    spelt = ("--rubric", "Task Success")
    assert pipeline.cli("status", "--json", *spelt).rows[0]["series"][0]["rubric"] == "task_success"
    assert pipeline.cli("breakdown", "--by", "agent", "--json", *spelt).rows[0]["rubric"] == "task_success"
    assert ": 1." in pipeline.cli("report", "--output", tmp_path / "report.html", *spelt).err
    assert "task_success" in pipeline.cli("accept", "--agent", "default", *spelt).err
