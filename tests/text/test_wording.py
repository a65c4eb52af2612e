"""Control over words: edits, banned words, limits, and seeded samples."""

import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import LogitsProcessor
from voices import set_search

from hf_prompt_caption.text.sentences import ends_in_mid_phrase, split_words
from hf_prompt_caption.text.wording import Wording


class Wants(LogitsProcessor):
    """Makes the model strongly prefer these tokens, and then the end."""

    def __init__(self, ids, end):
        self.ids = [*ids, end]

    def __call__(self, input_ids, scores):
        scores = scores.clone()
        scores[:, self.ids[min(input_ids.shape[1], len(self.ids) - 1)]] += 100
        return scores


@pytest.fixture
def say(captioner, photos):
    def caption(*pieces, beams=1, **options):
        backbone = captioner.model.backbone
        wants = Wants([token for piece in pieces for token in backbone.tokenize(piece)], backbone.end_token_id)
        settings = {"logits_processor": [wants], "num_beams": beams, "max_new_tokens": 80, "decoding_aids": False}
        return captioner(photos[0], generate_kwargs=settings, **options)[0]

    return caption


def test_edits(say):
    replace = {"dog": "ohwx dog", "ohwx": "no", "hot dog": r"snack\1"}
    result = say("Dog and dog, a hot dog, dogma, a dog's dog-sled.", replace=replace, prefix="tag", suffix=" #x")
    assert result["generated_text"] == r"tag ohwx dog and ohwx dog, a snack\1, dogma, an ohwx dog's dog-sled. #x"


@pytest.mark.parametrize(
    ("caption", "replace", "expected"),
    [
        ("A man with a man's hat.", {"man": "ohwx man"}, "An ohwx man with an ohwx man's hat."),
        ("An owl and an elk.", {"owl": "sks owl", "elk": "unicorn"}, "A sks owl and a unicorn."),
        ("A car for a day.", {"car": "SUV", "day": "hour"}, "An SUV for an hour."),
        ("A sign.", {"sign": '"open" sign'}, 'An "open" sign.'),
        ("Vitamin A pills.", {"pills": "oil"}, "Vitamin A oil."),
        ("A large dog.", {"large": ""}, "A dog."),
        ("A large, old elephant.", {"large": ""}, "An old elephant."),
        ("An old large dog.", {"old": "", "large": " "}, "A dog."),
        ("Large dogs run fast.", {"large": "", "fast": ""}, "Dogs run."),
        ("A large man.", {"large": "", "man": "ohwx man"}, "An ohwx man."),
    ],
)
def test_articles_spaces_and_capitals_follow_a_replacement(caption, replace, expected):
    assert Wording(replace=replace).edit(caption) == expected


@given(
    st.lists(st.sampled_from(["dog", "red", "owl", "on", "red,"]), min_size=1), st.sampled_from(["", "ohwx", "big cat"])
)
def test_a_replacement_leaves_no_stray_space_and_keeps_the_other_words(words, new):
    text = Wording(replace={"red": new}).edit(f"The {' '.join(words)} here.")
    assert "  " not in text and " ," not in text and "\0" not in text
    assert split_words(text) == split_words(f"The {' '.join(words)} here".replace("red", new))


def test_a_prefix_alone_is_not_a_caption(say, caption, photo_files, monkeypatch):
    assert say("Incomprehensibilities.", prefix="ohwx, ", max_chars=16)["generated_text"] == ""
    monkeypatch.setattr(Wording, "shorten", lambda *_: "")
    status, printed, notes = caption(photo_files[0], "--prefix", "ohwx, ", "--max-chars", 16)
    assert (status, printed) == (2, "")
    assert "came out empty" in notes


@pytest.mark.parametrize("narrowing", [False, True])
@pytest.mark.parametrize(
    ("pieces", "banned"),
    [
        (["A", " dog", "."], "dog"),
        (["A ", "D", "o", "G", "."], "dOg"),
        (['A "', "d", "og", '"'], "dog"),
        (["Two dogs."], "dog"),
        (["A red-square."], "red square"),
        (["A CAFÉ."], "café"),
        (["A 猫."], "猫"),
    ],
)
def test_a_banned_word_never_appears(say, captioner, pieces, banned, narrowing):
    set_search(captioner.model, "factual", narrowing)
    pattern = rf"(?i)\b{banned.replace(' ', '.')}s?\b"
    assert re.search(pattern, say(*pieces, beams=1 + narrowing)["generated_text"])
    assert not re.search(pattern, say(*pieces, beams=1 + narrowing, banned_words=[banned])["generated_text"])


@pytest.mark.families
def test_a_ban_spares_other_words_and_other_images(say, captioner, photos):
    assert say("A woman is here.", banned_words=["man"])["generated_text"] == "A woman is here."
    plain = captioner(photos[:2], batch_size=2)
    banned = [*split_words(plain[0][0]["generated_text"]), plain[0][0]["entities"][0]]
    first, second = captioner([{"image": photos[0], "banned_words": banned}, photos[1]], batch_size=2)
    assert second == plain[1]
    assert set(banned).isdisjoint([*split_words(first[0]["generated_text"]), *first[0]["entities"]])


@pytest.mark.parametrize(
    ("caption", "words", "expected"),
    [
        ("A man riding a red bicycle down a street.", 7, "A man riding a red bicycle."),
        ("A man riding a red bicycle down a street.", 5, "A man."),
        ("A black and white cat sitting on a wooden dining table.", 10, "A black and white cat sitting."),
        ("A black and white cat.", 3, "White cat."),
        ("A group of people standing next to a bus.", 7, "A group of people standing."),
        ("A plate filled with rice and a fork.", 7, "A plate filled with rice."),
        ("A plate filled with rice and a fork.", 4, "A plate."),
        ("A woman is holding an umbrella.", 5, "A woman."),
        ("A large building with a clock.", 5, "A large building."),
        ('A bus with a sign that says "out of order in town".', 10, "A bus with a sign."),
        ("A large brown dog.", 1, "Dog."),
    ],
)
def test_a_caption_is_shortened_by_whole_phrases(caption, words, expected):
    assert Wording(max_words=words).shorten(caption, cut_off=False) == expected


def test_a_caption_that_was_cut_off_loses_its_last_phrase():
    assert Wording(max_words=50).shorten("A dog sleeping on a large", cut_off=True) == "A dog sleeping."


@given(
    st.lists(
        st.sampled_from('a the dog red, on with and of holding sitting parked is black/white - "go" café'.split())
    ),
    st.integers(2, 12),
    st.integers(20, 60),
    st.booleans(),
)
def test_the_limits_always_hold_with_the_edits(words, most_words, most_chars, cut_off):
    wording = Wording("ohwx, ", "!", {"dog": "sks big dog"}, (), most_words, most_chars)
    caption = wording.shorten(" ".join(words), cut_off)
    text = wording.edit(caption)
    assert len(text) <= most_chars and max(len(text.split()), len(split_words(text))) <= most_words
    assert not caption or not ends_in_mid_phrase(caption)
    assert set(split_words(caption)) <= set(split_words(" ".join(words)))


def test_the_pipeline_meets_the_limits_and_flags_what_is_lacking(say):
    result = say("A dog on a kayak near a tree.", entities=["dog", "tree"], prefix="x, ", max_chars=25)
    assert (result["generated_text"], result["missing_entities"]) == ("x, A dog on a kayak.", ["tree"])
    assert "missing_entities" not in say("A dog.")


@pytest.mark.families
def test_seeded_samples_depend_on_the_seed_and_image_alone(captioner, photos):
    options = {"generate_kwargs": {"do_sample": True, "num_return_sequences": 3}}
    state, together = torch.get_rng_state(), captioner(photos, batch_size=4, seed=7, **options)
    assert torch.equal(torch.get_rng_state(), state)
    assert [captioner(photo, seed=7, **options) for photo in photos[::-1]] == together[::-1]
    assert captioner(photos[0], seed=8, **options) != together[0]
    assert len({result["generated_text"] for result in together[0]}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"banned_words": "dog"}, "must be a list"),
        ({"banned_words": ["!"]}, "no letter or digit"),
        ({"banned_words": ["dog"], "entities": ["Dog"]}, "has one of the banned_words"),
        ({"banned_words": ["dog"], "replace": {"cat": "a dog"}}, "has one of the banned_words"),
        ({"max_words": 2, "prefix": "two words "}, "leave no room"),
        ({"max_chars": 12, "suffix": " #tag"}, "must leave 10"),
        ({"max_words": 0}, "at least 1"),
        ({"replace": ["dog"]}, "must be a dict"),
        ({"prefix": 3}, "take text"),
        ({"seed": "x"}, "whole number"),
    ],
)
def test_what_cannot_be_met_is_refused(captioner, photos, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        captioner(photos[0], **options)
