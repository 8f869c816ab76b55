import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from strands_evals import EvaluationReport, Experiment
from strands_evals import evaluators as originals

from lenscheck import LenscheckError, strands
from lenscheck.strands import MultimodalFaithfulnessEvaluator, MultimodalOutputEvaluator
from tests.judges.asking import FOUR, sent, verdict
from tests.standin.server import Reply
from tests.strands.experiments import BUILT_IN, agent, case, run, run_async

OURS = [*BUILT_IN, MultimodalOutputEvaluator]


@pytest.mark.parametrize("name", strands.__all__)
def test_each_is_an_evaluator_with_the_arguments_of_its_namesake(name):
    def arguments(module):
        return [(one.name, one.default) for one in inspect.signature(getattr(module, name)).parameters.values()]

    assert issubclass(getattr(strands, name), originals.Evaluator)
    assert arguments(strands) == arguments(originals)


@pytest.mark.parametrize("running", [run, run_async])
def test_experiment_scores_each_case_by_each_rubric(bedrock, running):
    evaluators = [*(kind() for kind in BUILT_IN), MultimodalOutputEvaluator("Names the currency.")]
    report = running([case(), case("INVENTED")], evaluators)
    assert (report.scores, report.test_passes, report.overall_score) == ([1, 0] * 5, [True, False] * 5, 0.5)
    results = [output.metadata for (output,) in report.detailed_results[1::2]]
    assert [result["rubric"] for result in results] == [*FOUR, "custom"]
    assert all("INVENTED" in result["issues"][0] for result in results)
    report.to_file("report.json")
    assert EvaluationReport.from_file("report.json").detailed_results == report.detailed_results


@pytest.mark.parametrize(
    ("rubric", "rating", "score", "passed"),
    [(None, 4, 0.75, True), (None, 3, 0.5, False), ("Is polite.", 0.5, 0.5, True), ("Is polite.", 0.4, 0.4, False)],
)
def test_score_and_pass_follow_from_the_rating(bedrock, rubric, rating, score, passed):
    bedrock.script = lambda call: Reply.answer(verdict(rating=rating))
    report = run([case()], [strands.MultimodalOverallQualityEvaluator(rubric=rubric)])
    assert (report.scores, report.test_passes) == ([score], [passed])


def test_instruction_following_alone_is_not_shown_the_reference(bedrock):
    run([case(expected_output="eighty-four")], [kind() for kind in BUILT_IN])
    assert ["eighty-four" in sent(call) for call in bedrock.calls] == [True, True, True, False]


def test_reference_suffix_is_sent_only_with_a_reference(bedrock):
    evaluator = MultimodalFaithfulnessEvaluator(reference_suffix="Match it to the cent.")
    report = run([case(expected_output="84.20"), case()], [evaluator])
    assert report.test_passes == [True, True]
    assert ["Match it to the cent." in sent(call) for call in bedrock.calls] == [True, False]


@pytest.mark.parametrize("shown", [True, False])
def test_inputs_can_be_kept_from_the_judge(bedrock, shown):
    run([case()], [MultimodalOutputEvaluator("Is polite.", include_inputs=shown)])
    (call,) = bedrock.calls
    assert ("Prices are in euros." in sent(call), len(call.images)) == (shown, 1)
    assert ("What is the total?" in str(call.request["messages"])) == shown


@pytest.mark.parametrize("given", [{"system_prompt": "Be kind."}, {"tools": [len]}, {"uses_environment_state": True}])
def test_argument_that_cannot_be_honoured_is_refused(given):
    with pytest.raises(LenscheckError, match=f"cannot use {next(iter(given))}"):
        MultimodalFaithfulnessEvaluator(**given)


@pytest.mark.parametrize("rubric", [None, " "])
def test_empty_rubric_is_refused_at_once(rubric):
    with pytest.raises(LenscheckError, match="criteria"):
        MultimodalOutputEvaluator(rubric)


@pytest.mark.parametrize("running", [run, run_async])
def test_error_fails_its_own_row_and_has_no_verdict(bedrock, running):
    bedrock.script = lambda call: Reply.answer(verdict(judgeable=call.response != "blurred"))
    report = running([case("blurred"), case()], [MultimodalFaithfulnessEvaluator()])
    assert (report.test_passes, report.detailed_results[0]) == ([False, True], [])
    assert report.reasons[0].startswith("Evaluator error: the judge could not read the image")


def test_skipped_row_is_not_applicable_and_does_not_pass():
    report = run([case()], [strands.MultimodalCorrectnessEvaluator("ocr")])
    assert (report.test_passes, report.detailed_results[0][0].not_applicable) == ([False], True)
    assert report.reasons[0].startswith("Skipped: ")


@pytest.mark.parametrize("module", [strands, originals])
def test_saved_experiment_loads_and_is_judged_as_before(bedrock, module):
    def evaluators(module):
        custom = module.MultimodalOutputEvaluator("Is polite.", "us.amazon.nova-pro-v1:0", name="manners")
        return [*(getattr(module, kind.__name__)() for kind in BUILT_IN), custom]

    cases = [case(name="a", expected_output="84.20")]
    before = run(cases, evaluators(strands))
    Experiment(cases, evaluators(module)).to_file("saved.json")
    after = Experiment.from_file("saved.json", custom_evaluators=OURS).run_evaluations(agent)
    assert (after.test_passes, after.cases[-1]["evaluator"]) == ([True] * 5, "manners")
    assert after.detailed_results == before.detailed_results
    assert len(bedrock.calls) == 5


def test_examples_in_the_docs_run(bedrock, capsys):
    root = Path(__file__).parents[2]
    shutil.copytree(root / "examples", "examples")
    _, text = (root / "docs/experiments.md").read_text("utf-8").split("## Use it in Strands Evals")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert ([verdict.score for verdict in names["verdicts"]], len(bedrock.calls)) == ([1, 1], 2)
    assert isinstance(names["loaded"].evaluators[0], MultimodalFaithfulnessEvaluator)
    assert "Overall Score: 1.00" in capsys.readouterr().out


def test_without_the_extra_only_this_module_fails_and_names_the_remedy():
    program = "import sys; sys.modules.update(strands=None, strands_evals=None); from lenscheck import evaluate; "
    done = subprocess.run([sys.executable, "-c", program + "import lenscheck.strands"], capture_output=True, text=True)
    assert re.fullmatch(r"ImportError: .* pip install 'lenscheck\[strands\]'", done.stderr.splitlines()[-1])
