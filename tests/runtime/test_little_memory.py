"""What lets a large backbone run on a small card: 4-bit weights, smaller pictures and smaller batches."""

import json

import pytest
import tiny
import tiny_chat
import torch
from transformers import pipeline

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor
from hf_prompt_caption.captioning.captioner import Captioner
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.runtime.devices import cast_weights, four_bits

FOUR_BITS = {"quantization_config": four_bits(torch.device("cpu")), "device": "cpu"}


@pytest.fixture(autouse=True)
def general_kernel(monkeypatch):
    """bitsandbytes' kernel for AVX-512 with bfloat16 fails on layers narrower than a block, as the tiny ones are."""
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: False)


def packed(model):
    return {name: weight.clone() for name, weight in model.named_parameters() if weight.dtype == torch.uint8}


@pytest.fixture
def memory_for(monkeypatch):
    """Returns the sizes of the batches that were tried."""

    def limit(most):
        tried, write = [], Captioner.__call__

        def limited(self, requests):
            tried.append(len(requests))
            if len(requests) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return write(self, requests)

        monkeypatch.setattr(Captioner, "__call__", limited)
        return tried

    return limit


def test_a_batch_is_halved_until_it_fits_and_stays_so(captioner, photos, memory_for):
    expected, tried = captioner(photos * 3), memory_for(2)
    assert captioner(photos * 3, batch_size=8) == expected
    assert tried == [8, 4, 2, 2, 2, 2, 2, 2]


def test_one_picture_that_does_not_fit_is_an_error(captioner, photos, memory_for):
    memory_for(0)
    with pytest.raises(torch.OutOfMemoryError):
        captioner(photos, batch_size=4)


def test_a_new_qwen_reduces_a_phone_photo_and_a_saved_one_keeps_its_size_and_styles(tmp_path):
    (tmp_path / "backbone").mkdir()
    config = PromptCaptionConfig(backbone=tiny_chat.save(tiny_chat.qwen3_vl, tmp_path / "backbone"), dual_encoder=None)
    new, old = PromptCaptionModel(config), PromptCaptionModel(config)
    assert PromptCaptionProcessor.from_model(new).settings["images"]["pixel_values"]["size"] == 896
    old.config.image_size = None  # As in 0.1.0.
    old.add_style("mine", length=2)
    old.save_pretrained(tmp_path / "old")
    old.save_style("mine", tmp_path / "style")
    assert PromptCaptionModel.from_pretrained(tmp_path / "old").config.image_size is None
    assert new.load_style(tmp_path / "style") == "mine"


@pytest.mark.parametrize("tune", ["prompts", "style-lora", "lora"])
def test_a_style_trains_on_4_bits_and_opens_without(pristine_checkpoint, make_trainer, rows, photos, tmp_path, tune):
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, **FOUR_BITS)
    before = packed(model)
    assert before and not packed(model.retriever)
    cast_weights(model.backbone.model, torch.float32)
    assert pipeline("image-to-text", model=model)(photos[0])[0]["generated_text"]
    trainer = make_trainer(rows, rows, model, tune=tune, num_train_epochs=4)
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    assert all(map(torch.equal, before.values(), packed(model).values()))
    model.save_pretrained(tmp_path / "mine")
    again = PromptCaptionModel.from_pretrained(tmp_path / "mine")
    assert not packed(again) and again.style_bank.prompt("mine").equal(model.style_bank.prompt("mine"))


def test_a_backbone_that_was_published_in_4_bits_captions_alike(pristine_checkpoint, backbone_folder, photos, tmp_path):
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, **FOUR_BITS)
    model.backbone.source.copy_to(tmp_path / "packed", weights=False)
    model.backbone.model.save_pretrained(tmp_path / "packed")
    published = pipeline(
        "image-to-text", model=pristine_checkpoint, model_kwargs={"backbone_path": tmp_path / "packed"}
    )
    assert packed(published.model)
    assert published(photos) == pipeline("image-to-text", model=model)(photos)


def test_the_commands_take_the_flag_and_refuse_to_tune_it_in_full(
    pristine_checkpoint, caption, photo_files, rows, tmp_path, capsys
):
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, **FOUR_BITS)
    expected = pipeline("image-to-text", model=model)(photo_files[0])[0]["generated_text"]
    assert caption(photo_files[0], "--load-in-4bit", "--output", tmp_path / "out.jsonl")[0] == 0
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["caption"] == expected
    (tmp_path / "lines.txt").write_text("\n".join(tiny.SENTENCES))
    command = ["train", "--model", pristine_checkpoint, "--style", f"mine={tmp_path / 'lines.txt'}", "--load-in-4bit"]
    command += ["--output", tmp_path / "mine", "--feature-cache-dir", tmp_path / "cache", "--max-steps", 1]
    assert main([*map(str, command), "--tune", "full"]) == 2
    assert "cannot be fine-tuned in full" in capsys.readouterr().err
    assert main([*map(str, command), "--overwrite"]) == 0
