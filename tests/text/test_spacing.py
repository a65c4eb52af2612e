"""Captions come back from a tokenizer spaced as they were written."""

import random

import pytest
import tiny

from hf_prompt_caption.text.spacing import close_up, read_tokens

WRITTEN = [
    "a person's hand",
    "a black-and-white t-shirt",
    "it isn't five o'clock",
    "the dogs' bowls",
    "a 3.5 inch disk for $1,000 at 10:30",
    "a cat (asleep); a dog: 100% awake",
    "a washer/dryer, and a sink.",
]


@pytest.mark.parametrize("caption", WRITTEN)
def test_word_pieces_give_back_the_caption(caption):
    words = tiny.word_pieces()
    assert read_tokens(words, words.encode(caption)) == caption


def test_a_quotation_is_not_taken_for_a_possessive():
    assert close_up("a sign says ' stop ' in red") == "a sign says ' stop ' in red"


def test_other_tokenizers_keep_their_spaces():
    words, caption = tiny.tokenizer(), "a dog - a cat"
    assert read_tokens(words, words.encode(caption)).strip() == caption


def test_only_spaces_are_taken_out():
    draw = random.Random(0)
    for _ in range(500):
        text = " ".join(draw.choices(["dogs", "s", "t", "3", "000", *"'-/.,:;%()$"], k=draw.randint(0, 8)))
        assert close_up(text).replace(" ", "") == text.replace(" ", "")
