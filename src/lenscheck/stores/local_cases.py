"""Finds the cases of results that were judged on this machine."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import Lock

from lenscheck.aws import new_client
from lenscheck.cases import BadRow, Case, CaseFile
from lenscheck.errors import CaseError, LenscheckError
from lenscheck.media import ImageFetcher
from lenscheck.results import Result
from lenscheck.text.hashing import digest


class LocalCases:
    """A `CaseSource` that looks among the given cases, then in the case file that a result's `source` names."""

    verifies_text = False

    def __init__(self, cases: Iterable[Case] = (), columns: Mapping[str, str] | None = None) -> None:
        """`cases` are as they were judged, responses included. `columns` are those that a file was read with."""
        self._columns = columns
        self._given = _CaseIndex(cases, "the cases given")
        self._files: dict[str, _CaseIndex | str] = {}  # a string says why the file cannot be read
        self._image_hashes: dict[str, str] = {}
        self._fetcher = ImageFetcher(cache(lambda: new_client("s3")))
        self._lock = Lock()

    def case_of(self, result: Result) -> Case:
        """Where several cases share the result's id and agent, its `case_hash` decides between them."""
        cases = self._candidates(result)
        if result.case_hash is None or all(_same_content(case, cases[0]) for case in cases[1:]):
            return cases[0]
        if by_text := [case for case in cases if case.hash_without_images == result.case_hash]:
            return by_text[0]
        return next((case for case in cases if self._may_have_hash(case, result.case_hash)), cases[0])

    def fetcher_for(self, case: Case) -> ImageFetcher:
        return self._fetcher

    def _candidates(self, result: Result) -> list[Case]:
        if self._given and "#" not in (result.source or ""):
            return self._given.find(result)
        cases: list[Case] = []
        with suppress(CaseError):
            cases = self._given.find(result)
        try:
            return cases + self._source_file(result).find(result)
        except CaseError:
            if not cases:
                raise
            return cases

    def _source_file(self, result: Result) -> "_CaseIndex":
        if not result.source:
            raise CaseError("the result does not say where it came from")
        if result.source.startswith("s3://") and "#" not in result.source:
            raise CaseError("it is stored in a deployment; run `lenscheck report` without a file")
        name = result.source.rpartition("#")[0] or result.source
        with self._lock:
            if name not in self._files:
                self._files[name] = _index_file(name, self._columns)
        if isinstance(index := self._files[name], str):
            raise CaseError(index)
        return index

    def _may_have_hash(self, case: Case, case_hash: str) -> bool:
        try:
            return case.hash_with([self._image_hash(source) for source in case.sources]) == case_hash
        except LenscheckError:
            return True  # without its image, the case cannot be ruled out

    def _image_hash(self, source: str) -> str:
        key = digest(source)  # a data URL is as large as its image
        if key not in self._image_hashes:
            self._image_hashes[key] = self._fetcher.sha256_of(source)
        return self._image_hashes[key]


class _CaseIndex:
    def __init__(self, cases: Iterable[Case | BadRow], name: str) -> None:
        self._name = name
        self._by_id: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            if isinstance(case, Case):
                self._by_id[case.id].append(case)

    def __bool__(self) -> bool:
        return bool(self._by_id)

    def find(self, result: Result) -> list[Case]:
        """Returns the likeliest case first. Looks up by id, because lines may have been added above a case."""
        cases = [case for case in self._by_id.get(result.case_id, ()) if case.agent == result.agent]
        if not cases:
            raise CaseError(f"there is no readable case with its id and agent in {self._name}")
        return sorted(cases, key=lambda case: (case.source != result.source, case.version != result.version))


def _index_file(file: str, columns: Mapping[str, str] | None) -> _CaseIndex | str:
    try:
        if not file.startswith("s3://") and not Path(file).is_file():
            return f"its file {file} is gone"
        return _CaseIndex(CaseFile(file, columns=columns), Path(file).name)
    except (LenscheckError, OSError) as error:
        return str(error)


def _same_content(one: Case, other: Case) -> bool:
    return one.text_hash == other.text_hash and one.images == other.images
