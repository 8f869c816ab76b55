"""The five evaluators. They take the same arguments as Strands Evals' own, in the same order."""

import asyncio
from typing import Any, ClassVar

from strands.models import Model
from strands_evals import evaluators as originals
from strands_evals.evaluators import Evaluator
from strands_evals.types.evaluation import NOT_APPLICABLE, EvaluationData, EvaluationOutput, InputT, OutputT

from lenscheck.errors import LenscheckError, SetupError
from lenscheck.rubrics import Rubric, built_in
from lenscheck.rubrics.registry import define
from lenscheck.strands.cases import case_of
from lenscheck.strands.shared_runner import shared_runner


class MultimodalOutputEvaluator(Evaluator[InputT, OutputT]):
    """Rates a response from 0.0 to 1.0 by the text of `rubric`, and passes it at 0.5."""

    _built_in: ClassVar[str | None] = None
    _original: ClassVar[type[Any]] = originals.MultimodalOutputEvaluator

    def __init__(
        self,
        rubric: str | None,
        model: Model | str | None = None,
        include_inputs: bool = True,
        system_prompt: str | None = None,
        reference_suffix: str | None = None,
        uses_environment_state: bool = False,
        name: str | None = None,
        tools: list[Any] | None = None,
    ) -> None:
        super().__init__(name=name)
        # A file saved with the original classes contains their default texts, which the user did not choose.
        usual = self._original(rubric=None)
        for argument, given, remedy in (
            ("system_prompt", system_prompt not in (None, usual.system_prompt), "put that text in the rubric"),
            ("uses_environment_state", uses_environment_state, "put the state in the input's context"),
            ("tools", tools, "put what they would find in the input's context"),
        ):
            if given:
                raise SetupError(f"{self.get_name()}: lenscheck's judge cannot use {argument}; {remedy}")
        self.rubric = None if rubric == usual.rubric else rubric
        self.model = model
        self.include_inputs = include_inputs
        self.reference_suffix = None if reference_suffix == usual.reference_suffix else reference_suffix
        self._rubric_for(has_reference=True)  # refuses a bad rubric before the agent has run
        self._runner = shared_runner(model)
        self._runner.register(self)

    def evaluate(self, evaluation_case: EvaluationData[InputT, OutputT]) -> list[EvaluationOutput]:
        """Raises LenscheckError if the case cannot be judged."""
        with self._runner.turn(self) as more_to_come:
            return [self._judge(evaluation_case, more_to_come)]

    async def evaluate_async(self, evaluation_case: EvaluationData[InputT, OutputT]) -> list[EvaluationOutput]:
        # The turn is taken on the event loop, since threads would blur the order of turns.
        with self._runner.turn(self) as more_to_come:
            return [await asyncio.to_thread(self._judge, evaluation_case, more_to_come)]

    def _judge(self, data: EvaluationData[InputT, OutputT], more_to_come: bool) -> EvaluationOutput:
        rubric = self._rubric_for(has_reference=data.expected_output is not None)
        result = self._runner.judge(
            case_of(data, rubric, include_inputs=self.include_inputs), more_to_come=more_to_come
        )
        if result.status == "error":
            raise LenscheckError(result.reason)
        stored = result.model_dump(mode="json")
        if result.score is None:
            reason = f"Skipped: {result.reason}"
            return EvaluationOutput(score=0, test_pass=False, reason=reason, label=NOT_APPLICABLE, metadata=stored)
        return EvaluationOutput(
            score=result.score, test_pass=bool(result.passed), reason=result.reason, metadata=stored
        )

    def _rubric_for(self, *, has_reference: bool) -> Rubric:
        standard = built_in(self._built_in) if self._built_in else None
        if standard and self.rubric is None:
            rubric = standard
        else:
            use_reference = standard is None or standard.use_reference
            rubric = define({"name": "custom", "criteria": self.rubric, "use_reference": use_reference})
        if not (has_reference and self.reference_suffix):
            return rubric
        criteria = f"{rubric.criteria}\n{self.reference_suffix}"
        return define({**dict(rubric), "name": "custom", "criteria": criteria, "use_reference": True})


class BuiltInEvaluator(MultimodalOutputEvaluator[Any, Any]):
    def __init__(
        self,
        model: Model | str | None = None,
        rubric: str | None = None,
        include_inputs: bool = True,
        system_prompt: str | None = None,
        reference_suffix: str | None = None,
        uses_environment_state: bool = False,
        name: str | None = None,
        tools: list[Any] | None = None,
    ) -> None:
        super().__init__(
            rubric, model, include_inputs, system_prompt, reference_suffix, uses_environment_state, name, tools
        )


class MultimodalOverallQualityEvaluator(BuiltInEvaluator):
    """How good is the response? Ratings of 1 to 5 score 0, 0.25 … 1, and pass from 0.75."""

    _built_in = "overall_quality"
    _original = originals.MultimodalOverallQualityEvaluator


class MultimodalCorrectnessEvaluator(BuiltInEvaluator):
    """Is the response right and complete? Scores 0 or 1."""

    _built_in = "correctness"
    _original = originals.MultimodalCorrectnessEvaluator


class MultimodalFaithfulnessEvaluator(BuiltInEvaluator):
    """Does the image support all of the response? Scores 0 or 1."""

    _built_in = "faithfulness"
    _original = originals.MultimodalFaithfulnessEvaluator


class MultimodalInstructionFollowingEvaluator(BuiltInEvaluator):
    """Does the response obey the instruction? Scores 0 or 1, without seeing the expected output."""

    _built_in = "instruction_following"
    _original = originals.MultimodalInstructionFollowingEvaluator
