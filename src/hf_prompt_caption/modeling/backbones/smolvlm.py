"""SmolVLM, looking at one tile."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForImageTextToText

from ...generation.decoder import Prompt
from ...hub.frozen import FrozenSource
from .causal import CausalBackbone

_CONTROL_TOKENS = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]


def is_smolvlm(source: FrozenSource, config: Any) -> bool:
    """Other models of its architecture, such as Idefics3, have another chat format."""
    return (
        config.model_type in ("idefics3", "smolvlm") and set(_CONTROL_TOKENS) <= source.tokenizer().get_vocab().keys()
    )


class SmolVLMBackbone(CausalBackbone):
    """The input is the style's vectors and then SmolVLM's own chat format, so stock PEFT runs a style unchanged.

    The user's turn holds the image, the hard prompt and a manual style's text.
    """

    lora_targets = r".*text_model\..*\.[qkvo]_proj"
    style_lora_targets = r".*text_model\..*\.(q|v|o|down)_proj"
    caption_start = " "

    def __init__(self, source: FrozenSource, config: Any, image_size: int | None, **placement: Any) -> None:
        super().__init__(source, config, image_size)
        native = config.vision_config.image_size
        step = config.vision_config.patch_size * config.scale_factor
        if image_size is not None and image_size not in range(step, native + 1, step):
            raise ValueError(f"image_size for {source.name} must be a multiple of {step} up to {native}.")
        self.model = source.model(AutoModelForImageTextToText, config=config, **placement)
        self.tokenizer = source.tokenizer()
        self.image_settings = source.image_settings(image_size or native, crop=False)

        start, self._border, tile, self.end_token_id = self.tokenizer.convert_tokens_to_ids(_CONTROL_TOKENS)
        self.pad_token_id = self.tokenizer.pad_token_id
        self._before_image = [start, *self.tokenize("User:"), self._border, tile]
        self._after_question = [self.end_token_id, *self.tokenize("\nAssistant:")]

    def encode(self, pixel_values: Any, image_embeds: Any) -> torch.Tensor:
        # Not `get_image_features`, which drops an image of uniform mid-grey as padding.
        inner, pixels = self.model.base_model, pixel_values.to(self.device, self.model.dtype)
        # One image keeps a CPU busy. More would only take memory.
        batches = pixels.split(1) if pixels.is_cpu else [pixels]
        return torch.cat([inner.connector(inner.vision_model(pixel_values=own).last_hidden_state) for own in batches])

    def stand_in(self, sentence: str) -> torch.Tensor:
        return self.embed(self.tokenize(f" {sentence}"))

    def prefixes(self, prompts: Sequence[Prompt]) -> list[torch.Tensor]:
        return [*map(self._prefix, prompts)]

    def _prefix(self, prompt: Prompt) -> torch.Tensor:
        before = self.embed(self._before_image)
        after = self.embed([self._border, *self.tokenize(prompt.text), *self._after_question])
        parts = [prompt.vectors, before, prompt.image_features, after]
        return torch.cat([part.to(before) for part in parts if part is not None])
