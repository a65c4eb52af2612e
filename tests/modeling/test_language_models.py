"""Causal language models as the decoder: each gives its own logits, by the shared path or the plain one."""

import pytest
import tiny
import torch
import transformers as tf
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import flash_attention_mask
from voices import set_search

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, PromptCaptionProcessor
from hf_prompt_caption.generation.decoder import DecoderInput
from hf_prompt_caption.modeling.backbones.causal import PLAIN_DECODERS

LINEAR = {f"linear_{name}": 4 for name in ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim")}
SHARED = {name: {} for name in sorted(PLAIN_DECODERS)} | {"mistral": {"sliding_window": None}}
SHARED["opt"] = {"ffn_dim": 48, "word_embed_proj_dim": 32}
PLAIN = {
    "granite": {"logits_scaling": 4.0, "embedding_multiplier": 3.0},
    "cohere": {"logit_scale": 0.25},
    "gemma2": {"final_logit_softcapping": 2.0},
    "mistral": {"sliding_window": 4},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"], **LINEAR},
}
CASES = [pytest.param(*one, kind is SHARED, id=one[0]) for kind in (SHARED, PLAIN) for one in kind.items()]


@torch.no_grad()
@pytest.mark.parametrize(("model_type", "settings", "shares"), CASES)
def test_the_loss_and_the_captions_are_the_models_own(siglip_folder, photos, tmp_path, model_type, settings, shares):
    words, ids = tiny.tokenizer(), {"bos_token_id": 1, "pad_token_id": 2, "eos_token_id": 6}
    sizes = {
        **tiny.LAYERS,
        "num_key_value_heads": 4,
        "head_dim": 8,
        "vocab_size": len(words),
        "initializer_range": 0.25,
    }
    torch.manual_seed(0)
    own = tf.AutoModelForCausalLM.from_config(tf.AutoConfig.for_model(model_type, **sizes | ids | settings)).eval()
    own.save_pretrained(tmp_path)
    words.save_pretrained(tmp_path)
    backbone = PromptCaptionModel(PromptCaptionConfig(backbone=tmp_path, dual_encoder=siglip_folder)).backbone
    assert (backbone.sharing is not None) == shares

    prompts = [DecoderInput(torch.randn(32), torch.randn(length, 32), "A photo", []) for length in (1, 5)]
    labels = torch.tensor([[[9, 8, 7], [9, 10, -100]], [[11, 12, 6], [-100] * 3]])
    logits, tokens = [], []
    for prefix, captions in zip(backbone.prefixes(prompts), labels, strict=True):
        for caption in (one[one >= 0] for one in captions):
            embeds = torch.cat([prefix, backbone.embed(caption)])
            logits.append(own(inputs_embeds=embeds[None]).logits[0, len(prefix) - 1 : -1])
        tokens += own.generate(inputs_embeds=prefix[None], num_beams=2, min_new_tokens=4, max_new_tokens=4).tolist()
    torch.testing.assert_close(backbone.caption_logits(prompts, labels), torch.cat(logits), atol=1e-4, rtol=1e-4)
    search = {"num_beams": 2, "num_return_sequences": 1, "min_new_tokens": 4, "max_new_tokens": 4}
    assert backbone.generate(prompts, **search).tolist() == tokens


def padding_only(module, query, key, value, attention_mask, **options):
    """Like FlashAttention, it is causal and reads a mask as (rows, keys) of padding."""
    if attention_mask is None and not module.is_causal:
        return sdpa_attention_forward(module, query, key, value, None, **options)
    visible = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(key.shape[2] - query.shape[2])
    if attention_mask is not None:
        assert attention_mask.ndim == 2
        visible = visible & attention_mask.bool()[:, None, None]
    return sdpa_attention_forward(module, query, key, value, visible.expand(len(query), 1, -1, -1), **options)


@pytest.mark.families("vision-language", "text-only")
def test_a_kernel_that_takes_only_padding_masks_gets_the_plain_path(model, pristine_checkpoint, photos):
    tf.AttentionInterface.register("padding_only", padding_only)
    tf.AttentionMaskInterface.register("padding_only", flash_attention_mask)
    plain = PromptCaptionModel.from_pretrained(pristine_checkpoint, attn_implementation="padding_only")
    batch = PromptCaptionProcessor.from_model(model)(images=photos[:2], text=[["A dog.", "A red cat."], ["A tree."]])
    options = {"style": ["factual", "negative"], "entities": [["dog"], []]}
    assert plain(**batch, **options).loss.item() == pytest.approx(model(**batch, **options).loss.item(), rel=1e-4)
    del batch["labels"]
    options |= {"num_beams": 3, "min_new_tokens": 8}
    expected = model.generate(**batch, **options)
    assert torch.equal(plain.generate(**batch, **options), expected)
    set_search(plain, "factual", narrowing=True)
    assert torch.equal(plain.generate(**batch, **options), expected)
