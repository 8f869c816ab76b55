"""Turn a case's files into pictures within a judge model's limits: plan from the headers, then decode."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lenscheck.errors import CaseError
from lenscheck.media.audio import AudioDocument, audio_format_of
from lenscheck.media.containers import video_format_of
from lenscheck.media.decoder import DECODER, LentFile
from lenscheck.media.encoding import encode, fit_bytes
from lenscheck.media.formats import format_of
from lenscheck.media.layout import Layout, lay_out
from lenscheck.media.limits import MAX_BYTES_IN_MEMORY, SAMPLED_FRAMES, ImageLimits, check_file_size
from lenscheck.media.pictures import Document, ImageFile, Picture, Prepared, Shown
from lenscheck.media.raster import RasterDocument, is_ordinary
from lenscheck.media.spool import SpooledFile
from lenscheck.media.video import SEVERAL_VIDEOS, check_decoder_is_installed, limits_for_each, show_video

_PHOTO_FORMATS = ("JPEG", "HEIC")
_FEWEST_VIDEO_FRAMES = 2


def prepare(files: Sequence[ImageFile | SpooledFile], limits: ImageLimits) -> Prepared:
    """Every page of every file, in order. Raises CaseError rather than show a part."""
    if any(map(video_format_of, files)):
        return _prepare_with_videos(files, limits)

    def loaded() -> list[ImageFile]:
        return [ImageFile(file.name, file.data) for file in files]

    # Ordinary photos and screenshots need not wait for the decoder, which takes one case at a time.
    if sum(file.size for file in files) <= MAX_BYTES_IN_MEMORY and all(map(_is_quick, small := loaded())):
        return _prepare(small, limits)
    subject = f'image "{files[0].name}"' if len(files) == 1 else f"one of the case's {len(files)} images"
    return DECODER.run(subject, lambda: partial(_prepare, loaded(), limits))


def _is_quick(file: ImageFile) -> bool:
    return not audio_format_of(file.data) and is_ordinary(file)


def _prepare_with_videos(files: Sequence[ImageFile | SpooledFile], limits: ImageLimits) -> Prepared:
    videos = {place: LentFile(file.name, file.size, place) for place, file in enumerate(files) if video_format_of(file)}
    name = videos[min(videos)].name
    check_decoder_is_installed(name)

    def loaded() -> list[ImageFile | LentFile]:
        return [videos.get(place) or ImageFile(file.name, file.data) for place, file in enumerate(files)]

    subject = f'video "{name}"' if len(files) == 1 else f"one of the case's {len(files)} files"
    return DECODER.run(subject, lambda: partial(_prepare, loaded(), limits), lent=files)


def _prepare(files: Sequence[ImageFile | LentFile], limits: ImageLimits) -> Prepared:
    pictures: list[Shown] = []
    notes: list[str] = []
    for number, (file_pictures, file_notes) in enumerate(_show_each(files, limits), start=1):
        if len(files) > 1:
            file_pictures = [replace(p, label=_joined(f"image {number}", p.label)) for p in file_pictures]
            file_notes = [f"image {number}: {note}" for note in file_notes]
        pictures += file_pictures
        notes += file_notes
    if not limits.images and any(isinstance(one, Picture) for one in pictures):
        raise CaseError("the case has an image, and the judge takes none; use a model that sees")
    fitted = fit_bytes(pictures, limits.max_bytes, limits.max_request_bytes)
    if fitted != pictures:
        notes.append("compressed to fit the judge's limit on bytes")
    return Prepared(tuple(fitted), tuple(dict.fromkeys(notes)))


def _show_each(
    files: Sequence[ImageFile | LentFile], limits: ImageLimits
) -> Iterator[tuple[Sequence[Shown], list[str]]]:
    """Videos share the pictures that the other files leave."""
    images = [file for file in files if isinstance(file, ImageFile)]
    videos = len(files) - len(images)
    room = limits.max_images - videos * min(_FEWEST_VIDEO_FRAMES, limits.max_images)
    if videos and room < len(images):
        raise CaseError(
            f"the case's {len(files)} files need {len(images) + videos * _FEWEST_VIDEO_FRAMES} pictures or more, "
            f"and the judge takes {limits.max_images}; split it into several cases"
        )
    plans = _plan(images, replace(limits, max_images=room))
    taken = sum(layout.count for _, layouts in plans for layout in layouts)
    for file in files:
        if isinstance(file, ImageFile):
            yield _show(file, *plans.pop(0))
        else:
            shown, notes = show_video(file, limits_for_each(limits, videos, taken))
            yield shown, [SEVERAL_VIDEOS, *notes] if limits.video and videos > 1 else notes


def _plan(files: Sequence[ImageFile], limits: ImageLimits) -> list[tuple[Document, list[Layout]]]:
    """The fullest way to show the files that needs no more pictures than a request takes."""
    for max_frames in range(SAMPLED_FRAMES, 1, -1):
        documents = [_open(file, limits, max_frames) for file in files]
        for single_strip in (False, True):
            layouts = [[lay_out(page.size, limits, single_strip=single_strip) for page in d.pages] for d in documents]
            needed = sum(layout.count for pages in layouts for layout in pages)
            if needed <= limits.max_images:
                return list(zip(documents, layouts, strict=True))
    subject = f'image "{files[0].name}" needs' if len(files) == 1 else f"the case's {len(files)} images need"
    raise CaseError(
        f"{subject} {needed} pictures to show every page at a readable size, and the judge takes {limits.max_images}; "
        "split it into several cases"
    )


def _open(file: ImageFile, limits: ImageLimits, max_frames: int) -> Document:
    check_file_size(file.name, len(file.data))
    if audio_format := audio_format_of(file.data):
        return AudioDocument(file, audio_format, limits)
    format_name = format_of(file)
    if format_name == "PDF":
        from lenscheck.media.pdf import PdfDocument

        return PdfDocument(file, limits.long_edge)
    return RasterDocument(file, format_name, max_frames)


def _show(file: ImageFile, document: Document, layouts: list[Layout]) -> tuple[list[Shown], list[str]]:
    if isinstance(document, AudioDocument):
        return [document.recording], []
    pictures: list[Shown] = []
    notes = list(document.notes)
    format_name = format_of(file)
    drawings = document.draw([layout.size for layout in layouts])
    for page, layout, drawing in zip(document.pages, layouts, drawings, strict=True):
        if drawing.original_format and layout.count == 1 and layout.size == page.size:
            return [Picture(file.data, drawing.original_format, *page.size, label="")], []
        notes += drawing.notes
        if layout.count > 1:
            notes.append(f"tiled into {layout.count} at {max(layout.size) / max(page.size):.0%} of full size")
        elif layout.size != page.size and format_name != "PDF":
            notes.append("resized from {} x {} to {} x {}".format(*page.size, *layout.size))
        for box, tile_label in layout.tiles():
            label = _joined(page.label, tile_label)
            # Encoded at its best here; fit_bytes then compresses what is too large, and that is noted.
            pictures.append(
                encode(drawing.pixels.crop(box), label, sys.maxsize, lossless=format_name not in _PHOTO_FORMATS)
            )
    return pictures, notes


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
