"""The text-only family, which is ViECap: a language model that reads the dual encoder's vector."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING, AutoModelForCausalLM, Conv1D

from ...generation.decoder import DecoderInput
from ...hub.frozen import FrozenSource
from ...processing.tokens import word_start
from .base import ModelSettings
from .bridge import Bridge
from .causal import CausalBackbone, joined
from .projector import Projector, ProjectorSettings


def is_language_model(config: Any) -> bool:
    """Whether it is a decoder of text alone, with the position ids that padding and packing need."""
    kind = type(config)
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING or kind in MODEL_FOR_MASKED_LM_MAPPING or config.sub_configs:
        return False
    return "position_ids" in inspect.signature(MODEL_FOR_CAUSAL_LM_MAPPING[kind].forward).parameters


class TextOnlyBackbone(CausalBackbone):
    """The input is the style's vectors, the projector's soft prompt, the hard prompt and a manual style's text."""

    no_entities = ("something",)
    reads_vectors = True
    instructions = "none"

    projector: Projector
    bridge: Bridge

    def __init__(self, source: FrozenSource, config: Any, image_size: int | None, **placement: Any) -> None:
        super().__init__(source)
        if image_size is not None:
            raise ValueError(f"{source.name} sees no pixels, so it takes no image_size. The dual encoder has its own.")
        self.model = source.model(AutoModelForCausalLM, config=config, **placement)
        self.tokenizer = source.tokenizer()
        self.image_settings = None
        self.caption_start = word_start(self.tokenizer)
        self.end_token_id = self.tokenizer.eos_token_id
        self.pad_token_id = self.end_token_id if self.tokenizer.pad_token_id is None else self.tokenizer.pad_token_id
        self.max_positions = getattr(config, "max_position_embeddings", None)
        layers = (name for name, part in self.model.named_modules() if isinstance(part, nn.Linear | Conv1D))
        self.lora_targets = "|".join(re.escape(name) for name in layers if re.search(r"\.\d+\.", name))

    def connect(self, config: ModelSettings, vector_width: int | None) -> None:
        if vector_width is None:
            raise ValueError(f"{config.backbone} is a language model, so it needs a dual encoder to see with.")
        settings = ProjectorSettings.of(config.projector or {})
        config.projector = asdict(settings)
        self.bridge = Bridge(settings, vector_width)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.projector = Projector(settings, self.bridge.width, self.width)
        self.projector.requires_grad_(False).to(self.device)

    def encode(self, pixel_values: Any, image_embeds: Any) -> torch.Tensor:
        return self.bridge.from_images(image_embeds.cpu()).to(image_embeds.device)

    def stand_in(self, sentence: tuple[torch.Tensor, int | None]) -> torch.Tensor:
        """From its vector, and the seed of any noise."""
        return self.bridge.from_sentence(*sentence)

    def fit(self, sentences: torch.Tensor, images: torch.Tensor | None) -> None:
        self.bridge.fit(sentences, images)

    def added_weights(self) -> list[nn.Parameter]:
        return [*self.projector.parameters()]

    def encoding_state(self) -> tuple[Mapping[str, torch.Tensor], str]:
        return self.bridge.tensors, f" {self.bridge.settings}"

    def stored_tensors(self) -> dict[str, torch.Tensor]:
        return super().stored_tensors() | self.bridge.tensors

    def load_tensors(self, stored: Mapping[str, torch.Tensor]) -> None:
        super().load_tensors(stored)
        self.bridge.load(stored)

    def prefixes(self, prompts: Sequence[DecoderInput]) -> list[torch.Tensor]:
        weight = next(self.projector.parameters())
        softs = self.projector(torch.stack([prompt.image_features.to(weight) for prompt in prompts]))
        prefixes = []
        for prompt, soft in zip(prompts, softs, strict=True):
            words = self.embed(self.tokenize(prompt.text))
            prefixes.append(joined([prompt.vectors, soft, words], words))
        return prefixes
