"""What is particular to the BLIP family."""

import pytest
import tiny
import torch
from transformers import BlipForConditionalGeneration
from voices import set_search

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor

pytestmark = pytest.mark.families("blip")


@pytest.fixture
def bare(backbone_folder):
    return PromptCaptionModel(PromptCaptionConfig(backbone=backbone_folder, dual_encoder=None))


@pytest.fixture
def stock(backbone_folder):
    return BlipForConditionalGeneration.from_pretrained(backbone_folder)


@pytest.mark.parametrize("beams", [1, 3])
def test_with_no_style_and_no_entities_it_gives_blips_tokens(bare, stock, photos, beams):
    captions = set()
    for photo in photos:
        inputs = {**PromptCaptionProcessor.from_model(bare)(images=photo), "num_beams": beams, "max_new_tokens": 12}
        ours = bare.generate(**inputs)
        assert ours.tolist() == stock.generate(**inputs)[:, 1:].tolist()
        captions.add(str(ours.tolist()))
    assert len(captions) > 1


def test_a_manual_style_is_blips_own_prompt(bare, stock, photos):
    bare.add_style("manual", "A photo of")
    processor = PromptCaptionProcessor.from_model(bare)
    inputs = {**processor(images=photos[0]), "num_beams": 1, "max_new_tokens": 8}
    prompt = torch.tensor([processor.tokenizer.encode("A photo of")])
    theirs = stock.generate(**inputs, input_ids=prompt)
    assert bare.generate(**inputs).tolist() == theirs[:, prompt.shape[1] - 1 :].tolist()


@pytest.mark.parametrize(
    ("tune", "caption", "taught"),
    [
        ("prompts", 'A "dog", (two) cats: fun! A well-fed dog.', "A dog, two cats fun A well-fed dog"),
        ("prompts", "...", "..."),
        ("style-lora", "A dog.", "A dog"),
        ("lora", "A dog.", "A dog."),
    ],
)
def test_a_frozen_blip_is_not_taught_marks_that_it_cannot_write(make_trainer, processor, photos, tune, caption, taught):
    trainer = make_trainer([{"image": photos[0], "caption": caption}], tune=tune)
    assert trainer._prepared(trainer.train_dataset)[0]["labels"] == processor(text=taught)["labels"][0].tolist()


def test_sentences_alone_are_refused(make_trainer):
    with pytest.raises(ValueError, match="needs a photo with each caption"):
        make_trainer(tiny.SENTENCES)


def test_a_prompt_that_outruns_the_positions_is_refused(model, processor, photos):
    with pytest.raises(ValueError, match="reads at most 512"):
        model.generate(**processor(images=photos[0]), prompt="q " * 600)


def test_the_processor_and_the_word_count_read_marks_without_spaces(model, processor):
    ids = processor(text="A man's t-shirt")["labels"][0, 0]
    assert processor.decode(ids) == model.backbone.token_index.decode(ids) == "A man's t-shirt"


def test_a_checkpoint_can_ask_for_a_capital_and_a_full_stop(model, tmp_path):
    model.processor_settings |= {"format_version": 2, "sentence_case": True}
    model.save_pretrained(tmp_path)
    processor = PromptCaptionProcessor.from_model(PromptCaptionModel.from_pretrained(tmp_path))
    labels = [processor(text=text)["labels"][0, 0] for text in ("a dog", "a dog,", "a dog!")]
    assert processor.batch_decode([*labels, labels[0][:-1], labels[0][-1:]]) == [
        "A dog.",
        "A dog.",
        "A dog!",
        "A dog",
        "",
    ]


def test_a_new_style_keeps_out_the_tokens_that_its_parent_does(model):
    set_search(model, "factual", suppress_tokens=[7])
    model.add_style("mine", init_from="factual")
    assert model.style_bank["mine"].decoding.generate_kwargs == {"suppress_tokens": [7]}
