"""Keeps what `lenscheck run` has paid for, so that a rerun does not pay again."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from threading import Condition
from typing import Any
from zlib import crc32

from platformdirs import user_cache_path

from lenscheck.cases import Case
from lenscheck.errors import SetupError
from lenscheck.judges.identity import FIELD_MATCH
from lenscheck.results import Result
from lenscheck.results.usage import Charge, Usage, total_dollars
from lenscheck.stores.locks import FileLocks

LOCK_FILES = 1024  # cases share them, so that their number stays fixed


def cache_file() -> Path:
    return user_cache_path("lenscheck") / "results.sqlite3"


class ResultCache:
    """Records results in SQLite. Errors are kept only for this run, so a rerun tries them again."""

    def __init__(
        self,
        file: Path | None,
        endpoint: str,
        *,
        screen_endpoint: str | None = None,
        model: str = "",
        read_only: bool = False,
        raise_if_stopped: Callable[[], None] = lambda: None,
    ) -> None:
        """With no file, nothing is kept after the run. Verdicts from one `endpoint` are never served for another.

        A claim waits for any other run that has claimed the case for this `model`, until `raise_if_stopped` raises.
        """
        self.dollars: float | None = 0.0
        self._read_only = read_only
        self._file = file
        self._main_endpoint = endpoint
        self._endpoint = endpoint if screen_endpoint in (None, endpoint) else f"{endpoint} {screen_endpoint}"
        self._model = model
        self._locks = FileLocks(file.with_suffix(".locks")) if file else None
        self._raise_if_stopped = raise_if_stopped
        self._claimed: set[str] = set()
        self._guard = Condition()
        if file:
            with self._explained():
                file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # SQLite fails at once, whatever the timeout, if two processes turn a new file to WAL together.
        with self._locked("opening"), self._explained():
            self._db = sqlite3.connect(file or "", timeout=60, isolation_level=None, check_same_thread=False)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (case_hash TEXT, endpoint TEXT, result TEXT);"
                "CREATE INDEX IF NOT EXISTS by_case ON results (case_hash);"
                "CREATE TABLE IF NOT EXISTS checkpoints (key TEXT PRIMARY KEY, value TEXT);"
                "CREATE TEMP TABLE this_run (case_hash TEXT, endpoint TEXT, result TEXT);"
                "CREATE INDEX temp.this_run_by_case ON this_run (case_hash)"
            )

    def close(self) -> None:
        with self._guard:
            self._db.close()

    @contextmanager
    def claim(self, case: Case, case_hash: str) -> Iterator[Sequence[Result]]:
        with self._guard:
            self._guard.wait_for(lambda: case_hash not in self._claimed)
            self._claimed.add(case_hash)
        try:
            lock = crc32(f"{case_hash} {self._endpoint} {self._model}".encode()) % LOCK_FILES
            with nullcontext() if self._read_only else self._locked(str(lock)):
                yield self._results_of(case, case_hash)
        finally:
            with self._guard:
                self._claimed.remove(case_hash)
                self._guard.notify_all()

    def record(self, case: Case, result: Result) -> None:
        if result.model == FIELD_MATCH.model:  # free, so it is judged afresh each time
            return
        if result.status != "error" or result.usage != Usage():
            table = "this_run" if result.status == "error" or self._read_only else "results"
            text = result.model_dump_json(exclude={"metadata", "source"})
            self._execute(f"INSERT INTO {table} VALUES (?, ?, ?)", result.case_hash, self._endpoint, text)

    def checkpoints(self, case_hash: str) -> "_CachedCheckpoints":
        return _CachedCheckpoints(self._execute, f"{case_hash} {self._endpoint} ", self._read_only)

    def spend(self, charge: Charge) -> None:
        with self._guard:
            self.dollars = total_dollars([self.dollars, charge.dollars])

    def _results_of(self, case: Case, case_hash: str) -> list[Result]:
        results = self._read("this_run", case_hash, self._endpoint) + self._read("results", case_hash, self._endpoint)
        if self._endpoint != self._main_endpoint:  # what the main judge said alone holds wherever the screen is
            results += [one for one in self._read("results", case_hash, self._main_endpoint) if one.route is None]
        return [one.model_copy(update={"source": case.source, "metadata": case.metadata}) for one in results]

    def _read(self, table: str, case_hash: str, endpoint: str) -> list[Result]:
        rows = self._execute(f"SELECT result FROM {table} WHERE case_hash = ? AND endpoint = ?", case_hash, endpoint)
        return [Result.model_validate_json(text) for (text,) in rows]

    @contextmanager
    def _locked(self, name: str) -> Iterator[None]:
        if self._locks is None:
            yield
            return
        with self._explained():
            self._locks.acquire(name, self._raise_if_stopped)
        try:
            yield
        finally:
            self._locks.release(name)

    def _execute(self, statement: str, *values: str | None) -> list[Any]:
        with self._guard, self._explained():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise SetupError(
                f"the cache {self._file} cannot be used ({error}); delete it, or pass --no-cache"
            ) from None


@dataclass(frozen=True)
class _CachedCheckpoints:
    execute: Callable[..., list[Any]]
    prefix: str
    read_only: bool

    def get(self, key: str) -> str | None:
        rows = self.execute("SELECT value FROM checkpoints WHERE key = ?", self.prefix + key)
        return rows[0][0] if rows else None

    def put(self, key: str, value: str) -> None:
        if not self.read_only:
            self.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", self.prefix + key, value)
