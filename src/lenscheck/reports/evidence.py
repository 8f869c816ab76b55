"""Finds again the case and the images that a result is about, and makes sure that they are the ones judged."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Self

from lenscheck.aws import new_client
from lenscheck.cases import BadRow, Case, CaseFile
from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.judged_cases import JudgedCases
from lenscheck.errors import CaseError, LenscheckError
from lenscheck.media import ImageFetcher, Picture
from lenscheck.reports.gallery import MAX_PICTURE_BYTES, Gallery
from lenscheck.results import Result

CHANGED = "The case or its image has changed since it was judged, so neither is shown."
IMAGE_CHANGED = "The image has changed since it was judged, so it is not shown."
UNCHECKED = " Without it, the text below cannot be checked against what was judged."


@dataclass(frozen=True)
class Exhibit:
    """What can be shown beside a result. `note` says what cannot, and why."""

    case: Case | None = None
    pictures: tuple[Picture, ...] = ()
    note: str = ""


class Evidence:
    """Call it with a result to get its exhibit. Pictures go to those that ask first, so use one for each report."""

    def __init__(
        self,
        find: Callable[[Result], Sequence[Case]],
        fetcher_for: Callable[[Case], ImageFetcher],
        *,
        text_is_proven: bool,
        max_picture_bytes: int = MAX_PICTURE_BYTES,
    ) -> None:
        """`find` gives the cases that a result may be about, the likeliest first, or raises CaseError."""
        self._find = find
        self._fetcher_for = fetcher_for
        self._text_is_proven = text_is_proven
        self._gallery = Gallery(max_picture_bytes)

    @classmethod
    def from_cases(cls, cases: Iterable[Case], *, max_picture_bytes: int = MAX_PICTURE_BYTES) -> Self:
        """The cases as they were judged, responses included."""
        index = _CaseIndex(cases, "the cases given")
        return cls(index.find, _own_fetcher(), text_is_proven=False, max_picture_bytes=max_picture_bytes)

    @classmethod
    def from_files(cls) -> Self:
        """The case files that the results of `run` name."""
        return cls(_CaseFiles().find, _own_fetcher(), text_is_proven=False)

    @classmethod
    def from_deployment(cls, deployment: Deployment) -> Self:
        judged = JudgedCases(deployment)
        return cls(lambda result: [judged.case_of(result)], judged.fetcher_for, text_is_proven=True)

    def __call__(self, result: Result) -> Exhibit:
        try:
            cases = self._find(result)
        except CaseError as error:
            return Exhibit(note=f"The case cannot be shown: {error}.")
        if result.case_hash is None:
            # The judge did not fetch these images, and may have refused to. Nor then does the reader's machine.
            return Exhibit(cases[0], note="The judge did not read the image." if cases[0].images else "")
        exhibits = (self._checked(case, result.case_hash) for case in cases)
        unchanged = next(filter(None, exhibits), None)
        return unchanged or (Exhibit(cases[0], note=IMAGE_CHANGED) if self._text_is_proven else Exhibit(note=CHANGED))

    def _checked(self, case: Case, case_hash: str) -> Exhibit | None:
        sources = case.images
        if self._text_is_proven and self._gallery.full and not all(map(self._gallery.has, sources)):
            return Exhibit(case, note=Gallery.NO_ROOM)
        try:
            fetcher = self._fetcher_for(case)
            images = [self._gallery.draw(source, fetcher) for source in sources]
        except LenscheckError as error:
            return Exhibit(case, note=f"The image cannot be shown: {error}.{'' if self._text_is_proven else UNCHECKED}")
        if case.hash_with([image.sha256 for image in images]) != case_hash:
            return None
        pictures = tuple(picture for image in images for picture in image.pictures)
        return Exhibit(case, pictures, next((image.note for image in images if image.note), ""))


class _CaseIndex:
    def __init__(self, cases: Iterable[Case | BadRow], name: str) -> None:
        self._name = name
        self._by_id: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            if isinstance(case, Case):
                self._by_id[case.id].append(case)

    def find(self, result: Result) -> list[Case]:
        """By id, so that a case is still found after lines were added above it."""
        cases = [case for case in self._by_id.get(result.case_id, ()) if case.agent == result.agent]
        if not cases:
            raise CaseError(f"there is no readable case with its id and agent in {self._name}")
        return sorted(cases, key=lambda case: (case.source != result.source, case.version != result.version))


class _CaseFiles:
    def __init__(self) -> None:
        self._files: dict[str, _CaseIndex | str] = {}
        self._lock = Lock()

    def find(self, result: Result) -> list[Case]:
        if not result.source:
            raise CaseError("the result does not say where it came from")
        if result.source.startswith("s3://"):
            raise CaseError("it is stored in a deployment; run `lenscheck report` without a file")
        name = result.source.rpartition("#")[0] or result.source
        with self._lock:
            if name not in self._files:
                self._files[name] = self._read(Path(name))
        if isinstance(index := self._files[name], str):
            raise CaseError(index)
        return index.find(result)

    def _read(self, path: Path) -> _CaseIndex | str:
        try:
            return _CaseIndex(CaseFile(path), path.name) if path.is_file() else f"its file {path} is gone"
        except (CaseError, OSError) as error:
            return str(error)


def _own_fetcher() -> Callable[[Case], ImageFetcher]:
    fetcher = ImageFetcher(cache(lambda: new_client("s3")))
    return lambda case: fetcher
