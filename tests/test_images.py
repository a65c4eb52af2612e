import io
import threading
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
        (b"hello", "damaged"),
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
