"""Telling that a picture shows nothing, and naming its colour."""

import io

import numpy as np
import pytest
import skimage
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from hf_prompt_caption.processing.blanks import blank_colour


def colour_of(image):
    square = np.array(image.convert("RGB").resize((512, 512), Image.Resampling.LANCZOS))
    return blank_colour(torch.from_numpy(square).permute(2, 0, 1) / 255)


def drawn(size, draw, ground="white"):
    draw(ImageDraw.Draw(image := Image.new("RGB", size, ground)))
    return image


@pytest.mark.parametrize("name", "white black grey red orange yellow green blue purple pink beige".split())
def test_a_colour_is_named(name):
    assert colour_of(Image.new("RGB", (300, 200), name)) == name


@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(1, 700), st.integers(0, 3))
def test_any_colour_is_blank_with_any_shape_and_a_little_noise(colour, width, noise):
    pixels = np.random.default_rng(0).normal(colour, noise * (width > 300), (400, width, 3)).clip(0, 255)
    Image.fromarray(pixels.astype(np.uint8)).save(file := io.BytesIO(), "JPEG")
    assert colour_of(Image.open(file))


@pytest.mark.parametrize(
    ("image", "colour"),
    [
        (drawn((600, 12), lambda pen: pen.line((0, 6, 600, 6), "grey", 2)), "white"),
        (drawn((600, 8), lambda pen: pen.line((0, 4, 600, 4), "black")), "white"),
        (drawn((800, 400), lambda pen: pen.line((60, 200, 740, 200), "black", 3)), "white"),
        (drawn((40, 900), lambda pen: pen.line((20, 0, 20, 900), "white", 2), "navy"), "blue"),
        (Image.linear_gradient("L"), ""),
        (drawn((1000, 800), lambda pen: pen.text((40, 40), "Hi", "grey", font_size=20)), None),
        (drawn((600, 300), lambda pen: pen.text((9, 140), "One line of words " * 3, "black", font_size=22)), None),
        (drawn((300, 200), lambda pen: pen.rectangle((100, 0, 200, 200), "white"), "green"), None),
        (drawn((900, 600), lambda pen: pen.ellipse((400, 90, 420, 110), "white"), "black"), None),
        (Image.fromarray(skimage.data.moon()), None),
        (Image.fromarray(skimage.data.chelsea() // 8), None),
    ],
    ids="divider hairline rule upright gradient word words flag moon-dot moon dark-cat".split(),
)
def test_lines_and_gradients_are_blank_and_little_things_are_not(image, colour):
    assert colour_of(image) == colour
