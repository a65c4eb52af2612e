"""Reading the writing in a picture, and keeping pictures as tensors."""

import pytest
import skimage
import tiny
from PIL import Image, ImageDraw

from hf_prompt_caption.processing.kept_pictures import KEPT_SIDE, pack_pictures, unpack_picture
from hf_prompt_caption.processing.ocr import read_blocks


def test_a_heading_is_read_before_the_small_print():
    page = Image.new("RGB", (640, 360), "white")
    ImageDraw.Draw(page).text((20, 280), "Open daily", "black", font_size=20)
    ImageDraw.Draw(page).text((20, 60), "Wagtail Bakery", "black", font_size=56)
    assert [block.text for block in read_blocks(page)] == ["Wagtail Bakery", "Open daily"]


@pytest.mark.parametrize("size", [(451, 300), (1, 1), (1280, 2), (3, 900)])
def test_a_picture_without_writing_has_none_whatever_its_shape(size):
    assert read_blocks(Image.fromarray(skimage.data.chelsea()).resize(size)) == []


def test_pictures_of_unlike_sizes_come_back_from_one_batch():
    images = [tiny.photo(0), tiny.photo(1).resize((31, 90)), tiny.photo(2).resize((2 * KEPT_SIDE, 100))]
    first, second, wide = map(unpack_picture, *pack_pictures(images).values())
    assert [first.tobytes(), second.tobytes()] == [image.tobytes() for image in images[:2]]
    assert wide.size == (KEPT_SIDE, 50)
