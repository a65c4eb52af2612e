"""Pictures that a plain conversion to RGB gets wrong."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tiny
from PIL import Image, ImageCms, ImageDraw

from hf_prompt_caption.processing import frames, images
from hf_prompt_caption.processing.images import load_image

PHOTO = np.asarray(tiny.photo(0))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def deep_png(values, key=None):
    def chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2 * (values.ndim == 3), 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    clear = b"" if key is None else chunk(b"tRNS", np.asarray(key, ">u2").tobytes())
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + clear + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def deep_tiff(values, **options):
    pytest.importorskip("tifffile").imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("original", [PHOTO, PHOTO[..., 0]], ids=["colour", "grey"])
def test_fewer_bits_in_a_16_bit_file_give_the_8_bit_picture(original, bits):
    values = np.rint(original / 255 * (2**bits - 1)).astype(np.uint16)
    files = [
        deep_png(values),
        deep_tiff(values),
        deep_tiff(values, compression="zlib"),
        deep_tiff(values, byteorder=">"),
    ]
    for source in [values, *files]:
        assert np.allclose(load_image(source), Image.fromarray(original).convert("RGB"), atol=1)


@pytest.mark.parametrize("key", [300, (300, 300, 300)])
def test_a_16_bit_colour_key_is_transparent(key):
    values = np.stack([np.broadcast_to(level, np.shape(key)) for level in (300, 301, 257 * 100)])[None]
    assert np.asarray(load_image(deep_png(values, key)))[0, :, 0].tolist() == [255, 1, 100]


def test_a_bitmaps_unused_alpha_is_ignored():
    masks = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    header = struct.pack("<IiiHHIIiiII", 108, 1, 1, 1, 32, 3, 4, 0, 0, 0, 0) + masks + bytes(52)
    bitmap = b"BM" + struct.pack("<III", 126, 0, 122) + header + bytes([30, 90, 200, 0])
    assert Image.open(io.BytesIO(bitmap)).mode == "RGBA"
    assert load_image(bitmap).getpixel((0, 0)) == (200, 90, 30)


def test_floats_of_any_range_are_stretched():
    values = np.array([[-2.0, 0.0, 8.0, np.nan]], np.float32)
    assert np.asarray(load_image(saved(Image.fromarray(values), "TIFF")))[0, :, 0].tolist() == [0, 51, 255, 0]


@pytest.mark.parametrize(("ink", "backdrop"), [("white", 96), ("#f4f4e0", 96), ("black", 255), ("red", 255)])
@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_lettering_on_a_transparent_picture_can_be_seen(ink, backdrop, mode):
    image = Image.new("RGBA", (200, 80))
    ImageDraw.Draw(image).text((10, 10), "OPEN", ink, font_size=50)
    seen = load_image(saved(image if mode == "RGBA" else image.quantize(), "PNG"))
    assert seen.getpixel((0, 0)) == (backdrop,) * 3
    assert np.ptp(np.asarray(seen.convert("L"))) > 120


def linear_profile():
    """sRGB's, renamed, with a gamma of 1."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    curve = profile.index(b"para", 300)
    profile[curve : curve + 16] = b"para" + bytes(8) + struct.pack(">I", 1 << 16)
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "Flat".encode("utf-16-be"))


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "PNG"), ("RGBA", "PNG"), ("RGB", "TIFF"), ("RGB", "JPEG")])
def test_a_colour_profile_is_applied_once(mode, kind):
    content = saved(Image.new(mode, (8, 8), (55, 55, 55)), kind, icc_profile=linear_profile())
    assert np.allclose(load_image(load_image(content)), 128, atol=1)


@pytest.mark.parametrize("profile", [b"damaged", ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()])
def test_srgb_and_a_damaged_profile_change_nothing(profile):
    assert np.array_equal(load_image(saved(tiny.photo(0), "PNG", icc_profile=profile)), PHOTO)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_250_megapixel_png_takes_under_a_gigabyte(tmp_path):
    Image.new("L", (15800, 15800), 77).save(tmp_path / "scan.png", compress_level=1)
    program = f"""
import runpy, sys
from PIL import Image
Image.MAX_IMAGE_PIXELS = None
seen = runpy.run_path({images.__file__.replace("images.py", "appearance.py")!r})["as_seen"](Image.open(sys.argv[1]))
print(seen.getpixel((9, 9))[0], open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    level, kilobytes = subprocess.check_output([sys.executable, "-c", program, tmp_path / "scan.png"]).split()
    assert (int(level), int(kilobytes) < 1e6) == (77, True)


def test_running_out_of_memory_is_one_files_failure(monkeypatch, photo_files):
    def exhausted(image):
        raise MemoryError

    monkeypatch.setattr(frames, "as_seen", exhausted)
    with pytest.raises(ValueError, match=r"photo 0\.png.*too little memory"):
        load_image(photo_files[0])
