"""Opens the store that a command's arguments name."""

from pathlib import Path

from lenscheck.cli.options import DEFAULT_STACK
from lenscheck.cloud.deployment import Deployment
from lenscheck.errors import SetupError
from lenscheck.stores.file import FileStore
from lenscheck.stores.store import ResultStore


def open_store(
    stack: str,
    local: Path | None,
    file: Path | None = None,
    columns: dict[str, str] | None = None,
    cases: Path | None = None,
) -> ResultStore:
    if file is None:
        if cases:
            raise SetupError("--cases goes with a result file, as a deployment keeps its own cases; name the file")
        return Deployment.find(stack, local).store
    if local or stack != DEFAULT_STACK:
        raise SetupError("both a file and a deployment are given; leave out the file, or --stack and --local")
    return FileStore(file, columns, cases)
