"""What is asked for when steering has failed."""

from dataclasses import replace

import pytest
import torch

from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.generation.request import Request
from hf_prompt_caption.modeling.captioning import generate_captions
from hf_prompt_caption.modeling.entities import Entities
from hf_prompt_caption.modeling.searching import Row
from hf_prompt_caption.modeling.second_tries import second_try
from hf_prompt_caption.text.plain_words import PLAIN_SHARES
from hf_prompt_caption.text.sentences import split_words
from hf_prompt_caption.text.wording import Wording

PLAIN = Request(0, "factual")


def after(model, text, asked=PLAIN, **decoding):
    row = Row(replace(asked, decoding=Decoding(**decoding)), None, Entities([], []), None)
    return second_try(model, asked, row, model.backbone.token_index.encode(text))


def test_a_name_that_cannot_be_placed_leaves_the_unsteered_caption(captioner, photos):
    unsaid = {"entities": ["Qzxqzxqzxqzx Jjwjjwjjw"], "max_new_tokens": 5}
    for (steered,), (plain,) in zip(
        captioner(photos, **unsaid), captioner(photos, **unsaid | {"entities": []}), strict=True
    ):
        assert (steered["generated_text"], steered["missing_entities"]) == (plain["generated_text"], unsaid["entities"])


def test_only_the_names_that_were_said_are_steered_to_again(model):
    asked = replace(PLAIN, entities=["dog", "kayak"])
    assert after(model, "a dog in a room", asked).entities == ["dog"]
    assert after(model, "a dog in a kayak", asked) is None
    assert after(model, "a dog in a room", asked, second_tries=False) is None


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
    asked = replace(PLAIN, prompt=prompt, wording=Wording(banned_words=("dog",)))
    assert after(model, text, asked) == (replace(asked, common_words=True) if again else None)


def test_that_search_has_only_common_words_and_leaves_other_rows_free(model, processor, photos):
    pixels = processor(images=photos[0])
    free, held = generate_captions(model, [PLAIN, replace(PLAIN, common_words=True)], pixels, {})
    assert free.tokens == generate_captions(model, [PLAIN], pixels, {})[0].tokens
    words = split_words(processor.decode(held.tokens))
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
    row = Row(replace(PLAIN, decoding=Decoding(sure_entity=0.9)), None, Entities(["dog"], [score]), None)
    again = second_try(model, PLAIN, row, model.backbone.token_index.encode(text), torch.tensor([seen]))
    assert again == (replace(PLAIN, prompt="a man with a dog") if overruled else None)
