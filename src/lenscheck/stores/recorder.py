"""The interface through which results are written. DynamoDB and the local cache implement it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from lenscheck.cases import Case
from lenscheck.judges.judge import Checkpoints
from lenscheck.results import Result
from lenscheck.results.usage import Charge


class Recorder(Protocol):
    def claim(self, case: Case, case_hash: str) -> AbstractContextManager[Sequence[Result]]:
        """Locks this content against other workers, and gives the results that it already has."""

    def record(self, case: Case, result: Result) -> None: ...

    def checkpoints(self, case_hash: str) -> Checkpoints: ...

    def spend(self, charge: Charge) -> None: ...
