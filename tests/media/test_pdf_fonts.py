"""Text in fonts that are not embedded. pdfium is given no way to reach the host's fonts."""

import pytest

from lenscheck.errors import CaseError
from tests.media.pages import opened, shown
from tests.media.pdfs import pdf, stream

DESCRIPTOR = "/FontDescriptor << /Type /FontDescriptor /FontName /{} /Flags 6 /FontBBox [0 -200 1000 900] >>"
FONTS = "/Resources << /Font << /F 5 0 R >> >>"


def composite(name, encoding, ordering, entries=""):
    return (
        f"<< /Type /Font /Subtype /Type0 /BaseFont /{name} /Encoding /{encoding} {entries} /DescendantFonts [<< "
        f"/Type /Font /Subtype /CIDFontType2 /BaseFont /{name} {DESCRIPTOR.format(name)} "
        f"/CIDSystemInfo << /Registry (Adobe) /Ordering ({ordering}) /Supplement 2 >> >>] >>"
    )


CHINESE = composite("STSong-Light", "UniGB-UCS2-H", "GB1")


def writing(*codes, mode=0):
    """Each glyph is an object of its own, 100 points from the last."""
    return " ".join(f"BT /F 60 Tf {mode} Tr {20 + 100 * n} 130 Td <{code}> Tj ET" for n, code in enumerate(codes))


def by_unicode(text, name="Mangal", mode=0, entries=""):
    """As office programs write: glyphs by number, with a table of their characters."""
    pairs = " ".join(f"<{n + 1:04X}> <{one.encode('utf-16-be').hex()}>" for n, one in enumerate(text))
    table = f"1 begincodespacerange <0000> <FFFF> endcodespacerange {len(text)} beginbfchar {pairs} endbfchar"
    font = composite(name, "Identity-H", "Identity", "/ToUnicode 6 0 R").replace(
        "/CIDSystemInfo", f"{entries} /CIDSystemInfo"
    )
    return pdf(
        writing(*(f"{n + 1:04X}" for n in range(len(text))), mode=mode),
        page=FONTS,
        extra=[font, stream(table), stream("\0\0\0\x24\0\x25")],
    )


def glyphs(data):
    (image,) = map(opened, shown(data))
    cells = [image.crop((image.width * n // 4, 0, image.width * (n + 1) // 4, image.height)) for n in range(2)]
    return [
        cell.crop(cell.convert("L").point(lambda level: 255 * (level < 128)).getbbox() or (0, 0, 0, 0))
        for cell in cells
    ]


def assert_two_different_glyphs(data):
    first, second = glyphs(data)
    assert min(*first.size, *second.size) > 10
    first, second = (glyph.convert("L").resize((16, 16)).tobytes() for glyph in (first, second))
    assert sum(abs(a - b) for a, b in zip(first, second, strict=True)) > 16 * 16 * 20


@pytest.mark.parametrize(
    ("font", "text"),
    [
        (CHINESE, "发票"),
        (composite("MSung-Light", "UniCNS-UCS2-H", "CNS1"), "發臺"),
        (composite("HeiseiMin-W3", "UniJIS-UCS2-H", "Japan1"), "込あ"),
        (composite("HYSMyeongJo-Medium", "UniKS-UCS2-H", "Korea1"), "합계"),
    ],
    ids=["simplified", "traditional", "japanese", "korean"],
)
def test_east_asian_text_is_drawn(font, text):
    assert_two_different_glyphs(pdf(writing(*(f"{ord(one):04X}" for one in text)), page=FONTS, extra=[font]))


@pytest.mark.parametrize("text", ["Ab", "Łő", "Жя", "Ωλ", "של", "سع", "กฮ", "कम", "தம", "₹✓", "发票"])
@pytest.mark.parametrize("name", ["Mangal", "Arial-BoldMT"])
def test_other_scripts_are_drawn(text, name):
    assert_two_different_glyphs(by_unicode(text, name))


@pytest.mark.parametrize(
    "font",
    [
        "/Subtype /Type1 /BaseFont /Times-Roman /Encoding << /Differences [65 /afii10024 /afii10097] >>",
        "/Subtype /TrueType /BaseFont /Calibri "
        "/Encoding << /BaseEncoding /WinAnsiEncoding /Differences [65 /uni0416 /uni044F] >>",
        "/Subtype /Type1 /BaseFont /ZapfDingbats",
        "/Subtype /Type1 /BaseFont /Symbol",
    ],
)
def test_simple_fonts_are_drawn(font):
    assert_two_different_glyphs(pdf(writing("41", "42"), page=FONTS, extra=[f"<< /Type /Font {font} >>"]))


def test_western_text_keeps_its_style():
    fonts = (f"<< /Type /Font /Subtype /Type1 /BaseFont /{name} >>" for name in ("Times-Roman", "Helvetica"))
    serif, sans = (glyphs(pdf(writing("49"), page=FONTS, extra=[font]))[0] for font in fonts)
    assert serif.width > 2 * sans.width


def test_hosts_fonts_are_not_used():
    assert shown(by_unicode("Жя", "DejaVuSerif")) == shown(by_unicode("Жя", "NoSuchSerif"))


def test_character_that_no_font_has_is_refused():
    with pytest.raises(CaseError, match=r"glyphs on page 1 that cannot be drawn.*lacks U\+E123.*fonts embedded"):
        shown(by_unicode("a\ue123"))


def test_invisible_text_needs_no_glyphs():
    assert shown(by_unicode("a\ue123", mode=3)) == shown(pdf())


@pytest.mark.parametrize("place", ["page", "form", "annotation"])
def test_glyphs_known_only_by_number_are_refused(place):
    font = composite("Mangal", "Identity-H", "Identity")
    form = stream(writing("0124"), f"/Subtype /Form /BBox [0 0 400 300] {FONTS}")
    content, page = {
        "page": (writing("0124"), FONTS),
        "form": ("/X Do", "/Resources << /XObject << /X 6 0 R >> >>"),
        "annotation": ("", "/Annots [<< /Subtype /FreeText /Rect [0 0 400 300] /F 4 /AP << /N 6 0 R >> >>]"),
    }[place]
    with pytest.raises(CaseError, match="no other font can stand in"):
        shown(pdf(content, page=page, extra=[font, form]))


def test_font_that_would_be_drawn_as_the_wrong_letters_is_refused():
    wingdings = pdf(writing("FC"), page=FONTS, extra=["<< /Type /Font /Subtype /TrueType /BaseFont /Wingdings >>"])
    for data in (wingdings, by_unicode("AB", entries="/CIDToGIDMap 7 0 R")):
        with pytest.raises(CaseError, match="no other font can stand in"):
            shown(data)


def test_form_field_is_drawn_in_the_fallback_font():
    field = "<< /Subtype /Widget /FT /Tx /T (a) /V <FEFF53D1> /Rect [20 100 380 200] /F 4 /DA (/F 60 Tf 0 g) >>"
    form = "/AcroForm << /Fields [6 0 R] /NeedAppearances true /DR << /Font << /F 5 0 R >> >> >>"
    first, _ = glyphs(pdf(page="/Annots [6 0 R]", catalog=form, extra=[CHINESE, field]))
    assert min(first.size) > 10
