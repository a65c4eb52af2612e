"""Styles in a user's voice: finding its words, steering towards them, and rewording a draft."""

from dataclasses import replace

import pytest
import tiny
from fakes import FakeWriter, requests_of, written_by
from transformers import pipeline
from voices import set_search

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.text.constraints import RequiredNames, find
from hf_prompt_caption.training.voice import Voice


@pytest.fixture
def trained(make_trainer):
    trainer = make_trainer(tiny.SENTENCES, max_steps=2)
    trainer.train()
    set_search(trainer.model, "mine", max_new_tokens=8)
    return trainer.model


def test_a_voices_words_are_found_without_a_list():
    evidence = Voice(tiny.SENTENCES, tiny.NAMES).evidence
    assert {"arr", "be", "yonder"} <= evidence.keys()
    assert evidence.keys().isdisjoint([*tiny.NAMES, "sitting"])


def test_plain_captions_get_no_steering():
    nouns = "man woman dog cat bus train table plate street field beach kitchen".split()
    plain = [f"A {first} next to a {second}." for first, second in zip(nouns, nouns[::-1], strict=True)]
    plain = [
        text.replace("next to", word) for text, word in zip(plain, "on in with near by at".split() * 2, strict=True)
    ]
    assert Voice(plain, nouns).steering(1.0, varied=True) == {}


def test_words_of_plain_captions_cost_a_penalty_but_things_do_not():
    voice = Voice([f"Arr, yonder be treasure number {n}." for n in range(100)], ["table"])
    words = voice.steering(1.0, varied=True)
    assert words["sitting"][:2] == [0, 0]
    assert words["sitting"][2] > 1
    assert words.keys().isdisjoint(["table", "man"])
    assert "sitting" not in voice.steering(1.0, varied=False)


@pytest.mark.parametrize(("given", "named"), [([], ["dogs", "kayak"]), (["violin"], ["violin"])])
def test_a_drafts_first_things_are_kept_unless_the_user_names_others(trained, given, named):
    writer = FakeWriter("A man with dogs in a kayak by a tree.")
    trained.set_vocabulary(["man", "dog", "kayak", "tree"])
    written_by(writer, trained, *requests_of(trained, style="mine", entities=given))
    voice = next(prompt for prompt in writer.prompts if prompt.reworded is not None)
    assert (list(find(voice.constraints, RequiredNames).names), voice.reworded) == (named, "man, dogs, kayak, tree")


def test_the_style_sees_a_photo_only_through_the_draft(trained, photos):
    captioner = pipeline("image-to-text", model=trained, style="mine", entities=[])
    before = captioner(photos, batch_size=4)
    assert before == [captioner(photo) for photo in photos]
    assert before[0] != before[1]
    set_search(trained, "factual", sequence_bias=[[trained.backbone.tokenize(" dog"), 99.0]])
    assert captioner(photos[0]) == captioner(photos[1])
    unaided = {"generate_kwargs": {"decoding_aids": False}}
    assert captioner(photos[0], **unaided) != captioner(photos[1], **unaided)


def test_the_style_that_drafts_travels_with_it(trained, photos, tmp_path):
    trained.export(tmp_path / "export", styles=["mine"])
    exported = PromptCaptionModel.from_pretrained(tmp_path / "export")
    assert exported.styles == ["mine", "factual"]
    assert pipeline("image-to-text", model=exported)(photos, style="mine") == pipeline("image-to-text", model=trained)(
        photos, style="mine"
    )
    trained.save_style("mine", tmp_path / "style")
    with pytest.raises(ValueError, match="rewords the captions of 'factual'"):
        PromptCaptionModel(trained.config).load_style(tmp_path / "style")


def test_with_no_other_style_it_drafts_for_itself(make_trainer, photos):
    trainer = make_trainer(tiny.SENTENCES, tune="lora", max_steps=2)
    trainer.train()
    assert trainer.model.style_bank["mine"].rewords.style == ""
    first, second = pipeline("image-to-text", model=trainer.model, entities=[], max_new_tokens=8)(photos[:2])
    assert first != second


def test_photos_end_the_drafting_and_a_shipped_style_keeps_its_decoding(make_trainer, trained, model, rows, tmp_path):
    trained.save_pretrained(tmp_path / "start")
    rows = [row | {"captions": tiny.SENTENCES[n::4]} for n, row in enumerate(rows)]
    trainer = make_trainer({"mine": rows, "negative": rows}, model=tmp_path / "start", max_steps=1)
    trainer.train()
    style = trainer.model.style_bank["mine"]
    assert (style.rewords, style.steering.voice_words.words["arr"][1:]) == (None, [1, 0])
    uncalibrated = replace(model.style_bank["negative"], calibration={})  # That was fitted to the former weights.
    assert replace(trainer.model.style_bank["negative"], training=()) == uncalibrated
