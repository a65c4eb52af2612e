"""A style in words: where it goes, and when it is refused."""

from dataclasses import replace

import pytest
from fakes import FakeWriter, requests_of, written_by
from voices import give_editor, give_lora

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.records import Picture
from hf_prompt_caption.captioning.requests import requests_for
from hf_prompt_caption.modeling.style_bank import VOICER
from hf_prompt_caption.text.constraints import BannedWords, Guard, find
from hf_prompt_caption.text.languages import asks_for_another_language


def prompts_of(model, instruction, *texts):
    styles = replace(model.captioner().styles, asks_for_manner=lambda text: text != "Name the breed.")
    options = {"instruction": instruction, "entities": [], "confidence": True}
    (caption,) = written_by(
        writer := FakeWriter(*texts), model, *requests_for(Picture(), options, model.config, styles)
    )
    assert caption.confidence is None
    return writer.prompts


def test_a_manner_goes_to_the_voicer_and_a_question_to_the_picture_and_both_are_guarded(model):
    give_editor(model)
    draft, manner = prompts_of(model, "sarcastic", "A dog on a rug.", "Oh good, a dog on a rug.")
    assert (draft.style.name, manner.reworded) == ("factual", "A dog on a rug.")
    assert (manner.adapter.lora, manner.hard_prompt) == (VOICER, "Style: sarcastic")
    assert model.backbone.tokenize(" A")[0] in manner.settings.generate_kwargs["begin_suppress_tokens"]
    (question,) = prompts_of(model, "Name the breed.", "A poodle.")
    assert (question.reworded, question.hard_prompt) == (None, "Name the breed.")
    assert find(manner.constraints, Guard) and find(question.constraints, Guard)


def test_a_described_caption_that_loses_its_draft_is_made_to_open_as_the_draft_does(model):
    give_editor(model)
    prompts = prompts_of(model, "sarcastic", "A brown dog on a rug.", "Oh, wonderful.")
    assert [prompt.opening for prompt in prompts] == ["", "", "Oh, a brown dog"]


def test_a_caption_that_only_names_its_genre_is_written_again_but_an_order_may_be_quoted(model):
    give_editor(model)
    *_, again = prompts_of(model, "a movie trailer", "A dog on a rug.", "A dog on a rug. This is a movie trailer.")
    assert set(find(again.constraints, BannedWords).words) == {"movie", "trailer"}
    assert len(prompts_of(model, "Sell our summer sale", "A dog on a rug.", "A dog on a rug at our summer sale.")) == 2


@pytest.mark.parametrize(
    ("instruction", "is_manner"),
    [("a tax auditor", True), ("Like a cat", True), ("a list of the tools", False), ("a short description", False)],
)
def test_a_genre_is_a_manner_whatever_the_editor_says(model, instruction, is_manner):
    styles = replace(model.captioner().styles, asks_for_manner=lambda text: False)
    assert (styles.instructed(instruction).rewords is not None) == is_manner


def test_only_an_editor_that_has_learned_descriptions_and_has_a_voicer_beside_it_is_asked(model, tmp_path):
    give_editor(model)
    assert model.captioner().styles.asks_for_manner is None
    model.config.editor_tasks = ("descriptions",)
    assert model.captioner().styles.asks_for_manner is None
    give_lora(model, VOICER, "negative", seed=1)
    model.save_pretrained(tmp_path / "model")
    again = PromptCaptionModel.from_pretrained(tmp_path / "model")
    assert again.style_bank.lora("negative") is again.style_bank.lora(VOICER) is not None
    assert again.captioner().styles.asks_for_manner("sarcastic") == model.captioner().styles.asks_for_manner(
        "sarcastic"
    )


@pytest.mark.parametrize(
    "instruction",
    [
        "Write the caption in Spanish.",
        "in german, please",
        "French",
        "Translate it into Japanese",
        "Write a short Italian caption.",
        "Describe la imagen en español",
        "Answer in simple Dutch.",
        "Опиши картинку",
    ],
)
def test_another_language_is_refused_with_the_way_to_get_it(model, instruction):
    with pytest.raises(ValueError, match=r"only English.*`writer`"):
        requests_of(model, instruction=instruction)


@pytest.mark.parametrize(
    "instruction",
    [
        "in a French accent",
        "What does the Spanish sign say?",
        "like an Italian chef",
        "in plain English",
        "Polish it up",
    ],
)
def test_a_mere_mention_of_a_language_is_not(instruction):
    assert not asks_for_another_language(instruction)


def test_a_backbone_that_follows_no_instruction_says_so(model):
    with pytest.raises(ValueError, match=r"cannot follow an instruction.*`writer`"):
        replace(model.captioner().styles, instructions="none").instructed("sarcastic")
