"""These skip without CUDA. They use tiny random models, and so need no network."""

import pytest
import tiny
import torch
from transformers import pipeline

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments

pytestmark = [pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"), pytest.mark.families]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_close_to_float32(pristine_checkpoint, model, processor, photos, dtype):
    half = PromptCaptionModel.from_pretrained(pristine_checkpoint, device="cuda", dtype=dtype)
    batch = processor(images=photos, text=["A dog."] * len(photos))
    assert half(**batch, entities=[]).loss.item() == pytest.approx(model(**batch, entities=[]).loss.item(), rel=0.05)


def test_generation_gives_the_cpus_captions(pristine_checkpoint, captioner, photos):
    on_gpu = PromptCaptionModel.from_pretrained(pristine_checkpoint, device="cuda", dtype="float32")
    options = {"style": on_gpu.styles, "entities": ["dog"], "batch_size": 4}
    with torch.backends.cudnn.flags(enabled=False):  # Its convolutions round to TF32.
        assert pipeline("image-to-text", model=on_gpu, device="cuda")(photos, **options) == captioner(photos, **options)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("tune", ["prompts", "lora", "full"])
def test_training_in_mixed_precision_lowers_the_loss(pristine_checkpoint, rows, tmp_path, tune, precision):
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, device="cuda")
    settings = {"tune": tune, precision: True, "activation_checkpointing": True, "num_train_epochs": 5}
    arguments = PromptCaptionTrainingArguments(tmp_path / "run", feature_cache_dir=tmp_path / "cache", **settings)
    arguments._n_gpu = 1
    trainer = PromptCaptionTrainer(model, arguments, {"mine": rows, "pirate": tiny.SENTENCES}, {"mine": rows})
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    assert model.style_bank.prompt("mine").dtype == torch.float32
