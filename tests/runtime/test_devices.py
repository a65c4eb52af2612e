"""Devices and precision, with no GPU. `test_gpu.py` has what needs a real one."""

import argparse
import re
from datetime import timedelta

import pytest
import tiny
import tiny_chat
import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from pretend_gpus import PretendGpus, place_of, put
from safetensors.torch import load_file
from transformers import pipeline
from voices import set_search, set_steering

from hf_prompt_caption import (
    PromptCaptionConfig,
    PromptCaptionModel,
    PromptCaptionProcessor,
    PromptCaptionTrainingArguments,
)
from hf_prompt_caption.cli import common
from hf_prompt_caption.generation.processors.steering import VoiceWords
from hf_prompt_caption.modeling import frozen_models
from hf_prompt_caption.runtime import precision
from hf_prompt_caption.training.tuning import Tuning

SECOND_HALF = re.compile(
    r"(.*\.)?(lm_head|cls|(text|language)_model\.norm|(text_model|language_model|encoder|transformer|decoder)\.(layers?|h)\.1)"
)


def place(module, device):
    for tensor in (*module.parameters(), *module.buffers()):
        put(tensor, torch.device(device))


def spread(model, devices):
    """As `device_map="auto"` does: whole blocks go to each GPU, and hooks carry their inputs there."""
    place(model, "cuda:0")
    if devices == 1:
        return
    whole = model.backbone.model
    tables = {layer.weight for layer in whole.modules() if isinstance(layer, torch.nn.Embedding)}
    later = [part for name, part in whole.named_modules() if SECOND_HALF.fullmatch(name) and "vision" not in name]
    later = [part for part in later if tables.isdisjoint(part.parameters())]
    assert later
    inside = {module for part in later for module in part.modules()}
    for part in later:
        place(part, "cuda:1")
    for module in whole.modules():
        if module in later or (module not in inside and not list(module.children())):
            hook = AlignDevicesHook(execution_device=torch.device("cuda", int(module in later)))
            hook.init_hook = lambda module: module
            add_hook_to_module(module, hook)
    root = AlignDevicesHook(execution_device=torch.device("cuda:0"), io_same_device=True)
    root.init_hook = lambda module: module
    add_hook_to_module(whole, root)


def work(captioner, photos):
    """Every kind of search, with every logits processor, and a loss."""
    model = captioner.model
    processor, steered = PromptCaptionProcessor.from_model(model), {"entities": ["dog"], "banned_words": ["cat"]}
    results = [captioner(photos, style=model.styles, batch_size=2, **options) for options in ({}, steered)]
    results += [captioner(photos, generate_kwargs={"num_beams": 2, "early_stopping": True}, batch_size=2)]
    results += [captioner(photos, generate_kwargs={"num_beams": 1}, prompt="A")]
    loss = model(**processor(images=photos, text=["A dog.", "A red cat."]), style=model.styles[1]).loss
    assert loss.device == model.device  # Trainer insists.
    return results, loss.item()


def check_on_gpus(model, devices):
    photos = [tiny.photo(0), tiny.photo(1, (90, 32))]
    for name in model.styles:
        set_search(model, name, narrowing=True)
        set_steering(model, name, voice_words=VoiceWords({"tree": [1, 1, 0]}, budget=1))
    with torch.backends.mkldnn.flags(enabled=False):
        captioner = pipeline("image-to-text", model=model, device="cpu")
        results, loss = work(captioner, photos)
        with PretendGpus():
            spread(model, devices)
            assert model.device == torch.device("cuda:0")
            assert work(captioner, photos) == (results, pytest.approx(loss))


def test_the_pretence_catches_a_misplaced_tensor():
    with PretendGpus():
        first, second = torch.ones(2, device="cuda:0"), torch.ones(2).to(1)
        assert place_of((first * torch.tensor(2.0))[torch.tensor([0])]) == torch.device("cuda:0")
        for fault in (lambda: first + second, lambda: first + torch.ones(2), lambda: first[second.long()]):
            with pytest.raises(RuntimeError, match="got tensors on"):
                fault()


@pytest.mark.families
@pytest.mark.parametrize("devices", [1, 2])
def test_on_gpus_it_gives_the_cpus_captions_and_loss(model, devices):
    check_on_gpus(model, devices)


@pytest.mark.parametrize("family", [tiny_chat.qwen3_vl, tiny_chat.gemma3, tiny_chat.blip2])
def test_so_does_an_image_text_model_over_two(family, tmp_path):
    model = PromptCaptionModel(PromptCaptionConfig(backbone=tiny_chat.save(family, tmp_path), dual_encoder=None))
    model.add_style("manual", "A photo", generate_kwargs={"max_new_tokens": 4})
    model.add_style("learned", length=3, generate_kwargs={"max_new_tokens": 4})
    check_on_gpus(model, 2)


class WatchedGpus(PretendGpus):
    """Keeps each weight that is moved to a card, with the dtype that it arrives in."""

    def __init__(self):
        super().__init__()
        self.arrivals = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        is_move = getattr(function, "__name__", "") == "to" and isinstance(args[0], torch.nn.Parameter)
        if is_move and place_of(result).type == "cuda":
            self.arrivals.append((args[0], result.dtype))
        return result

    def frozen_dtypes(self, model):
        own = set(model.style_bank.parameters())
        return {dtype for weight, dtype in self.arrivals if weight not in own}


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    return WatchedGpus()


@pytest.mark.parametrize(("dtype", "on_the_card"), [("auto", torch.bfloat16), ("float32", torch.float32)])
def test_a_loaded_model_is_halved_before_it_goes_to_a_card(pristine_checkpoint, card, dtype, on_the_card):
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, dtype=dtype)
    with card:
        pipeline("image-to-text", model=model, device=0)
        assert (model.device, card.frozen_dtypes(model)) == (torch.device("cuda:0"), {on_the_card})
    assert (model.dtype, model.style_bank.prompt("factual").dtype) == (on_the_card, torch.float32)


def test_a_checkpoint_is_loaded_straight_onto_the_card_in_half_precision(pristine_checkpoint, card, monkeypatch):
    asked = []

    def on_the_cpu(load):
        def loading(*arguments, device_map, dtype):
            asked.append((device_map, dtype))
            with torch._C.DisableTorchFunction():  # transformers' loader would need a real card.
                return load(*arguments, device_map=None, dtype=dtype)

        return loading

    for name in ("load_backbone", "EntityRetriever"):
        monkeypatch.setattr(frozen_models, name, on_the_cpu(getattr(frozen_models, name)))
    with card:
        model = pipeline("image-to-text", model=pristine_checkpoint, device=0).model
    assert asked == [(torch.device("cuda:0"), torch.bfloat16)] * 2
    assert card.frozen_dtypes(model) == {torch.bfloat16}


def test_a_lora_stays_float32_when_a_pipeline_halves_the_model(make_trainer, rows, tmp_path, monkeypatch):
    trainer = make_trainer(rows, tune="lora", max_steps=1)
    trainer.train()
    trainer.save_model(tmp_path / "lora")
    monkeypatch.setattr(precision, "default_dtype", lambda device: torch.float16)
    captioner = pipeline("image-to-text", model=tmp_path / "lora")
    assert captioner.model.dtype == torch.float16
    assert {one.dtype for name, one in captioner.model.named_parameters() if ".lora_" in name} == {torch.float32}
    captioner.save_pretrained(tmp_path / "again")
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("lora", "again")}) == 1

    tuning = Tuning(captioner.model.half(), ["mine"], trainer.args)
    assert {one.dtype for one in (*tuning.shared, captioner.model.style_bank.prompt("mine"))} == {torch.float32}


def test_a_fine_tuned_backbone_is_rewritten_only_if_it_was_trained(make_trainer, rows, photos, tmp_path, monkeypatch):
    trainer = make_trainer(rows, tune="full", max_steps=1, warmup_steps=0)
    trainer.train()
    monkeypatch.setattr(precision, "default_dtype", lambda device: torch.bfloat16)
    pipeline("image-to-text", model=trainer.model).save_pretrained(tmp_path / "full")
    weights = tmp_path / "full/backbone/model.safetensors"
    stored = weights.read_bytes()
    assert {one.dtype for one in load_file(weights).values()} == {torch.float32}
    for options in ({"dtype": "bfloat16"}, {}):  # Loaded in half precision, and cast to it by the pipeline.
        model = pipeline("image-to-text", model=tmp_path / "full", **options).model
        model.add_style(f"new{len(options)}")
        model.save_pretrained(tmp_path / "full")
        assert (model.dtype, weights.read_bytes() == stored) == (torch.bfloat16, True)
    model.float().save_pretrained(tmp_path / "full")
    assert weights.read_bytes() == stored
    with torch.no_grad():  # As a user's own training loop would.
        model.backbone.model.lm_head.weight.add_(1)
    model.save_pretrained(tmp_path / "further")
    assert load_file(tmp_path / "further/backbone/model.safetensors")["lm_head.weight"].float().mean() > 0.9


@pytest.mark.parametrize(("dtype", "scaled"), [("float16", True), ("bfloat16", False)])
def test_float16_on_a_gpu_trains_with_loss_scaling(pristine_checkpoint, tmp_path, monkeypatch, dtype, scaled):
    arguments = PromptCaptionTrainingArguments(tmp_path)
    monkeypatch.setattr(PromptCaptionTrainingArguments, "device", torch.device("cuda"))
    Tuning(PromptCaptionModel.from_pretrained(pristine_checkpoint, dtype=dtype), ["factual"], arguments)
    assert (arguments.fp16, arguments.mixed_precision) == (scaled, "fp16" if scaled else "no")


def test_other_processes_wait_as_long_as_the_first_lists_photos(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("accelerate.PartialState", dict)
    assert common.launched_processes(argparse.Namespace(device="cpu"))["timeout"] >= timedelta(days=1)
