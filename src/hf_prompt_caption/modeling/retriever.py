"""The frozen dual encoder and the vocabularies it has embedded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.functional import normalize
from transformers import AutoModel
from transformers.utils.logging import tqdm

from ..hub.frozen import FrozenSource
from ..runtime.takeover import unrounded
from .entities import Entities, EntitySettings

_TEXT_BATCH = 64
_VOCABULARIES_KEPT = 16


class _EncoderType(NamedTuple):
    crop: bool
    padding: str
    min_similarity: float
    min_cue_similarity: float


_ENCODER_TYPES = {
    # SigLIP reads its text vector at the last of 64 positions, so it needs the padding it was trained with.
    "siglip": _EncoderType(crop=False, padding="max_length", min_similarity=0.045, min_cue_similarity=0.05),
    "clip": _EncoderType(crop=True, padding="longest", min_similarity=0.22, min_cue_similarity=0.22),
}


class EntityRetriever(nn.Module):
    def __init__(self, source: FrozenSource, templates: Sequence[str], **placement: Any) -> None:
        super().__init__()
        config = source.config()
        if config.model_type not in _ENCODER_TYPES:
            raise ValueError(f"The dual encoder must be SigLIP or CLIP, but {source.name} is a {config.model_type}.")
        self._type = _ENCODER_TYPES[config.model_type]
        self.source, self._templates = source, templates
        self.name, self.min_cue_similarity = source.name, self._type.min_cue_similarity
        self.model = source.model(AutoModel, config=config, **placement)
        self.tokenizer = source.tokenizer(sentencepiece=config.model_type == "siglip")
        self.image_settings = source.image_settings(config.vision_config.image_size, self._type.crop)
        self.width: int = getattr(config, "projection_dim", None) or config.vision_config.hidden_size
        # Not buffers: they stay in float32 on the CPU, whatever the model is cast or moved to.
        self.names: tuple[str, ...] = ()
        self.vectors = torch.empty(0, self.width)
        self._custom: dict[tuple[str, ...], torch.Tensor] = {}
        self._phrases: dict[tuple[str, ...], torch.Tensor] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_custom": {}, "_phrases": {}}  # So that `Dataset.map` finds its cache again.

    @torch.no_grad()
    def embed_images(self, pixel_values: torch.Tensor) -> torch.Tensor:
        features = self.model.get_image_features(pixel_values=pixel_values.to(self.model.device, self.model.dtype))
        return normalize(features.pooler_output.float(), dim=-1)

    def embed_names(self, names: tuple[str, ...]) -> torch.Tensor:
        """One unit vector per name. The most recently used vocabularies are embedded only once."""
        vectors = self._custom.get(names)
        if vectors is None:
            known = dict(zip(self.names, self.vectors, strict=True))
            new = [name for name in names if name not in known]
            starts = range(0, len(new), _TEXT_BATCH)
            for start in tqdm(starts, desc="Embedding the vocabulary", unit="batch", disable=len(starts) < 2):
                batch = new[start : start + _TEXT_BATCH]
                known.update(zip(batch, self._embed_batch(batch), strict=True))
            vectors = torch.stack([known[name] for name in names])
        # Replaced whole, never edited, so that another thread reading it is not disturbed.
        others = [item for item in self._custom.items() if item[0] != names]
        self._custom = dict([*others, (names, vectors)][-_VOCABULARIES_KEPT:])
        return vectors

    def _embed_batch(self, names: list[str]) -> torch.Tensor:
        each = [self.embed_texts([template.replace("{}", name) for name in names]) for template in self._templates]
        return normalize(torch.stack(each).mean(0), dim=-1)

    def embed_once(self, phrases: tuple[str, ...]) -> torch.Tensor:
        """For the package's own few phrases, whose vectors are kept."""
        if phrases not in self._phrases:
            self._phrases[phrases] = self.embed_quickly(list(phrases))
        return self._phrases[phrases]

    def embed_texts(self, texts: list[str]) -> torch.Tensor:
        with unrounded():
            return self.embed_quickly(texts)

    @torch.no_grad()
    def embed_quickly(self, texts: list[str]) -> torch.Tensor:
        """In 8 bits if the model runs so, for vectors that are used once."""
        ids = self.tokenizer(
            texts,
            padding=self._type.padding,
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        ).input_ids
        features = self.model.get_text_features(input_ids=ids.to(self.model.device)).pooler_output
        return normalize(features.float().cpu(), dim=-1)

    def retrieve(self, image_embed: torch.Tensor, settings: EntitySettings, names: tuple[str, ...] | None) -> Entities:
        """Score one image against `names`, or against the model's own vocabulary."""
        if names is None and not self.names:
            raise ValueError(
                "The model's vocabulary is empty. Call model.set_vocabulary(...), pass vocabulary=, "
                "or pass entities=[] to turn retrieval off."
            )
        vectors = self.vectors if names is None else self.embed_names(names)
        return settings.select(vectors @ image_embed.float().cpu(), names or self.names, self._type.min_similarity)
