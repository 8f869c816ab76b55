"""Strands Evals as a contestant: its four multimodal evaluators in one experiment, as its README sets them up."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.peer.meter import compete


def main() -> None:
    before_import = time.perf_counter()
    from strands.models import BedrockModel, CacheConfig
    from strands_evals import Case, Experiment, evaluators
    from strands_evals.types import ImageData, MultimodalInput

    def case_of(number, row):
        media = [ImageData(source=source) for source in row["image"]]
        return Case[MultimodalInput, str](
            name=str(number),
            input=MultimodalInput(media=media, instruction=row["instruction"], context=row["context"]),
            expected_output=row["reference"],
        )

    def judge(cases, model, workers, settings):
        started, ended = {}, {}

        def respond(case):
            started[case.name] = time.perf_counter()
            return cases[int(case.name)]["response"]

        class LastEvaluator(evaluators.MultimodalInstructionFollowingEvaluator):
            """An experiment runs a case's evaluators in order, so this one stops the case's clock."""

            async def evaluate_async(self, evaluation_case):
                outputs = await super().evaluate_async(evaluation_case)
                ended[evaluation_case.name] = time.perf_counter()
                return outputs

        if settings.get("caching"):
            # Each evaluator's message differs, so caching messages too would only add writes that nothing reads.
            model = BedrockModel(model_id=model, cache_config=CacheConfig(strategy="auto", messages_ttl=False))
        kinds = [
            evaluators.MultimodalOverallQualityEvaluator,
            evaluators.MultimodalCorrectnessEvaluator,
            evaluators.MultimodalFaithfulnessEvaluator,
            LastEvaluator,
        ]
        experiment = Experiment[MultimodalInput, str](
            cases=[case_of(number, row) for number, row in enumerate(cases)],
            evaluators=[kind(model=model) for kind in kinds],
        )

        async def run():
            # Its calls block asyncio's threads, of which a small machine has fewer than there are workers.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4 * workers))
            return await experiment.run_evaluations_async(respond, max_workers=workers)

        report = asyncio.run(run())
        # It scores a failure to judge as 0, with no detailed result.
        errors = [
            reason for reason, details in zip(report.reasons, report.detailed_results, strict=True) if not details
        ]
        return [ended[name] - started[name] for name in ended], len(report.scores) - len(errors), errors

    compete(judge, time.perf_counter() - before_import)


if __name__ == "__main__":
    main()
