"""The pictures of a conversation. All are prepared before any call is paid for, and wait on disk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lenscheck.errors import CaseError
from lenscheck.limits import MAX_IMAGE_BYTES_IN_CONVERSATION, MAX_IMAGES_IN_CONVERSATION
from lenscheck.media.limits import ImageLimits
from lenscheck.media.pictures import Shown, Write
from lenscheck.media.preparing import prepare
from lenscheck.media.spool import Spool, SpooledFile

MAX_NOTES = 20


class PreparedSequence:
    """Files are numbered from 1, in the conversation's order. A file that repeats an earlier one has no pictures."""

    def __init__(self, files: Sequence[SpooledFile], limits: ImageLimits, spool: Spool) -> None:
        firsts: dict[str, int] = {}
        self._first = [firsts.setdefault(file.sha256, number) for number, file in enumerate(files, 1)]
        self._pictures: dict[int, list[tuple[Shown, SpooledFile]]] = {}
        notes: list[str] = []
        start, count = spool.size, 0
        for number in firsts.values():
            file = files[number - 1]
            try:
                prepared = prepare([file], limits)
            except CaseError as error:
                raise type(error)(f"image {number} of the conversation: {error}") from None
            notes += prepared.notes
            self._pictures[number] = [
                (replace(one, data=b""), file if one.data == file.data else spool.add(partial(_copy, one)))
                for one in prepared.pictures
            ]
            count += len(prepared.pictures)
            if count > MAX_IMAGES_IN_CONVERSATION or spool.size - start > MAX_IMAGE_BYTES_IN_CONVERSATION:
                raise CaseError(
                    f"its files need over {MAX_IMAGES_IN_CONVERSATION} pictures or "
                    f"{MAX_IMAGE_BYTES_IN_CONVERSATION // 10**6} MB to show every page; split the conversation"
                )
        repeats = [f"repeated images sent once: {len(files) - len(firsts)}"] if len(firsts) < len(files) else []
        self.notes = (*list(dict.fromkeys(notes))[:MAX_NOTES], *repeats)

    def first_of(self, number: int) -> int:
        """The number of the first file with the same bytes."""
        return self._first[number - 1]

    def count(self, number: int) -> int:
        return len(self._pictures.get(number, ()))

    def pictures(self, number: int) -> list[Shown]:
        return [replace(picture, data=file.data) for picture, file in self._pictures.get(number, ())]


def _copy(picture: Shown, write: Write) -> str:
    write(picture.data)
    return picture.label
