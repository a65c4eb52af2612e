import io
import struct
import sys
import threading
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hf_prompt_caption.processing import images
from hf_prompt_caption.processing.images import load_image


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_rotation_is_applied_once(kind, tmp_path):
    upright, exif = tiny.photo(0), Image.Exif()
    exif[274] = 6
    (tmp_path / "写真.JPG").write_bytes(saved(upright.rotate(90, expand=True), kind, exif=exif))
    assert np.array_equal(load_image(load_image(tmp_path / "写真.JPG")), upright)


def test_garbage_exif_is_passed_over():
    assert np.array_equal(load_image(saved(tiny.photo(0), "PNG", exif=b"Exif\0\0garbage!")), tiny.photo(0))


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(Image.new("RGBA", (4, 4), (255, 0, 0, 0)), "PNG"), (255, 255, 255)),
        (saved(Image.new("RGB", (4, 4), (9, 9, 9)), "PNG", transparency=(9, 9, 9)), (255, 255, 255)),
        (saved(Image.new("I;16", (4, 4), 257 * 100), "PNG"), (100, 100, 100)),
        (saved(Image.new("F", (4, 4), 0.2), "TIFF"), (51, 51, 51)),
        (saved(Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
        (saved(Image.new("RGB", (4, 4), "blue"), "GIF"), (0, 0, 255)),
    ],
    ids=["alpha", "colour key", "16-bit", "float", "CMYK", "palette"],
)
def test_images_are_seen_as_a_person_sees_them(content, colour):
    assert load_image(content).getpixel((0, 0)) == load_image(io.BytesIO(content)).getpixel((0, 0)) == colour


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such image file"),
        (b"", "it is empty"),
        (b"hello", "a text file"),
        (saved(tiny.photo(0), "JPEG")[:-90], "truncated"),
    ],
    ids=["missing", "empty", "text", "truncated"],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "holiday.jpg").write_bytes(content)
    with pytest.raises((OSError, ValueError), match=message) as caught:
        load_image(tmp_path / "holiday.jpg")
    assert "holiday.jpg" in str(caught.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((5, 6, 7)), "1, 3 or 4 channels"),
        (np.zeros((0, 0, 3)), "1, 3 or 4 channels"),
        (np.full((5, 6, 3), -1.0), "Undo any normalising"),
        (np.full((5, 6, 3), np.nan), "must lie in"),
        (42, "got int"),
        ("", "No such image file"),
        (".", "is a folder"),
        ("photos/" + "a" * 41, "No such image file"),
    ],
)
def test_other_bad_input(source, message):
    with pytest.raises((OSError, ValueError, TypeError), match=message):
        load_image(source)


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 400))
def test_a_file_cut_anywhere_loads_or_gets_our_error(kind, cut):
    try:
        assert load_image(saved(tiny.photo(0), kind)[:cut]).size == (48, 40)
    except ValueError as error:
        assert str(error).startswith("Cannot read the ")


def test_urls(photos, photo_files, tmp_path, monkeypatch):
    release = threading.Event()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            release.wait(10) if self.path == "/slow.png" else super().do_GET()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        try:
            assert np.array_equal(load_image(f"{site}/photo%200.png"), photos[0])
            with pytest.raises(OSError, match=r"gone\.png.*404"):
                load_image(f"{site}/gone.png")
            with pytest.raises(OSError, match=r"slow\.png.*timed out"):
                load_image(f"{site}/slow.png", timeout=0.1)
            monkeypatch.setattr(images, "MAX_DOWNLOAD_BYTES", 10)
            with pytest.raises(ValueError, match="download limit"):
                load_image(f"{site}/photo%200.png")
        finally:
            release.set()
            server.shutdown()


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "TIFF", "BMP", "HEIF"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_each_format_loads_whatever_its_extension(tmp_path, kind, mode):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    original = Image.new("RGB", (64, 64), (200, 90, 30)).convert(mode)
    (tmp_path / "фото.GIF").write_bytes(saved(original, kind))
    assert np.allclose(load_image(tmp_path / "фото.GIF"), original.convert("RGB"), atol=5)


def test_heic_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match="`heic` extra"):
        load_image(b"\0\0\0\x18ftypheic" + bytes(40))


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF"])
def test_an_animation_is_its_first_frame(kind):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    assert np.allclose(load_image(saved(red, kind, save_all=True, append_images=[blue])), red, atol=5)


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_jpeg_loads_and_pillows_limit_is_left_alone():
    limit = Image.MAX_IMAGE_PIXELS
    image = load_image(saved(Image.new("L", (16320, 12240), 77), "JPEG"))
    assert (image.size, image.getpixel((9, 9)), Image.MAX_IMAGE_PIXELS) == ((2040, 1530), (77, 77, 77), limit)


@pytest.mark.parametrize("side", [15812, 60000])
def test_over_250_megapixels_is_refused_from_the_header_alone(side):
    png = saved(Image.new("L", (1, 1)), "PNG")
    header = png[12:16] + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(ValueError, match="over the limit of 250 megapixels"):
        load_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
