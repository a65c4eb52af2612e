"""What the recipes make of their data before the voices learn from it."""

import random

import pytest
import torch

from hf_prompt_caption.runtime.kernels import HAS_ONEDNN
from hf_prompt_caption.text.sentences import split_words
from recipes.building.closings import Topics, closing_rows
from recipes.building.mistyping import mistyped
from recipes.building.rounded_training import rounded
from recipes.measuring.measure_voices import DESCRIPTIONS
from recipes.photos import DATA, read_jsonl


@pytest.mark.parametrize("seed", range(20))
def test_a_slip_changes_one_word_and_never_a_quotation(seed):
    draft, chance = "Two giraffes standing near a wooden fence.", random.Random(seed)
    assert len(set(split_words(draft)) - set(split_words(mistyped(draft, chance)))) == 1
    assert mistyped('A sign that says "Danger ahead".', chance) == 'A sign that says "Danger ahead".'


@pytest.mark.parametrize(
    ("caption", "word"),
    [("A man on a street with a dog.", "dog"), ("A hot dog on a plate.", "hot dog"), ("A cat on a laptop.", "cat")],
)
def test_a_closing_is_on_the_most_telling_thing(caption, word):
    topics = Topics()
    assert word in topics.rows[topics.place_of(caption)]["words"]


def test_each_voice_closes_a_scene_in_its_own_way():
    rows = closing_rows(["A brown dog asleep on a rug.", "not a plain caption of a dog"], ["photo.jpg"], 1)
    assert {row["style"]: row["captions"] for row in rows} == {
        "positive": ["A brown dog asleep on a rug, a heartwarming sight for any dog lover."],
        "negative": ["A brown dog asleep on a rug, with all the tiresome bother that dogs bring."],
    }


def test_the_descriptions_that_are_read_were_not_trained_on():
    files = ("descriptions", "editor_descriptions")
    trained = [row["description"].lower() for name in files for row in read_jsonl(DATA / f"{name}.jsonl.bz2")]
    assert len(trained) > 3000 and not [one for one in trained for test in DESCRIPTIONS if test in one]


@pytest.mark.skipif(not HAS_ONEDNN, reason="needs oneDNN on an x86 processor")
def test_gradients_in_8_bits_are_close_to_the_exact_ones():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.GELU(), torch.nn.Linear(512, 256))
    layers.device, layers.get_output_embeddings = torch.device("cpu"), lambda: None
    inputs = torch.randn(2, 5, 256, requires_grad=True)

    def gradient():
        return torch.autograd.grad(layers(inputs).square().sum(), inputs)[0]

    exact = gradient()
    with rounded(layers):
        assert 0 < (gradient() - exact).norm() / exact.norm() < 0.05
    assert torch.equal(gradient(), exact)
