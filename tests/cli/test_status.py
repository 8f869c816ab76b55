import re

from lenscheck import calibrate
from lenscheck.cli.terminal import out
from lenscheck.results.labels import Label
from tests.judges.asking import FOUR
from tests.pipeline import png


def test_names_and_counts_are_whole_on_a_narrow_terminal(pipeline, monkeypatch):
    image = pipeline.put("images/a.png", png())
    for agent, source in (("invoice-reader", image), ("chart-reader", "s3://not-allowed/a.png")):
        pipeline.send(pipeline.case(agent=agent, image=source, rubrics=FOUR))
    pipeline.drain()
    pipeline.monitor()
    monkeypatch.setattr(out, "width", 80)
    charts, invoices = pipeline.cli("status").out.split("Agent: invoice-reader")
    assert charts.startswith("Agent: chart-reader")
    for rubric in FOUR:
        assert re.search(rf"^{rubric} +- +0 +1 error ", charts, re.MULTILINE)
        assert re.search(rf"^{rubric} +100\.0%.* 1 +0 ", invoices, re.MULTILINE)


def test_suggested_command_names_the_same_deployment(pipeline):
    assert f"`lenscheck submit FILE --local {pipeline.state}`" in pipeline.cli("status").out


def test_share_of_input_read_from_the_prompt_cache_is_shown(pipeline):
    pipeline.send(pipeline.case(rubrics=FOUR))
    pipeline.drain()
    usages = [result.usage for result in pipeline.results()]
    share = sum(usage.cache_read_tokens for usage in usages) / sum(usage.all_input_tokens for usage in usages)
    assert 0 < pipeline.cli("status", "--json").rows[0]["cache_share_today"] == share
    assert f"Input read from the prompt cache: {share:.0%}." in pipeline.cli("status").out


def test_labels_in_the_table_correct_their_own_agent_and_disturb_nothing(pipeline, tmp_path):
    answers = ["84.20", "INVENTED"] * 5
    cases = [
        pipeline.case(
            id=f"c{n}", response=answer, rubrics=["faithfulness"], image=pipeline.put(f"images/{n}.png", png())
        )
        for n, answer in enumerate(answers)
    ]
    pipeline.send(*cases, cases[0] | {"agent": "other"})
    pipeline.drain()
    for result in pipeline.results(agent="default"):
        pipeline.store.label(Label(**result.model_dump(include=set(Label.model_fields)), reviewer="first"))
    pipeline.send(cases[1])  # delivered again, with a label in its partition
    pipeline.drain()
    pipeline.monitor()
    labelled, other = pipeline.cli("status", "--json").rows[0]["series"]
    assert (labelled["passed"], labelled["failed"], labelled["corrected"]["pass_rate"]) == (5, 5, 0.5)
    assert "corrected" not in other
    assert "corrected" in pipeline.cli("status").out
    assert calibrate(local=pipeline.state).rubrics["faithfulness"].n == 10
    (saved := tmp_path / "saved.json").write_text('{"model": "m", "mode": "independent", "counts": {}}')
    assert "the calibration has no verdicts" in pipeline.cli("status", "--calibration", saved).out
