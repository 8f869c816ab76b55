from pathlib import Path
from typing import Annotated

import typer

from lenscheck.cli import options
from lenscheck.cli.terminal import say
from lenscheck.errors import CaseError, SetupError

DEFAULT_OUTPUT = Path("lenscheck-report.html")
DEPLOYMENT_SINCE = "7d"


def report(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="The saved output of `run --json`. Without it, a deployment is read."),
    ] = None,
    output: Annotated[Path, typer.Option(metavar="PATH", help="Where to write the report.")] = DEFAULT_OUTPUT,
    agent: options.Agent = None,
    rubric: options.Rubric = None,
    since: options.Since = None,
    calibration: options.Calibration = None,
    stack: options.Stack = options.DEFAULT_STACK,
    local: options.Local = None,
) -> None:
    """Write an HTML report, with each failure beside its image.

    Without --since it covers the whole of a file, or a deployment's last 7 days.
    """
    from lenscheck.calibration.correction import correct_results
    from lenscheck.calibration.saved import SavedCalibration
    from lenscheck.cli.times import parse_since
    from lenscheck.cloud.deployment import Deployment
    from lenscheck.experiments.report import saved_evidence
    from lenscheck.reports.deployed import deployed_results
    from lenscheck.reports.evidence import Evidence
    from lenscheck.reports.page import render_report, write_report
    from lenscheck.results.files import read_results
    from lenscheck.stores.dynamodb.queries import Selection

    if output.is_dir() or not output.parent.is_dir():
        raise SetupError(f'--output "{output}" is not a file in a folder that exists; name one such as report.html')
    if calibration and output.resolve() == calibration.resolve():
        raise SetupError(f"--output would overwrite the calibration in {calibration}; name another file")
    calibrated = SavedCalibration.read(calibration) if calibration else None
    since = since or (None if file else DEPLOYMENT_SINCE)
    start = parse_since(since)
    if file:
        if local or stack != options.DEFAULT_STACK:
            raise SetupError("both a file and a deployment are given; leave out the file, or --stack and --local")
        if output.resolve() == file.resolve():
            raise SetupError(f"--output would overwrite the results in {file}; name another file")
        saved = list(read_results(file))
        if not saved:
            raise CaseError(f"{file} holds no results; save the output of `lenscheck run FILE --json` in it")
        results = [
            result
            for result in saved
            if agent in (None, result.agent) and rubric in (None, result.rubric)
            if start is None or result.judged_at >= start
        ]
        name, evidence = file.name, saved_evidence(file)
    else:
        deployment = Deployment.find(stack, local)
        results = deployed_results(deployment, Selection(agent=agent, rubric=rubric, since=start))
        name, evidence = deployment.name, Evidence.from_deployment(deployment)

    scope = ", ".join(filter(None, (name, agent, rubric, since and f"since {since}")))
    say(f"Results in {scope}: {len(results):,}." + ("" if results else " Check --agent, --rubric and --since."))
    corrected = correct_results(calibrated, results) if calibrated else {}
    for series, one in corrected.items():
        say(f"{', '.join(series)}: {one}")
    texts = {series: str(one) for series, one in corrected.items()}
    print(write_report(output, render_report(results, evidence, title=f"lenscheck report: {scope}", corrected=texts)))
