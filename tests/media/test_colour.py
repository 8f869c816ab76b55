import pytest
from PIL import Image, ImageCms, ImageDraw

from tests.media.pages import (
    BLUE,
    RED,
    WHITE,
    assert_colour,
    check_grey_page,
    check_page,
    deep_grey,
    opened,
    page,
    prepared,
    saved,
    shown,
)

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("mode", ["CMYK", "LAB", "P", "RGBA"])
def test_colour_mode_keeps_its_colours(mode):
    check_page(shown(saved(page().convert(mode), "TIFF")))


def test_one_bit_scan_is_shrunk_without_losing_thin_lines():
    scan = Image.new("1", (3200, 2400), 1)
    for y in range(0, 2400, 100):
        ImageDraw.Draw(scan).line((0, y, 3200, y), fill=0)
    (image,) = map(opened, shown(saved(scan, "TIFF", compression="group4")))
    darkest = [image.crop((9, n * image.height // 24 - 3, 10, n * image.height // 24 + 3)) for n in range(1, 24)]
    assert all(strip.convert("L").getextrema()[0] < 220 for strip in darkest)


@pytest.mark.parametrize(
    ("mode", "white", "format"),
    [
        ("I;16", 65535, "PNG"),
        ("I;16B", 65535, "TIFF"),
        ("I;16", 4095, "TIFF"),
        ("I", 255, "TIFF"),
        ("I", 2**30, "TIFF"),
        ("F", 1, "TIFF"),
        ("F", 255, "TIFF"),
    ],
)
def test_deep_grey_is_scaled_and_not_clipped(mode, white, format):
    check_grey_page(shown(deep_grey(mode, white, format)))


@pytest.mark.parametrize("hole", [float("nan"), float("inf")])
def test_float_image_with_missing_values_keeps_its_contrast(hole):
    image = page().convert("L").convert("F").point(lambda level: level / 255)
    image.putpixel((0, 0), hole)
    check_grey_page(shown(saved(image, "TIFF")))


def test_deep_scan_in_which_zero_is_white_is_not_shown_as_a_negative():
    levels = page().convert("L").convert("I").point(lambda level: 65535 - level * 257).convert("I;16")
    check_grey_page(shown(saved(levels, "TIFF", tiffinfo={262: 0})))


def test_colour_profile_is_applied():
    swapped = SRGB.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    check_page(shown(saved(page(), icc_profile=swapped)), mark=BLUE, corner=RED)


@pytest.mark.parametrize("profile", [SRGB, b"broken"], ids=["sRGB", "broken"])
def test_profile_that_changes_nothing_leaves_the_file_untouched(profile):
    data = saved(page(), icc_profile=profile)
    assert shown(data) == [data]


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "GIF", "AVIF"])
@pytest.mark.parametrize(
    ("inks", "background"), [(["black"], "white"), (["white"], "black"), (["white", "black"], "grey")]
)
def test_content_on_transparency_gets_a_background_that_shows_it(format, inks, background):
    image = Image.new("RGBA", (200, 100))
    for row, ink in enumerate(inks):
        ImageDraw.Draw(image).text((10, 10 + 40 * row), "Total 84.20", fill=ink, font_size=28)
    result = prepared(saved(image, format))
    assert f"transparency shown on {background}" in result.notes
    darkest, lightest = opened(result.pictures[0].data).convert("L").getextrema()
    assert lightest - darkest > 200


@pytest.mark.parametrize(("mode", "key"), [("RGB", (0, 0, 0)), ("L", 0), ("P", 0), ("1", 0), ("I;16", 0)])
def test_colour_declared_transparent_is_not_shown(mode, key):
    (image,) = map(opened, shown(saved(Image.new(mode, (40, 30)), transparency=key)))
    assert_colour(image, 0.5, 0.5, WHITE, tolerance=0)


def test_half_transparent_grey_is_blended():
    (image,) = map(opened, shown(saved(Image.new("LA", (40, 30), (0, 128)))))
    assert_colour(image, 0.5, 0.5, (127, 127, 127), tolerance=1)
