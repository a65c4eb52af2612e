"""What is asked for when steering has failed."""

from dataclasses import replace

import pytest

from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.generation.request import Request
from hf_prompt_caption.modeling.entities import Entities
from hf_prompt_caption.modeling.searching import Row
from hf_prompt_caption.modeling.second_tries import second_try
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
    ("text", "prompt", "banned"),
    [("a treedog in a room", "", ("dog", "tree")), ("a tree in a room", "", None), ("a treedog", "a treedog", None)],
)
def test_a_word_made_to_get_round_a_ban_is_banned_too(model, text, prompt, banned):
    again = after(model, text, replace(PLAIN, prompt=prompt, wording=Wording(banned_words=("dog",))))
    assert (again and again.wording.banned_words) == banned
