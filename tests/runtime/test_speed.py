"""The faster ways that a pipeline takes by default, and the way back to the exact one."""

import copy

import pytest
import torch
from transformers import (
    BlipVisionConfig,
    BlipVisionModel,
    DynamicCache,
    Idefics3Config,
    LlamaConfig,
    LlamaModel,
    SiglipVisionConfig,
    SiglipVisionModel,
    pipeline,
)

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.runtime import kernels, precision, rounded
from hf_prompt_caption.runtime.kernels import HAS_ONEDNN, restore_weights, use_onednn
from hf_prompt_caption.runtime.rounded import leave_rounded, use_rounded
from hf_prompt_caption.runtime.token_merging import MergedTokens

x86 = pytest.mark.skipif(not HAS_ONEDNN, reason="needs an x86 processor")
SIZES = {"hidden_size": 512, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 8}


@pytest.fixture
def parts():
    """An encoder, a decoder and an output layer, named as in SmolVLM and published in bfloat16."""
    torch.manual_seed(0)
    tower = SiglipVisionModel(SiglipVisionConfig(**SIZES, image_size=32, patch_size=8))
    decoder = LlamaModel(LlamaConfig(**SIZES, num_key_value_heads=2, vocab_size=300))
    inner = torch.nn.ModuleDict({"vision_model": tower, "text_model": decoder})
    parts = torch.nn.ModuleDict({"model": inner, "lm_head": torch.nn.Linear(512, 300, bias=False)})
    for weight in parts.eval().requires_grad_(False).parameters():
        weight.data = (weight.data + 0.02 * torch.randn_like(weight)).bfloat16().float()
    use_onednn(parts)
    return parts


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def outputs(parts):
    """Of a picture; of padded rows; of two branches that do not see each other; and of one row's next token."""
    decoder, cache, mask = parts.model.text_model, DynamicCache(config=parts.model.text_model.config), torch.ones(2, 5)
    mask[0, :2] = 0
    first = decoder(inputs_embeds=noise(2, 5, 512), attention_mask=mask, cache=cache, use_cache=True)[0]
    visible = torch.cat([mask[:, None].expand(-1, 2, -1), torch.eye(2).expand(2, -1, -1)], -1).bool()[:, None]
    branches = {"attention_mask": visible, "position_ids": torch.full((2, 2), 5), "cache": cache}
    second = decoder(inputs_embeds=noise(2, 2, 512), **branches)[0]
    cache.batch_select_indices(torch.tensor([1]))
    third = decoder(inputs_embeds=noise(1, 1, 512), cache=cache)[0]
    picture = parts.model.vision_model(noise(2, 3, 32, 32)).last_hidden_state
    return [picture, first[:, 2:], second, parts.lm_head(third)]


def errors(found, exact):
    return [float((one - own).norm() / own.norm()) for one, own in zip(found, exact, strict=True)]


@x86
def test_8_bits_are_within_rounding_of_pytorch_and_leave_the_weights_whole(parts):
    exact, weights = outputs(parts), copy.deepcopy(parts.state_dict())
    assert parts.lm_head in use_rounded(parts)
    assert parts.lm_head.weight.dtype == torch.bfloat16
    assert all(0 < error < 0.04 for error in errors(outputs(copy.deepcopy(parts)), exact))
    leave_rounded(parts)
    restore_weights(parts, torch.float32)
    torch.testing.assert_close(parts.state_dict(), weights, atol=0, rtol=0)
    assert errors(outputs(parts), exact) == [0] * 4


@x86
@torch.no_grad()
def test_a_huge_input_does_not_drown_the_others_and_a_change_of_weights_is_seen(parts):
    states, layer = noise(3, 512), parts.lm_head
    states[:, 7], layer.weight[:, 7] = 100, 0
    exact = layer(states)
    use_rounded(parts)
    assert errors([layer(states)], [exact])[0] < 0.1
    layer.weight.data *= 2
    assert errors([layer(states)], [2 * exact])[0] < 0.1


@x86
def test_a_cpu_gets_8_bits_which_can_be_undone(parts):
    parts.device, parts.get_input_embeddings = torch.device("cpu"), parts.model.text_model.get_input_embeddings
    parts.config = Idefics3Config()
    runtime, exact = precision.Runtime([parts], automatic=True, placed=True), outputs(parts)
    runtime.suit_device()
    assert runtime.description == "int8 in oneDNN" and all(errors(outputs(parts), exact))
    runtime.be_exact()
    assert (runtime.description, errors(outputs(parts), exact)) == ("float32", [0] * 4)


@x86
def test_gradients_go_through_pytorch(parts):
    def gradient():
        parts.lm_head(
            parts.model.text_model(inputs_embeds=(embeds := noise(1, 3, 512).requires_grad_()))[0]
        ).sum().backward()
        return embeds.grad

    exact = gradient()
    use_rounded(parts)
    assert torch.equal(gradient(), exact)


@x86
@pytest.mark.parametrize(
    "name", ["self_attn.q_proj", "self_attn.v_proj", "self_attn.o_proj", "mlp.down_proj", "mlp.up_proj"]
)
def test_8_bits_heed_a_styles_lora(parts, name):
    layer, plain = parts.model.text_model.layers[0].get_submodule(name), outputs(parts)
    down, up = noise(4, layer.in_features) / 8, noise(layer.out_features, 4) / 8
    layer.register_forward_hook(lambda _, inputs, result: result + inputs[0] @ down.T @ up.T)
    exact = outputs(parts)
    use_rounded(parts)
    assert max(errors(outputs(parts), exact)) < 0.05 < min(errors(plain, exact)[1:]) / 2


@x86
@torch.no_grad()
def test_states_that_two_layers_read_are_rounded_once_and_again_if_they_change(parts, monkeypatch):
    calls, round_inputs = [], rounded.round_inputs
    monkeypatch.setattr(rounded, "round_inputs", lambda inputs: calls.append(1) or round_inputs(inputs))
    use_rounded(parts)
    attention, states = parts.model.text_model.layers[0].self_attn, noise(3, 512)
    keys = attention.k_proj(states)
    attention.q_proj(states)
    assert len(calls) == 1
    assert errors([attention.k_proj(states.neg_())], [-keys])[0] < 0.02 and len(calls) == 2


@x86
@torch.no_grad()
@pytest.mark.parametrize("mkl_is_slow", [False, True])
def test_blip_merges_patches_that_look_alike_and_still_gives_a_state_for_each(monkeypatch, mkl_is_slow):
    monkeypatch.setattr(kernels, "MKL_IS_SLOW", mkl_is_slow)
    torch.manual_seed(0)
    config = BlipVisionConfig(**SIZES | {"num_hidden_layers": 6}, image_size=32, patch_size=8, initializer_range=0.04)
    parts = torch.nn.ModuleDict({"vision_model": BlipVisionModel(config).eval()})
    encoder, widths = parts.vision_model.encoder, []
    # A sky that fills most of the picture, and some things that are each unlike any other.
    states = torch.cat([noise(2, 101, 512), torch.ones(2, 400, 512) * noise(1, 1, 512).flip(-1)], 1)
    exact = encoder(states)[0]
    use_rounded(parts)
    encoder.layers[-1].layer_norm1.register_forward_hook(lambda _, inputs, result: widths.append(len(result)))
    found = encoder(states)[0]
    assert (
        widths == [275, 275] and max(errors([found[:, :101], found[:, 101:]], [exact[:, :101], exact[:, 101:]])) < 0.04
    )
    assert torch.equal(encoder(states[1:])[0], found[1:])
    leave_rounded(parts)
    assert torch.equal(encoder(states)[0], exact)


@pytest.mark.parametrize("seed", range(6))
def test_merging_keeps_the_class_token_and_the_sum_of_the_states(seed):
    torch.manual_seed(seed)
    states = torch.randn(int(torch.randint(20, 90, ())), 8)
    tokens = MergedTokens.of(states)
    for share in (0.3, 0.2):
        tokens = tokens.merged(torch.randn(len(tokens.states), 4), share)
    assert len(tokens.states) < 0.65 * len(states) and torch.equal(tokens.unmerged()[0], states[0])
    assert torch.equal(tokens.places.bincount().float(), tokens.sizes)
    torch.testing.assert_close(tokens.unmerged().sum(0), states.sum(0), atol=1e-4, rtol=0)


@x86
@pytest.mark.parametrize("dtype", ["auto", "float32"])
def test_a_pipeline_rounds_unless_told_not_to_and_training_is_exact(
    pristine_checkpoint, rows, photos, tmp_path, monkeypatch, dtype
):
    monkeypatch.setattr(kernels, "LEAST_WEIGHTS", 0)
    model = PromptCaptionModel.from_pretrained(pristine_checkpoint, dtype=dtype, device="cpu")
    before = copy.deepcopy(model.state_dict())
    assert pipeline("image-to-text", model=model)(photos[0])[0]["generated_text"]
    assert model.runtime.description.startswith("int8") == (dtype == "auto")
    arguments = PromptCaptionTrainingArguments(tmp_path, style="factual", use_cpu=True, feature_cache_dir=tmp_path)
    assert PromptCaptionTrainer(model, arguments, rows).model.runtime.description == "float32"
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
