"""Options that several commands take."""

from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from lenscheck.errors import SetupError

DEFAULT_STACK = "Lenscheck"


def _as_stored(rubric: str | None) -> str | None:
    """Normalizes the spelling of a built-in rubric's name, as is done for a case."""
    if rubric is None:
        return None
    from lenscheck.rubrics import BUILT_IN_NAMES, usual_spelling

    return usual_spelling(rubric) if usual_spelling(rubric) in BUILT_IN_NAMES else rubric


Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings to read instead of ./lenscheck.toml.")]
Stack = Annotated[str, typer.Option(metavar="NAME", help="The CloudFormation stack.")]
Local = Annotated[Path | None, typer.Option(metavar="DIR", help="Use the local stack whose state is in DIR.")]
Model = Annotated[str | None, typer.Option(metavar="ID", help="Bedrock model id or profile ARN, or ocr.")]
File = Annotated[
    str,  # as a Path, "s3://" would lose a slash
    typer.Argument(
        metavar="FILE", help="Cases, as .json, .jsonl, .csv, .xlsx or .parquet: a path or s3://…", show_default=False
    ),
]
Column = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD=COLUMN", help="Read a field from this column, as in response=answer. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, one result per line.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent.")]
Since = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Only since a span ago (30m, 24h, 7d) or a time (2026-12-01T09:00Z).")
]
Mode = Annotated[
    str | None,
    typer.Option("--mode", metavar="MODE", help="independent (a call for each rubric) or combined (one for all)."),
]
Workers = Annotated[int, typer.Option(min=1, max=256, metavar="N", help="Cases judged at once, at most.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Do not read or write the cache of verdicts.")]
Rubrics = Annotated[
    list[str] | None,
    typer.Option("--rubric", metavar="NAME", help="Judge only by this rubric: a name or a .toml file. Repeatable."),
]
Rubric = Annotated[str | None, typer.Option(metavar="NAME", callback=_as_stored, help="Only this rubric.")]
Estimate = Annotated[bool, typer.Option("--estimate", help="Print the estimated cost without calling a model.")]
Calibration = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also correct pass rates, using a file from `calibrate --save`.")
]


def columns(pairs: list[str] | None) -> dict[str, str]:
    """Parses the values of --column."""
    chosen: dict[str, str] = {}
    for pair in pairs or []:
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column:
            raise SetupError(f'--column "{pair}" is not FIELD=COLUMN; write it as in response=answer')
        if chosen.setdefault(field, column) != column:
            raise SetupError(f'--column is given twice for "{field}"; remove one')
    return chosen


def naming(stack: str, local: Path | None) -> str:
    """The options that a suggested command needs to reach the same deployment."""
    if local:
        return f" --local {quote(str(local))}"
    return "" if stack == DEFAULT_STACK else f" --stack {quote(stack)}"
