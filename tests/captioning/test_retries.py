"""What is asked for when a check finds a flaw."""

from dataclasses import replace

import pytest
import torch
from fakes import FakeWriter, requests_of, written_by

from hf_prompt_caption.captioning.encoder import PictureEncoder
from hf_prompt_caption.captioning.prompts import make_prompt
from hf_prompt_caption.captioning.records import Candidate, Fact, Picture
from hf_prompt_caption.text.constraints import CommonWords
from hf_prompt_caption.text.plain_words import PLAIN_SHARES
from hf_prompt_caption.text.sentences import split_words


def retry_after(model, request, text, facts=()):
    """What the model's checks ask for in place of this caption, or None."""
    captioner = model.captioner()
    candidates = [Candidate(text, make_prompt(request, facts, captioner.styles))]
    for check in captioner.checks:
        candidates = check(request, candidates)
    return next((flaw.retry for flaw in candidates[0].flaws), None)


def test_a_name_that_cannot_be_placed_leaves_the_unsteered_caption(captioner, photos):
    unsaid = {"entities": ["Qzxqzxqzxqzx Jjwjjwjjw"], "max_new_tokens": 5}
    for (steered,), (plain,) in zip(
        captioner(photos, **unsaid), captioner(photos, **unsaid | {"entities": []}), strict=True
    ):
        assert (steered["generated_text"], steered["missing_entities"]) == (plain["generated_text"], unsaid["entities"])


def test_only_the_names_that_were_said_are_steered_to_again(model):
    (asked,) = requests_of(model, entities=["dog", "kayak"])
    assert retry_after(model, asked, "a dog in a room").entities == ("dog",)
    assert retry_after(model, asked, "a dog in a kayak") is None
    assert retry_after(model, replace(asked, style=replace(asked.style, checks=())), "a dog in a room") is None


@pytest.mark.parametrize(
    ("text", "prompt", "again"),
    [
        ("a treedog in a room", "", True),
        ("a dograd in a room", "", True),
        ("a doggle in a room", "", True),
        ("a tree in a doorway", "", False),
        ('a sign that says "Dogberry"', "", False),
        ("a treedog", "a treedog", False),
    ],
)
def test_a_word_made_to_get_round_a_ban_is_followed_by_a_search_of_common_words(model, text, prompt, again):
    (asked,) = requests_of(model, prompt=prompt, banned_words=["dog"])
    assert retry_after(model, asked, text) == (replace(asked, constraints=(CommonWords(),)) if again else None)


def test_that_search_has_only_common_words_and_leaves_other_rows_free(model, processor, photos):
    (plain,) = requests_of(model, PictureEncoder(model).picture_of(photos[0], processor, [1]))
    (free,), (common,) = model.captioner()([plain, replace(plain, constraints=(CommonWords(),))])
    assert free.tokens == model.captioner()([plain])[0][0].tokens
    words = split_words(processor.decode(common.tokens))
    assert words
    assert set(words) <= PLAIN_SHARES.keys()


@pytest.mark.parametrize(
    ("text", "score", "seen", "overruled"),
    [
        ("a man with a cat", 0.96, [0.2, -0.1], True),
        ("a man with a cat", 0.8, [0.2, -0.1], False),
        ("a man with a cat", 0.96, [0.2, 0.1], False),
        ("a man with a kayak", 0.96, [0.2, -0.1], False),
        ("a cat and a dog", 0.96, [0.2, -0.1], False),
    ],
    ids=["a rival", "not sure", "also seen", "another kind", "both said"],
)
def test_a_sure_name_overrules_only_an_unseen_thing_of_its_kind(model, text, score, seen, overruled):
    model.retriever.names = ("dog", "cat", "kayak")
    model.retriever.vectors = torch.tensor([[1.0, 0.0], [0.9, 0.436], [0.0, 1.0]])
    model.style_bank.update("factual", sure_entity=0.9)
    (asked,) = requests_of(model, Picture(encodings={"image_embeds": torch.tensor(seen)}))
    again = retry_after(model, asked, text, [Fact("object", "dog", score)])
    assert again == (replace(asked, opening="a man with a dog") if overruled else None)


def test_a_retry_is_written_and_its_caption_is_the_answer(model):
    writer = FakeWriter("A dog in a room.", "A dog.")
    (caption,) = written_by(writer, model, *requests_of(model, entities=["dog", "kayak"]))
    assert [prompt.hard_prompt for prompt in writer.prompts] == [
        "There are dog, kayak in the image.",
        "There are dog in the image.",
    ]
    assert (caption.text, caption.flaws) == ("A dog.", ())
