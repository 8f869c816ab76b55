import pytest

from lenscheck.errors import CaseError
from tests.media.pages import BLUE, RED, WHITE, assert_colour, check_page, opened, prepared, shown

SQUARES = "1 0 0 rg 0 225 75 75 re f 0 0 1 rg 325 0 75 75 re f"


def stream(content, entries=""):
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(content="", *, box=(400, 300), page="", catalog="", trailer="", extra=()):
    """One page. The objects in `extra` are numbered from 5."""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {box[0]} {box[1]}] /Contents 4 0 R {page} >>",
        stream(content),
        *extra,
    ]
    body, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, start=1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode()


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
