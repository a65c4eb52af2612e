"""CLIP-S (Hessel et al., 2021): how well a caption matches its photo, by a dual encoder and without references."""

from collections.abc import Sequence

import torch

from ..modeling.retriever import EntityRetriever

_WEIGHT = 2.5
_BATCH = 32


def score_name(encoder: EntityRetriever) -> str:
    """`clip_s` or `siglip_s`, as figures from the two are on different scales."""
    return f"{encoder.model.config.model_type}_s"


def clip_scores(encoder: EntityRetriever, image_embeds: torch.Tensor, captions: Sequence[str]) -> list[float]:
    texts = [f"A photo depicts {caption}" for caption in captions]
    vectors = torch.cat([encoder.embed_texts(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)])
    scores: list[float] = (100 * _WEIGHT * (vectors * image_embeds.cpu()).sum(-1).clamp(min=0)).tolist()
    return scores
