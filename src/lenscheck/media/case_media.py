"""One case's files, from fetching until a judge has its pictures."""

from functools import partial

from lenscheck.cases import Case
from lenscheck.errors import CaseError
from lenscheck.limits import MAX_IMAGE_BYTES_IN_CASE
from lenscheck.media.fetching import ImageFetcher
from lenscheck.media.limits import ImageLimits
from lenscheck.media.pictures import Prepared
from lenscheck.media.preparing import prepare
from lenscheck.media.spool import Spool, SpooledFile


class CaseMedia:
    def __init__(self, case: Case, fetcher: ImageFetcher) -> None:
        """Fetches the files, but decodes none: a case that was judged before needs only its hash."""
        case.check_media_can_be_shown()
        self._spool = Spool()
        self._files: list[SpooledFile] = []
        try:
            self._fetch(case, fetcher)
        except BaseException:
            self.close()
            raise
        self.case_hash = case.hash_with([file.sha256 for file in self._files])
        self._prepared: Prepared | None = None

    def _fetch(self, case: Case, fetcher: ImageFetcher) -> None:
        for source in case.sources:
            self._files.append(self._spool.add(partial(fetcher.copy, source)))
            if self._spool.size > MAX_IMAGE_BYTES_IN_CASE:
                raise CaseError(f"its images are over {MAX_IMAGE_BYTES_IN_CASE // 10**6} MB together; split the case")

    def close(self) -> None:
        """Frees the files' space at once, where an error's traceback would keep it."""
        self._spool.close()

    def fit(self, limits: ImageLimits) -> Prepared:
        """Turns the files into pictures within the judge's limits, once."""
        if self._prepared is None:
            self._prepared = prepare(self._files, limits)
            self.close()  # the originals can be large, and the calls that follow are slow
        return self._prepared

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to the files so far."""
        return self._prepared.notes if self._prepared else ()
