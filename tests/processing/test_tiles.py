"""Reading a large picture in several tiles, and the top of a tall page."""

import json

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from transformers import pipeline

from hf_prompt_caption import evaluate_captions
from hf_prompt_caption.generation.decoder import DecoderInput
from hf_prompt_caption.processing.tiles import choose_grid, cut, overview

LARGE = tiny.photo(7, (90, 70))


@pytest.mark.parametrize(
    ("size", "most", "grid"),
    [
        ((512, 384), 16, (1, 1)),
        ((768, 512), 1, (1, 1)),
        ((768, 512), 4, (2, 2)),
        ((4000, 3000), 12, (3, 4)),
        ((1080, 9000), 4, (4, 1)),
        ((1080, 9000), 16, (6, 2)),
        ((6000, 900), 4, (1, 4)),
    ],
)
def test_the_grid_suits_the_shape(size, most, grid):
    assert choose_grid(size, 512, most) == grid


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 16))
def test_the_tiles_are_few_enough_and_make_up_the_picture(width, height, most):
    picture, (rows, columns) = tiny.photo(0, (width, height)), choose_grid((width, height), 32, most)
    tiles = [np.asarray(tile) for tile in cut(picture, rows, columns)]
    assert len(tiles) <= most
    assert np.array_equal(np.vstack([np.hstack(tiles[r * columns :][:columns]) for r in range(rows)]), picture)


def test_only_a_very_tall_page_is_seen_by_its_top():
    page = Image.new("RGB", (400, 3000), "white")
    ImageDraw.Draw(page).text((20, 20), "Soup", "black", font_size=40)
    tower = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3000, 400, 3), dtype=np.uint8))
    pictures = [page, page.crop((0, 0, 400, 1200)), page.rotate(180), tower]
    assert [overview(one).height for one in pictures] == [600, 1200, 3000, 3000]


def test_the_prompt_is_in_smolvlms_format(model, processor):
    backbone, (features,) = model.backbone, model.encode_images(**processor(images=LARGE, tiles=4))["image_features"]
    (prefix,) = backbone.prefixes([DecoderInput(features, None, "", [])])
    border, image = "<fake_token_around_image>", "<image>" * 4
    rows = ["".join(f"{border}<row_{row}_col_{column}>{image}" for column in (1, 2)) + "\n" for row in (1, 2)]
    text = f"<|im_start|>User:{''.join(rows)}\n{border}<global-img>{image}{border}"
    ids = torch.tensor(backbone.tokenizer.encode(text, split_special_tokens=False))
    expected = backbone.embed(ids)
    expected[ids == 5] = torch.cat([features["2x2"].flatten(0, 2), features["whole"]])
    assert torch.equal(prefix[: len(ids)], expected)


def test_each_row_reads_the_tiles_of_its_style_or_call(captioner, processor, photos, watch):
    one, four = (captioner(LARGE, style="negative", tiles=count) for count in (1, 4))
    assert one != four
    tokens = captioner.model.generate(**processor(images=LARGE, tiles=4), style="negative")
    assert processor.decode(tokens[0]) == four[0]["generated_text"]
    plain, passes = captioner(LARGE), watch(captioner.model.backbone.model.base_model.vision_model)
    captioner.model.style_bank.update("negative", tiles=4)
    assert (captioner(LARGE), len(passes)) == (plain, 1)
    assert (captioner(LARGE, style=["factual", "negative"]), len(passes)) == (plain + four, 1 + 5)
    small = tiny.photo(1, (30, 20))
    batch = captioner([{"image": LARGE, "tiles": 1}, small, LARGE], style="negative", batch_size=3)
    assert batch == [one, captioner(small, style="negative", tiles=1), four]


def test_a_styles_tiles_are_saved_and_evaluated(captioner, tmp_path):
    captioner.model.style_bank.update("factual", tiles=4)
    captioner.save_pretrained(tmp_path)
    pictures = [LARGE, tiny.photo(8, (90, 70))]
    rows = [{"image": one, "caption": captioner(one, tiles=4)[0]["generated_text"]} for one in pictures]
    assert evaluate_captions(rows, model=tmp_path, clip_score=False)["factual"]["rouge_l"] == pytest.approx(100)


def test_the_command_and_a_manifest_take_tiles(caption, captioner, tmp_path):
    for name in "abc":
        LARGE.save(tmp_path / f"{name}.png")
    (tmp_path / "list.csv").write_text("file_name,Tiles\na.png,1\nb.png,\nc.png,ceramic")
    assert caption(tmp_path / "list.csv", "--tiles", 4, "--output", tmp_path / "out.jsonl")[0] == 0
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    texts = [" ".join(captioner(LARGE, tiles=count)[0]["generated_text"].split()) for count in (1, 4, 4)]
    assert ([row["caption"] for row in rows], rows[2]["Tiles"]) == (texts, "ceramic")


def test_a_tiles_column_of_the_users_own_is_only_copied(caption, captioner, tmp_path):
    for name in "ab":
        LARGE.save(tmp_path / f"{name}.png")
    (tmp_path / "list.csv").write_text("file_name,tiles\na.png,4\nb.png,48")
    status, _, said = caption(tmp_path / "list.csv", "--output", tmp_path / "out.jsonl")
    assert status == 0 and "is only copied. tiles must be from 1 to 16, not 48" in said
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    text = " ".join(captioner(LARGE)[0]["generated_text"].split())
    assert [(row["caption"], row["tiles"]) for row in rows] == [(text, "4"), (text, "48")]


@pytest.mark.parametrize("tiles", [0, 17, 2.5, True, "4"])
def test_a_bad_number_is_refused(captioner, tiles):
    with pytest.raises((ValueError, TypeError), match="tiles must be"):
        captioner(LARGE, tiles=tiles)


@pytest.mark.families("blip", "text-only")
def test_a_backbone_that_has_no_tiles_says_so(pristine_checkpoint):
    with pytest.raises(ValueError, match="needs a SmolVLM backbone"):
        pipeline("image-to-text", model=pristine_checkpoint, device="cpu", tiles=4)
