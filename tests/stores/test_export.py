import json

from lenscheck import evaluate
from lenscheck.cases import case_from
from lenscheck.settings import load_settings
from tests.judges.runs import run
from tests.pipeline import png


def test_export_is_judged_again_as_the_same_cases(pipeline, tmp_path):
    pipeline.send(
        pipeline.case(id="wrong", response="INVENTED", metadata={"tenant": "a"}),
        pipeline.case(id="right", rubrics=["faithfulness"]),
        case_from(run(3, answer="INVENTED", id="run"), ".").to_row(),
    )
    pipeline.drain()
    ran = pipeline.cli("results", "--failed", "--export", tmp_path / "out")
    rows = [json.loads(line) for line in (tmp_path / "out/cases.jsonl").read_text().splitlines()]
    assert (ran.code, sorted(row["id"] for row in rows)) == (0, ["run", "wrong"])
    assert "s3://" not in json.dumps(rows)

    def identities(results):
        return {(one.case_id, one.rubric, one.case_hash, str(one.metadata)) for one in results}

    assert identities(evaluate(tmp_path / "out/cases.jsonl")) == identities(pipeline.results(failed=True))
    assert "exists already" in pipeline.cli("results", "--export", tmp_path / "out").err


def test_export_leaves_out_changed_images_and_addresses_that_the_judge_refused(pipeline, tmp_path):
    changing = pipeline.put("images/changing.png", png((1, 2, 3)))
    images = {"kept": pipeline.image, "changed": changing, "refused": "s3://other/secret.png"}
    pipeline.send(*(pipeline.case(id=name, image=image, rubrics=["faithfulness"]) for name, image in images.items()))
    pipeline.drain()
    pipeline.put("images/changing.png", png((3, 2, 1)))
    ran = pipeline.cli("results", "--export", tmp_path)
    assert json.loads((tmp_path / "cases.jsonl").read_text())["id"] == "kept"
    assert "changed: its image has changed" in ran.err
    assert "refused: the judge did not read its image" in ran.err


def test_export_notices_a_changed_image_when_the_newest_result_is_field_match(pipeline, tmp_path):
    image = pipeline.put("images/changing.png", png((1, 2, 3)))
    for rubric in ("faithfulness", "field_match"):
        pipeline.configure(load_settings(rubrics=[rubric]))
        pipeline.send(pipeline.case(id="a", image=image, response={"n": 1}, reference={"n": 1}))
        pipeline.drain()
    pipeline.put("images/changing.png", png((3, 2, 1)))
    assert "a: its image has changed" in pipeline.cli("results", "--export", tmp_path).err
