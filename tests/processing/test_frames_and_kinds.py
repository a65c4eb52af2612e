"""Which frame of a file is captioned, and what a file that is no picture is called."""

import io

import numpy as np
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hf_prompt_caption.processing.file_kinds import why_unreadable
from hf_prompt_caption.processing.images import load_image

PHOTO = tiny.photo(0, (64, 48)).quantize(32).convert("RGB")
OTHER = tiny.photo(1, PHOTO.size)
WHITE, BLACK = (Image.new("RGB", PHOTO.size, colour) for colour in ("white", "black"))


def saved(kind, first, *others):
    file = io.BytesIO()
    first.save(file, kind, save_all=True, append_images=others, **({"lossless": True} if kind == "WEBP" else {}))
    return file.getvalue()


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF"])
def test_blank_frames_are_passed_over_and_no_others(kind):
    assert np.array_equal(load_image(saved(kind, WHITE, BLACK, PHOTO, OTHER)), PHOTO)
    faint = Image.blend(WHITE, PHOTO, 0.2)
    assert np.array_equal(load_image(saved(kind, faint, OTHER)), faint)


def test_a_slow_fade_is_followed_until_it_is_clear_or_over():
    frames = [Image.blend(BLACK, PHOTO, step / 20) for step in range(21)]
    assert 96 <= np.ptp(np.asarray(load_image(saved("PNG", *frames))), axis=(0, 1)).max() < 110
    assert np.array_equal(load_image(saved("PNG", *frames[:5])), frames[4])


def test_a_scanned_blank_page_and_a_transparent_frame_are_blank():
    noise = np.random.default_rng(0).normal(235, 6, (1024, 1024)).clip(0, 255).astype(np.uint8)
    assert np.array_equal(load_image(saved("TIFF", Image.fromarray(noise), PHOTO)), PHOTO)
    hidden = OTHER.convert("RGBA")
    hidden.putalpha(0)
    assert np.array_equal(load_image(saved("TIFF", hidden, PHOTO.convert("RGBA"))), PHOTO)


def test_a_damaged_later_frame_costs_nothing():
    assert np.array_equal(load_image(saved("PNG", WHITE, PHOTO)[:-60]), WHITE)


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF"])
def test_a_pil_image_gives_the_same_frame_and_stays_at_its_own(kind):
    image = Image.open(io.BytesIO(saved(kind, WHITE, PHOTO, BLACK)))
    assert np.array_equal(load_image(image), PHOTO)
    assert image.tell() == 0 and np.array_equal(image.convert("RGB"), WHITE)
    image.seek(2)
    assert np.array_equal(load_image(image), BLACK)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("logo.svg", b'<svg xmlns="http://www.w3.org/2000/svg"/>', "an SVG drawing"),
        ("logo.png", b'\xef\xbb\xbf<?xml version="1.0"?>\n<!-- A logo -->\n<svg></svg>', "an SVG drawing"),
        ("saved.jpg", b"\n<!DOCTYPE html>\n<HTML><body><svg/></body></HTML>", "an HTML page"),
        ("part.html", b'<p><img src="a.jpg"></p>', "an HTML page"),
        ("a.xmp", b'<?xml version="1.0"?><x:xmpmeta/>', "an XML file"),
        ("README.MD", b"<h1>Trip</h1>\n![](a.jpg)", "a Markdown page"),
        ("a.jpg", "Café, 2 < 3".encode(), "a text file"),
        ("a.jpg", b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("scan.pdf", b"%PDF-1.7\n", "a PDF document"),
        ("a.zip", b"PK\x03\x04" + bytes(40), "a zip archive"),
        ("a.mov", b"\0\0\0\x14ftypqt  " + bytes(40), "a video"),
        ("a.jpg", bytes(40), "damaged"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} as an image: it is {kind}"):
        load_image(tmp_path / name)


def test_avif_names_the_pillow_that_reads_it(monkeypatch):
    content = saved("AVIF", PHOTO)
    Image.init()
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name not in ("AVIF", "HEIF")])
    monkeypatch.delitem(Image.EXTENSION, ".avif")
    with pytest.raises(ValueError, match=r"it is AVIF, which this Pillow lacks.*pillow>=11\.3"):
        load_image(content)


@given(st.binary() | st.text("<>?!svgxml: \n").map(str.encode), st.text())
def test_any_bytes_get_a_reason(content, name):
    assert why_unreadable(content, name).startswith("it is ")
