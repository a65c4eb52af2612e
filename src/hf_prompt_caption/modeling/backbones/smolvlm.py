"""SmolVLM, looking at one square of the whole picture, and at any grid of tiles."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import AutoModelForImageTextToText

from ...generation.decoder import DecoderInput
from ...hub.frozen import FrozenSource
from ...processing.tiles import WHOLE, WHOLE_TOKEN
from .causal import CausalBackbone, joined

_CONTROL_TOKENS = ["<|im_start|>", "<fake_token_around_image>", WHOLE_TOKEN, "<end_of_utterance>"]


def is_smolvlm(source: FrozenSource, config: Any) -> bool:
    """Other models of its architecture, such as Idefics3, have another chat format."""
    if config.model_type not in ("idefics3", "smolvlm"):
        return False
    return set(_CONTROL_TOKENS) <= source.tokenizer().get_vocab().keys()


class SmolVLMBackbone(CausalBackbone):
    """The input is the style's vectors and then SmolVLM's own chat format, so stock PEFT can run a style's prompt.

    The user's turn holds the image, the hard prompt and a manual style's text.
    """

    lora_targets = r".*text_model\..*\.[qkvo]_proj"
    style_lora_targets = r".*text_model\..*\.(q|v|o|down)_proj"
    caption_start = " "
    instructions = "english"

    def __init__(self, source: FrozenSource, config: Any, image_size: int | None, **placement: Any) -> None:
        super().__init__(source)
        native = config.vision_config.image_size
        step = config.vision_config.patch_size * config.scale_factor
        if image_size is not None and image_size not in range(step, native + 1, step):
            raise ValueError(f"image_size for {source.name} must be a multiple of {step} up to {native}.")
        self.model = source.model(AutoModelForImageTextToText, config=config, **placement)
        self.tokenizer = source.tokenizer()
        self.image_settings = source.image_settings(image_size or native, crop=False)

        start, self._border, self._whole, self.end_token_id = self.tokenizer.convert_tokens_to_ids(_CONTROL_TOKENS)
        self.pad_token_id = self.tokenizer.pad_token_id
        self._added = self.tokenizer.added_tokens_encoder
        self._start = [start, *self.tokenize("User:")]
        self._after_question = [self.end_token_id, *self.tokenize("\nAssistant:")]

    def encode(self, pixel_values: Any, image_embeds: Any) -> Any:
        if isinstance(pixel_values, torch.Tensor):
            return self._encode(pixel_values)
        return [{name: self._encode_grid(pixels) for name, pixels in entry.items()} for entry in pixel_values]

    def _encode_grid(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self._encode(pixels.reshape(-1, *pixels.shape[-3:]))
        return features.reshape(*pixels.shape[:-3], *features.shape[1:])

    def _encode(self, pixel_values: torch.Tensor) -> torch.Tensor:
        # Not `get_image_features`, which drops an image of uniform mid-grey as padding.
        inner = self.model.base_model
        pixels = pixel_values.to(self.device, self.model.dtype)
        # One image keeps a CPU busy. More would only take memory.
        batches = pixels.split(1) if pixels.is_cpu else [pixels]
        return torch.cat([inner.connector(inner.vision_model(pixel_values=own).last_hidden_state) for own in batches])

    def stand_in(self, sentence: str) -> torch.Tensor:
        return self.embed(self.tokenize(f" {sentence}"))

    def prefixes(self, prompts: Sequence[DecoderInput]) -> list[torch.Tensor]:
        return [self._prefix(prompt) for prompt in prompts]

    def _prefix(self, prompt: DecoderInput) -> torch.Tensor:
        start = self.embed(self._start)
        whole = prompt.image_features
        tiles = []
        if isinstance(whole, dict):
            tiles = [part for name, grid in whole.items() if name != WHOLE for part in self._tiles(grid)]
            whole = whole[WHOLE]
        after = self.embed([self._border, *self.tokenize(prompt.text), *self._after_question])
        parts = [prompt.vectors, start, *tiles, self.embed([self._border, self._whole]), whole, after]
        return joined(parts, start)

    def _tiles(self, grid: torch.Tensor) -> Iterator[torch.Tensor]:
        for row, tiles in enumerate(grid, start=1):
            for column, tile in enumerate(tiles, start=1):
                place = f"<row_{row}_col_{column}>"
                ids = [self._added[place]] if place in self._added else self.tokenize(place)
                yield from (self.embed([self._border, *ids]), tile)
            yield self.embed(self.tokenize("\n" if row < len(grid) else "\n\n"))
