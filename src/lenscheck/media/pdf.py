"""Draw a PDF's pages as a viewer shows them, with annotations and filled-in forms."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from threading import Lock

import pypdfium2 as pdfium
from PIL import Image

from lenscheck.errors import CaseError
from lenscheck.media import limits
from lenscheck.media.formats import damaged
from lenscheck.media.pictures import Drawing, ImageFile, Page, Size, position

# pdfium is not thread-safe, even across documents. Everything is closed under the lock, not left to the collector.
_PDFIUM = Lock()
_READING_SCALE = 150 / 72
_TRAILER_BYTES = 4096


class PdfDocument:
    def __init__(self, file: ImageFile, long_edge: int) -> None:
        self._file = file
        # pdfium would rebuild a truncated file from the pages that are left.
        if b"%%EOF" not in file.data.rstrip(b"\0 \r\n")[-_TRAILER_BYTES:]:
            raise damaged(file, "PDF")
        with self._open() as pdf:
            count = len(pdf)
            limits.check_pages(file.name, count)
            self.pages = [
                Page(index, _pixel_size(pdf.get_page_size(index), long_edge), position("page", index, count))
                for index in range(count)
            ]
        self.notes = [f"{count} {'page' if count == 1 else 'pages'} drawn from PDF"]

    def draw(self, sizes: Sequence[Size]) -> list[Drawing]:
        with self._open() as pdf:
            pdf.init_forms()
            return [Drawing(self._draw(pdf, index, size), []) for index, size in enumerate(sizes)]

    @contextmanager
    def _open(self) -> Iterator[pdfium.PdfDocument]:
        try:
            with _PDFIUM, closing(pdfium.PdfDocument(self._file.data)) as pdf:
                if pdf.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
                    raise CaseError(f'image "{self._file.name}" is a dynamic XFA form; print it to a plain PDF')
                yield pdf
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise CaseError(
                    f'image "{self._file.name}" is an encrypted PDF; save a copy without the password'
                ) from error
            raise damaged(self._file, "PDF") from error

    def _draw(self, pdf: pdfium.PdfDocument, index: int, size: Size) -> Image.Image:
        with closing(pdf[index]) as page:
            for embedded in page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                limits.check_pixels(self._file.name, embedded.get_px_size(), limits.MAX_JPEG_PIXELS)
            scale = min(size[0] / page.get_width(), size[1] / page.get_height())
            # Rounding may leave the bitmap a pixel off; pasting keeps text sharp where resizing would blur it.
            canvas = Image.new("RGB", size, "white")
            with closing(page.render(scale=scale, may_draw_forms=True, draw_annots=True)) as bitmap:
                canvas.paste(bitmap.to_pil())
            return canvas


def _pixel_size(points: tuple[float, float], long_edge: int) -> Size:
    """A PDF has no size in pixels. Take 150 dpi; less for a poster, and more for a page that would come out small."""
    width, height = points
    scale = max(min(_READING_SCALE, long_edge / min(width, height)), long_edge / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
