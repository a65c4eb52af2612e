"""Giving a tiny model's styles the parts and settings that shipped ones have."""

from dataclasses import replace

import torch
from transformers import pipeline

from hf_prompt_caption.captioning.searches import Searches
from hf_prompt_caption.modeling.style import Rewording
from hf_prompt_caption.modeling.style_bank import EDITOR
from hf_prompt_caption.modeling.style_lora import StyleLora, hook_layers
from hf_prompt_caption.writers.local import LocalWriter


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


def give_editor(model):
    return give_lora(model, EDITOR)


def set_search(model, style, narrowing=None, **generate_kwargs):
    """Change a style's decoding defaults, and keep those that are not named."""
    old = model.style_bank[style].decoding
    narrowing = old.narrowing_search if narrowing is None else narrowing
    decoding = replace(old, generate_kwargs={**old.generate_kwargs, **generate_kwargs}, narrowing_search=narrowing)
    model.style_bank.update(style, decoding=decoding)


def set_steering(model, style, **changes):
    model.style_bank.update(style, steering=replace(model.style_bank[style].steering, **changes))


def decoder_inputs(model, encoded, **options):
    """What the backbone is given for each of these encoded photos."""
    captioner = model.captioner()
    prompts = captioner.prompts(model.requests(encoded, options, {}), Searches(captioner.writers))
    return LocalWriter(model).decoder_inputs(prompts)
