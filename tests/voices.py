"""Giving a tiny model the parts that shipped voices have."""

import torch
from transformers import pipeline

from hf_prompt_caption.modeling.style import Rewording
from hf_prompt_caption.modeling.style_lora import StyleLora, hook_layers


def give_lora(model, *styles, seed=0):
    lora, chance = StyleLora.untrained(model.backbone, 2, seed), torch.Generator().manual_seed(seed)
    for up in lora.up:
        up.data.normal_(generator=chance)
    hook_layers(model.backbone, lora)
    for style in styles:
        model.style_bank.set_lora(style, lora)
    return lora


def texts(model, photos, style):
    results = pipeline("image-to-text", model=model, device="cpu")(photos, style=style, batch_size=4)
    return [[result["generated_text"] for result in own] for own in results]


def make_rewriter(model, style="negative"):
    model.style_bank.update(style, rewords=Rewording("factual", whole_sentence=True))
