"""The faster linear layers. Those of the tiny models are too small for them, so the threshold is taken away."""

import copy
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from transformers import pipeline

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.modeling.lora import add_lora
from hf_prompt_caption.runtime import kernels
from hf_prompt_caption.runtime.int8 import Int8Linear
from hf_prompt_caption.runtime.rounded import is_rounded, use_rounded

pytestmark = pytest.mark.skipif(not kernels.HAS_ONEDNN, reason="needs oneDNN on an x86 processor")


@pytest.fixture
def load(model, pristine_checkpoint, monkeypatch):
    """Loads with every layer replaced. `model` is loaded first, and so has none."""
    monkeypatch.setattr(kernels, "LEAST_WEIGHTS", 0)
    return lambda folder=pristine_checkpoint, **options: PromptCaptionModel.from_pretrained(folder, **options)


@pytest.fixture
def inputs(processor, photos):
    return processor(images=photos, text=["A dog.", "A red square.", "A cat.", "A tree in a room."])


@pytest.mark.families
def test_onednn_gives_the_stock_logits_and_gradients(model, load, inputs, monkeypatch):
    ours, calls, product = load(), [], kernels.onednn_linear
    monkeypatch.setattr(kernels, "onednn_linear", lambda *given: calls.append(1) or product(*given))
    with torch.no_grad():
        torch.testing.assert_close(ours(**inputs).logits, model(**inputs).logits, atol=1e-4, rtol=1e-4)
    assert calls
    for one in (model, ours):
        one(**inputs).loss.backward()
    gradients = [one.style_bank.prompt("factual").grad for one in (model, ours)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.families
def test_a_backbone_with_onednn_layers_trains_in_full_and_loads_again(load, make_trainer, rows, inputs, tmp_path):
    trainer = make_trainer(rows, tune="full", max_steps=2, validation_share=0, save_strategy="no")
    trainer.train()
    trainer.save_model(tmp_path / "full")
    with torch.no_grad():
        logits = [one.eval()(**inputs, entities=[]).logits for one in (trainer.model, load(tmp_path / "full"))]
    torch.testing.assert_close(*logits)
    with pytest.raises(ValueError, match="fine-tuned backbone needs the model's exact weights"):
        load(tmp_path / "full", dtype="int8").save_pretrained(tmp_path / "rounded")


@pytest.mark.parametrize("seed", range(8))
def test_an_int8_layer_is_close_to_its_float_one_and_treats_each_token_alone(seed):
    torch.manual_seed(seed)
    width, height = torch.randint(2, 200, (2,)).tolist()
    weight, bias = torch.randn(height, width), torch.randn(height) if seed % 2 else None
    tokens = torch.randn(2, 5, width) * torch.logspace(-2, 3, 5)[:, None] + seed
    tokens[0, 0], weight[0] = seed, 0  # A constant token and an empty row have no range.
    layer = Int8Linear([weight], bias)
    errors = (layer(tokens) - torch.nn.functional.linear(tokens, weight, bias)).abs()
    assert (errors <= 0.02 * (tokens.abs() @ weight.abs().T) + 1e-5).all()
    torch.testing.assert_close(layer(tokens[1, 2:3]), layer(tokens)[1, 2:3])


def test_an_output_layer_that_is_only_the_embedding_table_is_not_rounded(monkeypatch):
    monkeypatch.setattr(kernels, "LEAST_WEIGHTS", 0)
    layers = torch.nn.Sequential(torch.nn.Embedding(8, 4), torch.nn.Linear(4, 8, bias=False), torch.nn.Linear(4, 8))
    layers[1].weight = layers[2].weight = layers[0].weight
    layers.requires_grad_(False).bfloat16().float()
    kernels.use_onednn(layers)
    assert use_rounded(layers) == [layers[2]] and layers[0].weight.dtype == torch.float32
    with torch.no_grad():
        tokens = torch.randn(3, 4)
        assert torch.equal(pickle.loads(pickle.dumps(layers))[2](tokens), layers[2](tokens))


@pytest.mark.families
@pytest.mark.parametrize("lora", [False, True])
def test_an_int8_model_is_close_to_the_float_one(model, load, inputs, tmp_path, lora):
    if lora:
        model.config.lora_rank = 2
        add_lora(model.backbone, 2)
    model.save_pretrained(tmp_path / "model")
    rounded = load(tmp_path / "model", dtype="int8")
    with torch.no_grad():
        ours, exact = (one(**inputs, entities=[]).logits for one in (rounded, model))
    assert 0 < (ours - exact).norm() / exact.norm() < 0.2
    assert torch.equal(rounded.retriever.embed_texts(["a dog"]), load().retriever.embed_texts(["a dog"]))


@pytest.mark.families
def test_int8_captions_through_the_pipeline_and_the_command(load, pristine_checkpoint, photo_files, caption):
    captioner = pipeline("image-to-text", model=pristine_checkpoint, dtype="int8")
    assert is_rounded(captioner.model)
    result = captioner(photo_files[0])
    assert copy.deepcopy(captioner)(photo_files[0]) == result
    status, printed, notes = caption(photo_files[0], "--dtype", "int8")
    assert status == 0 and "using cpu (int8 in oneDNN)" in notes
    assert " ".join(result[0]["generated_text"].split()) in printed


@torch.no_grad()
def test_the_default_is_the_same_path_and_a_row_does_not_depend_on_its_batch(load, processor, photos):
    def logits(model, rows):
        inputs = processor(images=[photos[row] for row in rows], text=["A red square."] * len(rows))
        return model(**inputs, entities=[["dog", "tree", "cat"][:row] for row in rows]).logits

    default, int8 = (pipeline("image-to-text", model=load(dtype=one), device="cpu").model for one in ("auto", "int8"))
    together = logits(default, range(4))
    for model in (default, int8):  # One input on another level would show in the third digit.
        torch.testing.assert_close(torch.cat([logits(model, [row]) for row in range(4)]), together, atol=1e-5, rtol=0)


def test_weights_that_were_published_in_bfloat16_are_not_widened_until_they_are_needed(load, model, inputs, tmp_path):
    model.backbone.model.bfloat16().save_pretrained(tmp_path / "half")
    model.backbone.tokenizer.save_pretrained(tmp_path / "half")
    for path in Path(model.config.backbone).glob("*processor*.json"):
        shutil.copy(path, tmp_path / "half")
    ours = pipeline("image-to-text", model=load(backbone_path=tmp_path / "half", lazy=True), device="cpu").model
    assert (ours.backbone.model.lm_head.weight.dtype, ours.runtime.dtype) == (torch.bfloat16, torch.float32)
    ours.runtime.be_exact()
    exact = load(backbone_path=tmp_path / "half", dtype="float32")
    torch.testing.assert_close(ours.state_dict(), exact.state_dict(), atol=0, rtol=0)
    with torch.no_grad():
        assert torch.equal(ours(**inputs).logits, exact(**inputs).logits)


def test_an_int8_model_saves_the_checkpoint_that_it_came_from(load, pristine_checkpoint, tmp_path):
    load(dtype="int8").save_pretrained(tmp_path / "again")
    for name in ("model.safetensors", "styles/negative/adapter_model.safetensors"):
        assert (tmp_path / "again" / name).read_bytes() == (pristine_checkpoint / name).read_bytes()


def test_what_int8_cannot_do_is_refused(load, inputs, rows, tmp_path, monkeypatch):
    rounded = load(dtype=torch.int8)
    with pytest.raises(ValueError, match="Training needs the model's exact weights"):
        PromptCaptionTrainer(rounded, PromptCaptionTrainingArguments(str(tmp_path / "run")), rows)
    with pytest.raises(ValueError, match="gradients needs the model's exact weights"):
        rounded(**inputs)
    with pytest.raises(ValueError, match="cannot be cast"):
        rounded.to(torch.bfloat16)
    assert rounded.dtype == torch.float32
    with pytest.raises(ValueError, match="CPU only"):
        load(dtype="int8", device="meta")
    monkeypatch.setattr(kernels, "HAS_INT8", False)
    with pytest.raises(ValueError, match="x86 processor"):
        load(dtype="int8")


def test_pytorchs_private_operators_work_and_are_done_without_when_they_change(model, load, inputs, monkeypatch):
    def changed(*arguments):
        raise RuntimeError("Overloaded torch operator invoked from Python failed to match any schema")

    assert kernels.multiplies(kernels.onednn_linear)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", changed)
    monkeypatch.setattr(torch.ops.onednn.qlinear_pointwise, "default", changed)
    with torch.no_grad():
        assert torch.equal(load()(**inputs).logits, model(**inputs).logits)
    with pytest.raises(ValueError, match="int8 does not work with PyTorch"):
        load(dtype="int8")
