"""The BLIP family, which ConCap was built on."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import BlipForConditionalGeneration, DynamicCache, EncoderDecoderCache, GenerationMixin
from transformers.models.blip.modeling_blip_text import BlipTextLMHeadModel

from ...generation.decoder import DecoderInput, SharingDecoder
from ...hub.frozen import FrozenSource
from .causal import CausalBackbone, joined


class _TextDecoder(BlipTextLMHeadModel):
    # BLIP's own hides that it takes `inputs_embeds`, so `generate` refuses them.
    prepare_inputs_for_generation = GenerationMixin.prepare_inputs_for_generation


class BlipBackbone(CausalBackbone):
    """The input is the start token, the style's vectors, the hard prompt and a manual style's text."""

    model_types = ("blip",)
    needs_photos = True
    instructions = "none"
    quick_image_size = 288
    unlearned_marks = '.!"()*#:;~'
    lora_targets = r"text_decoder\..*\.self\.(query|key|value)"
    style_lora_targets = r"text_decoder\..*\.\d+\.(attention\.self\.(query|value)|output\.dense)"
    caption_start = ""

    def __init__(self, source: FrozenSource, config: Any, image_size: int | None, **placement: Any) -> None:
        super().__init__(source)
        vision, text = config.vision_config, config.text_config
        if image_size is not None and (image_size <= 0 or image_size % vision.patch_size):
            raise ValueError(f"image_size for {source.name} must be a multiple of {vision.patch_size}.")
        self.model = source.model(BlipForConditionalGeneration, config=config, **placement)
        self.model.text_decoder.__class__ = _TextDecoder
        self.tokenizer = source.tokenizer()
        self.image_settings = source.image_settings(image_size or vision.image_size, crop=False)
        self._start, self._attention_settings = text.bos_token_id, ""
        self.end_token_id = text.sep_token_id
        self.pad_token_id = text.pad_token_id
        self.max_positions = text.max_position_embeddings

    @property
    def sharing(self) -> SharingDecoder:
        return self

    def scale_image_attention(self, factor: float) -> None:
        """Among fewer patches than it was trained on, a head's attention would be narrower than it has learned."""
        self._attention_settings = f" attention x{factor}"
        for layer in self.model.vision_model.encoder.layers:
            layer.self_attn.scale = factor * layer.self_attn.head_dim**-0.5

    def encoding_state(self) -> tuple[Mapping[str, torch.Tensor], str]:
        return {}, self._attention_settings

    def encode(self, pixel_values: Any, image_embeds: Any) -> torch.Tensor:
        pixels = pixel_values.to(self.device, self.model.dtype)
        states: torch.Tensor = self.model.vision_model(pixels, interpolate_pos_encoding=True).last_hidden_state
        return states

    def prefixes(self, prompts: Sequence[DecoderInput]) -> list[torch.Tensor]:
        start = self.embed([self._start])
        return [joined([start, prompt.vectors, self.embed(self.tokenize(prompt.text))], start) for prompt in prompts]

    def context(self, prompts: Sequence[DecoderInput]) -> torch.Tensor:
        return torch.stack([prompt.image_features for prompt in prompts]).to(self.device, self.model.dtype)

    def new_cache(self) -> Any:
        config = self.model.text_decoder.config
        return EncoderDecoderCache(DynamicCache(config=config), DynamicCache(config=config))

    # The decoder adds its positions to `inputs_embeds` in place, so it is given copies.

    def states(self, embeds: torch.Tensor, context: torch.Tensor | None, **inputs: Any) -> torch.Tensor:
        states: torch.Tensor = self.model.text_decoder.bert(
            inputs_embeds=embeds.clone(), encoder_hidden_states=context, is_decoder=True, **inputs
        ).last_hidden_state
        return states

    def continue_embeds(self, embeds: torch.Tensor, context: torch.Tensor | None, **settings: Any) -> Any:
        return self.model.text_decoder.generate(inputs_embeds=embeds.clone(), encoder_hidden_states=context, **settings)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model.text_decoder.cls(states)
        return logits
