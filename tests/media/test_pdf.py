import pytest

from lenscheck.errors import CaseError
from tests.media.pages import BLUE, RED, WHITE, assert_colour, check_page, opened, prepared, shown
from tests.media.pdfs import pdf, stream

SQUARES = "1 0 0 rg 0 225 75 75 re f 0 0 1 rg 325 0 75 75 re f"


def test_drawing_is_shown_on_white_paper():
    check_page(shown(pdf(SQUARES)))


def test_rotated_page_is_shown_as_a_viewer_turns_it():
    check_page(shown(pdf(f"0 1 -1 0 300 0 cm {SQUARES}", box=(300, 400), page="/Rotate 90")))


def test_a4_page_is_drawn_as_large_as_the_model_takes():
    (picture,) = prepared(pdf(box=(595, 842))).pictures
    assert (picture.width, picture.height) == (924, 1307)


def test_till_roll_is_tiled():
    content = "1 0 0 rg 0 2900 227 100 re f 0 0 1 rg 0 0 227 100 re f"
    first, *_, last = map(opened, shown(pdf(content, box=(227, 3000))))
    assert_colour(first, 0.5, 0.02, RED)
    assert_colour(last, 0.5, 0.98, BLUE)


def test_annotation_is_drawn():
    note = "<< /Type /Annot /Subtype /Square /Rect [100 100 300 200] /IC [1 0 0] /F 4 >>"
    (image,) = map(opened, shown(pdf(page="/Annots [5 0 R]", extra=[note])))
    assert_colour(image, 0.5, 0.5, RED)
    assert_colour(image, 0.1, 0.1, WHITE)


@pytest.mark.parametrize(("value", "inked"), [("84.20", True), ("", False)])
def test_value_typed_into_a_form_is_drawn(value, inked):
    field = (
        f"<< /Type /Annot /Subtype /Widget /FT /Tx /T (total) /V ({value}) /Rect [50 100 350 200] /F 4 /P 3 0 R "
        "/DA (/Helv 40 Tf 0 g) >>"
    )
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"
    form = "/AcroForm << /Fields [5 0 R] /NeedAppearances true /DR << /Font << /Helv 6 0 R >> >> >>"
    (image,) = map(opened, shown(pdf(page="/Annots [5 0 R]", catalog=form, extra=[field, font])))
    assert (image.convert("L").getextrema()[0] < 128) == inked


def test_pdf_that_needs_a_password_is_refused():
    lock = f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>"
    with pytest.raises(CaseError, match="encrypted PDF; save a copy without the password"):
        prepared(pdf(trailer="/Encrypt 5 0 R /ID [<00> <00>]", extra=[lock]))


def test_form_that_only_acrobat_can_draw_is_refused():
    with pytest.raises(CaseError, match="dynamic XFA form"):
        prepared(pdf(catalog="/NeedsRendering true /AcroForm << /Fields [] /XFA 5 0 R >>", extra=[stream("<xdp/>")]))


def test_image_bomb_inside_a_pdf_is_refused():
    bomb = stream("0", "/Subtype /Image /Width 60000 /Height 60000 /ColorSpace /DeviceGray /BitsPerComponent 8")
    with pytest.raises(CaseError, match="60000 x 60000 pixels"):
        prepared(pdf("400 0 0 300 0 0 cm /Scan Do", page="/Resources << /XObject << /Scan 5 0 R >> >>", extra=[bomb]))


HTML = b"<html><p>Download begun.</p>" * 500


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"", HTML), (HTML, b""), (HTML, HTML), (b"\xef\xbb\xbf\r\n", b"\xff" * 9000), (b"\0" * 5000, HTML + b"%%EOF")],
    ids=["after", "before", "both", "binary", "second end mark"],
)
def test_junk_around_a_pdf_is_ignored(before, after):
    check_page(shown(before + pdf(SQUARES) + after))


def test_pdf_cut_short_in_a_later_revision_is_refused():
    with pytest.raises(CaseError, match="truncated or damaged PDF"):
        prepared(pdf(SQUARES) + b"4 0 obj\n<< /Length 900 >>\nstream\n0 0 1 rg")


def test_two_pdfs_after_junk_are_not_taken_for_one():
    with pytest.raises(CaseError, match="not in a format"):
        prepared(b"\1" * 2000 + pdf(SQUARES) + pdf())


def with_attachment(catalog=""):
    names = "/Names << /EmbeddedFiles << /Names [(a.pdf) << /Type /Filespec /F (a.pdf) /EF << /F 5 0 R >> >>] >> >>"
    return pdf(SQUARES, catalog=f"{names} {catalog}", extra=[stream(pdf().decode(), "/Type /EmbeddedFile")])


def test_portfolio_is_refused_but_a_pdf_with_an_attachment_is_shown():
    with pytest.raises(CaseError, match="is a PDF portfolio"):
        prepared(with_attachment("/Collection << /Type /Collection >>"))
    check_page(shown(with_attachment()))
