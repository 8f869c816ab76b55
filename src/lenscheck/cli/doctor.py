import typer

from lenscheck.cli import options
from lenscheck.cli.terminal import say, write_line
from lenscheck.reports.terminal import printable


def doctor(
    stack: options.Stack = options.DEFAULT_STACK,
    local: options.Local = None,
    config: options.Config = None,
    model: options.Model = None,
) -> None:
    """Check the settings, the account, the model and the stack.

    Names the remedy for each failure, and changes nothing. Makes one call to the model, which costs a fraction of a
    cent. Exits 1 if a check fails.
    """
    from lenscheck_infra.examination import Examination

    examination = Examination(lambda outcome, name, finding: write_line(printable(f"{outcome:<6}{name}: {finding}")))
    examination.run(config, stack, local, model)
    if examination.failures:
        say(f"Checks that failed: {examination.failures}.")
        raise typer.Exit(1)
