"""A LoRA that belongs to a style, and voices that rewrite a whole draft."""

import json

import pytest
import tiny
import torch
from peft import PeftModel
from transformers import AutoModelForImageTextToText
from voices import give_lora, make_rewriter, texts

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.modeling.style import Rewording
from hf_prompt_caption.modeling.style_lora import applied
from hf_prompt_caption.runtime.kernels import HAS_ONEDNN
from hf_prompt_caption.writers.local import LocalWriter


@pytest.mark.families
def test_it_changes_only_its_own_style_in_a_mixed_batch_and_once_saved(model, photos, tmp_path):
    before = texts(model, photos, ["factual", "negative"])
    give_lora(model, "negative")
    after = texts(model, photos, ["factual", "negative"])
    assert [pair[0] for pair in after] == [pair[0] for pair in before]
    assert [pair[1] for pair in after] != [pair[1] for pair in before]
    assert texts(model, photos, "negative") == [pair[1:] for pair in after]
    model.export(tmp_path / "out")
    assert texts(PromptCaptionModel.from_pretrained(tmp_path / "out"), photos, ["factual", "negative"]) == after


def test_stock_peft_reads_it(model, backbone_folder, tmp_path):
    lora, tokens = give_lora(model, "negative"), torch.tensor([[9, 12, 15]])
    model.save_style("negative", tmp_path / "style")
    plain = AutoModelForImageTextToText.from_pretrained(backbone_folder)
    without = plain(input_ids=tokens).logits
    stock = PeftModel.from_pretrained(plain, tmp_path / "style/lora")(input_ids=tokens).logits
    with applied(lora):
        torch.testing.assert_close(model.backbone.model(input_ids=tokens).logits, stock)
    assert not torch.allclose(stock, without)


def test_a_shared_one_is_stored_once_and_goes_with_a_single_style(model, pristine_checkpoint, photos, tmp_path):
    give_lora(model, "factual", "negative")
    model.save_pretrained(tmp_path / "all")
    assert [path.parent.name for path in tmp_path.glob("all/styles/*/lora")] == ["factual"]
    bank = PromptCaptionModel.from_pretrained(tmp_path / "all").style_bank
    assert bank.lora("negative") is bank.lora("factual") is not None
    model.save_style("negative", tmp_path / "one")
    other = PromptCaptionModel.from_pretrained(pristine_checkpoint)
    other.load_style(tmp_path / "one", "alone")
    other.load_style(tmp_path / "all", "inside", subfolder="styles/negative")
    assert texts(other, photos, "alone") == texts(other, photos, "inside") == texts(model, photos, "negative")


def test_a_damaged_one_is_named(model, tmp_path):
    give_lora(model, "negative")
    model.save_pretrained(tmp_path)
    path = tmp_path / "styles/negative/lora/adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"r": 3}))
    with pytest.raises(OSError, match=r"adapter_model.safetensors.*not a LoRA of rank 3"):
        PromptCaptionModel.from_pretrained(tmp_path)


@pytest.mark.skipif(not HAS_ONEDNN, reason="needs oneDNN on an x86 processor")
def test_int8_applies_it(model, pristine_checkpoint, photos, tmp_path):
    give_lora(model, "negative")
    model.save_pretrained(tmp_path)
    own, plain = (PromptCaptionModel.from_pretrained(one, dtype="int8") for one in (tmp_path, pristine_checkpoint))
    assert texts(own, photos, "factual") == texts(plain, photos, "factual")
    assert texts(own, photos, "negative") != texts(plain, photos, "negative")


def test_without_aids_a_style_is_its_prompt_alone(model, processor, photos):
    inputs = {**processor(images=photos), "style": "negative", "decoding_aids": False}
    before = model.generate(**inputs)
    give_lora(model, "negative")
    make_rewriter(model)
    model.set_cues("negative", ["a dog"])
    assert torch.equal(model.generate(**inputs), before)


@pytest.mark.families
def test_training_one_lowers_the_loss_and_leaves_a_shared_one(make_trainer, model, rows, photos, tmp_path):
    give_lora(model, "factual", "negative")
    model.save_pretrained(tmp_path / "start")
    settings = {"learning_rate": 0, "backbone_learning_rate": 0.003, "num_train_epochs": 10}  # The prompt stays.
    trainer = make_trainer(rows, rows, tmp_path / "start", style="negative", tune="style-lora", **settings)
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    assert texts(trainer.model, photos, ["factual", "manual"]) == texts(model, photos, ["factual", "manual"])


@pytest.mark.parametrize("whole", [False, True])
def test_a_voice_of_a_released_checkpoint_keeps_its_captions_when_its_drafter_gets_a_new_lora(model, photos, whole):
    model.style_bank.update("negative", rewords=Rewording("factual", whole_sentence=whole, lends_lora=True))
    before = texts(model, photos, "negative")
    give_lora(model, "factual")
    assert texts(model, photos, "negative") == before


def test_a_whole_draft_is_written_with_the_voices_lora_and_stands_in_for_the_photo(model, processor, photos):
    give_lora(model, "factual", "negative")
    make_rewriter(model)
    inputs = processor(images=photos)
    captions = model.captioner()(model.requests(inputs, {"style": "negative"}, {}))
    plain = model.generate(**inputs, style="factual", num_beams=4)
    drafts = [text.strip() for text in processor.batch_decode(plain)]
    assert [caption.prompt.reworded for (caption,) in captions] == drafts
    for row, draft in zip(LocalWriter(model).decoder_inputs([own[0].prompt for own in captions]), drafts, strict=True):
        torch.testing.assert_close(row[0], model.backbone.stand_in(draft))


@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_rewriting_voice_learns_from_pairs(make_trainer, model, rows, tmp_path, checkpointing):
    give_lora(model, "negative")
    make_rewriter(model)
    model.save_pretrained(tmp_path / "start")
    trainer = make_trainer(rows, rows, tmp_path / "start", style="negative", activation_checkpointing=checkpointing)
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    assert trainer.model.style_bank["negative"].rewords_sentences


def test_on_sentences_a_rewriting_voice_starts_from_its_prompt_and_says_so(make_trainer, model, tmp_path, capsys):
    give_lora(model, "negative")
    make_rewriter(model)
    model.save_pretrained(tmp_path / "start")
    bank = make_trainer(tiny.SENTENCES, model=tmp_path / "start", style="negative").model.style_bank
    assert (bank.lora("negative"), bank["negative"].rewords_sentences) == (None, False)
    assert "negative: training starts from the prompt alone" in capsys.readouterr().err
