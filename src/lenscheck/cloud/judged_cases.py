"""Reads again the case and the images that a deployment's result is about."""

from datetime import UTC, datetime

from botocore.exceptions import ClientError
from urllib3.util import parse_url

from lenscheck.cases import BadRow, Case
from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.messages import CaseStore, pointer
from lenscheck.errors import CaseError
from lenscheck.media import Access, ImageFetcher, ImageFile
from lenscheck.results import Result


class JudgedCases:
    def __init__(self, deployment: Deployment) -> None:
        self._store = CaseStore(deployment.client("s3"), deployment.bucket)

    def case_of(self, result: Result) -> Case:
        if not result.source or not self._store.holds(result.source):
            raise CaseError("the deployment kept no copy of it")
        try:
            delivery = self._store.receive(pointer(result.source), "the stored case", datetime.now(UTC))
        except ClientError as error:
            raise CaseError(f"S3 answered {error.response['Error']['Code']}; allow s3:GetObject on cases/") from None
        if self._store.source_of(delivery.text) != result.source:  # its key is the hash of its text
            raise CaseError("the stored copy has changed since it was judged")
        if isinstance(delivery.case, BadRow):
            raise CaseError(delivery.case.reason.removeprefix("the stored case: "))
        return delivery.case

    def fetcher_for(self, case: Case) -> ImageFetcher:
        """Reaches only the places that the judge fetched this case's images from: no path, no redirect elsewhere."""
        urls = [source for source in case.images if source[:8].lower() == "https://"]
        buckets = frozenset(source.split("/")[2] for source in case.images if source[:5].lower() == "s3://")
        hosts = frozenset(parse_url(url).netloc or "" for url in urls)
        return ImageFetcher(lambda: self._store.s3, Access(buckets, hosts))

    def read(self, result: Result) -> tuple[Case, list[ImageFile]]:
        """For a scored result, whose images the judge was allowed to fetch."""
        case = self.case_of(result)
        images = list(map(self.fetcher_for(case).fetch, case.images))
        if case.hash_with([image.sha256 for image in images]) != result.case_hash:
            raise CaseError("its image has changed since it was judged")
        return case, images
