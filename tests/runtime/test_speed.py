"""The faster ways that a pipeline takes by default, and the way back to the exact one."""

import copy

import pytest
import torch
from transformers import (
    BlipTextConfig,
    BlipTextModel,
    BlipVisionConfig,
    BlipVisionModel,
    DynamicCache,
    EncoderDecoderCache,
    Idefics3Config,
    LlamaConfig,
    LlamaModel,
    SiglipVisionConfig,
    SiglipVisionModel,
    pipeline,
)

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.runtime import kernels, precision
from hf_prompt_caption.runtime.int8 import Int8Linear
from hf_prompt_caption.runtime.kernels import HAS_ONEDNN, restore_weights, use_onednn
from hf_prompt_caption.runtime.rounded import leave_rounded, use_rounded
from hf_prompt_caption.runtime.takeover import unrounded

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
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_layers_that_read_the_same_states_share_one_product(parts, monkeypatch, mode):
    calls, multiply = [], Int8Linear.multiply
    monkeypatch.setattr(Int8Linear, "multiply", lambda *given: calls.append(1) or multiply(*given))
    attention = parts.model.text_model.layers[0].self_attn
    layers = [attention.k_proj, attention.q_proj, attention.v_proj]
    with mode():
        states = noise(3, 512)
        exact = [layer(states) for layer in layers]
        use_rounded(parts)
        assert max(errors([layer(states) for layer in layers], exact)) < 0.02 and len(calls) == 1
        assert errors([layers[0](states), layers[1](-states)], [exact[0], -exact[1]])[1] < 0.02 and len(calls) == 3


@x86
@torch.no_grad()
def test_states_that_change_between_two_layers_are_read_again(parts):
    use_rounded(parts)
    attention, states = parts.model.text_model.layers[0].self_attn, noise(3, 512)
    keys = attention.k_proj(states.clone())
    attention.q_proj(states)
    assert errors([attention.k_proj(states.neg_())], [-keys])[0] < 0.02


@x86
@torch.no_grad()
def test_a_change_of_bias_is_seen_and_a_token_of_zeros_gives_the_bias(parts):
    use_rounded(parts)
    layer = parts.model.vision_model.encoder.layers[0].self_attn.v_proj
    layer(noise(3, 512))
    layer.bias += 1
    assert torch.equal(layer(torch.zeros(2, 512))[1], layer.bias)


@x86
@torch.no_grad()
@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_blips_encoder_is_close_to_pytorch_and_a_picture_does_not_depend_on_its_batch(monkeypatch, in_bfloat16):
    monkeypatch.setattr(kernels, "HAS_BFLOAT16", in_bfloat16)
    torch.manual_seed(0)
    config = BlipVisionConfig(**SIZES, image_size=32, patch_size=8, initializer_range=0.04)
    encoder, states = BlipVisionModel(config).eval().encoder, noise(3, 325, 512)
    encoder.layers[0].self_attn.scale *= 0.5
    exact = encoder(states)[0]
    use_rounded(encoder)
    found = encoder(states)[0]
    assert 0 < errors([found], [exact])[0] < 0.04 and torch.equal(states, noise(3, 325, 512))
    assert torch.equal(encoder(states[1:2])[0], found[1:2])
    with unrounded():
        assert torch.equal(encoder(states)[0], exact)
    leave_rounded(encoder)
    assert torch.equal(encoder(states)[0], exact)


@x86
@torch.no_grad()
@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_blips_decoder_is_close_to_pytorch_with_and_without_its_cache(monkeypatch, in_bfloat16):
    monkeypatch.setattr(kernels, "HAS_BFLOAT16", in_bfloat16)
    torch.manual_seed(0)
    config = BlipTextConfig(**SIZES, encoder_hidden_size=256, vocab_size=300, initializer_range=0.04)
    decoder, mask = BlipTextModel(config, add_pooling_layer=False).eval(), torch.ones(2, 6)
    mask[0, :2] = 0

    def run(embeds, **options):
        return decoder(inputs_embeds=embeds, encoder_hidden_states=noise(2, 30, 256), is_decoder=True, **options)[0]

    exact = run(noise(2, 6, 512), attention_mask=mask)
    use_rounded(decoder)
    whole, cache = run(noise(2, 6, 512), attention_mask=mask), EncoderDecoderCache(DynamicCache(), DynamicCache())
    run(noise(2, 6, 512)[:, :5], attention_mask=mask[:, :5], cache=cache, use_cache=True)
    last = run(noise(2, 6, 512)[:, 5:], attention_mask=mask, cache=cache, use_cache=True)
    assert all(0 < error < 0.04 for error in errors([whole[:, 2:], last], [exact[:, 2:], exact[:, 5:]]))


@x86
@torch.no_grad()
@pytest.mark.parametrize("pictures", [1, 2])
def test_blips_decoder_does_in_8_bits_what_the_package_never_asks_of_it(pictures):
    torch.manual_seed(0)
    config = BlipTextConfig(**SIZES, encoder_hidden_size=256, vocab_size=300, initializer_range=0.04)
    decoder = BlipTextModel(config, add_pooling_layer=False).eval()

    def run(**options):
        return decoder(inputs_embeds=noise(2, 6, 512), encoder_hidden_states=noise(pictures, 30, 256), **options)

    both_ways = run()[0]
    use_rounded(decoder)
    assert errors([run()[0]], [both_ways])[0] < 0.04
    assert len(run(is_decoder=True, output_attentions=True).cross_attentions) == 2


@x86
@torch.no_grad()
def test_under_autocast_nothing_is_rounded(parts):
    with torch.autocast("cpu"):
        exact = parts.model.text_model(inputs_embeds=noise(2, 5, 512))[0]
        use_rounded(parts)
        assert torch.equal(parts.model.text_model(inputs_embeds=noise(2, 5, 512))[0], exact)


@x86
@torch.no_grad()
def test_layers_that_share_a_product_need_not_all_have_a_bias(parts):
    attention, states = parts.model.vision_model.encoder.layers[0].self_attn, noise(3, 512)
    attention.q_proj.bias = None
    attention.v_proj.bias += 5
    exact = attention.v_proj(states)
    use_rounded(parts)
    assert errors([attention.v_proj(states)], [exact])[0] < 0.02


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
