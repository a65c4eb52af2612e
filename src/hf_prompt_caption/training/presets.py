"""The papers' settings: ConCap's styles and manual prompts, ViECap's templates, and the presets for training."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..modeling.config import PromptCaptionConfig
from ..text.sentences import split_words

_POSITIVE = frozenset("happy nice awesome tasty great pretty beautiful cute good delicious".split())
_NEGATIVE = frozenset("stupid bad lonely disgusting silly dead ugly crazy terrible dirty".split())


class Preset(NamedTuple):
    training: dict[str, Any]  # For `PromptCaptionTrainingArguments`.
    config: dict[str, Any]  # For the `PromptCaptionConfig` of a new model.
    needs_vocabulary: bool = False


# ViECap's Table 11.
TEMPLATES = {
    "default": PromptCaptionConfig.entity_template,
    "variant-1": "There are {} in the scene. The image shows",
    "variant-2": "A photo of {}, a caption to describe this image is",
    "variant-3": (
        "To describe this image, let us think step by step. In this image, we can see {}, "
        "so a sentence to describe this picture is"
    ),
}
_GPT2 = "openai-community/gpt2"
_PAPERS = {"tune": "full", "guard": False, "voice_strength": 0.0, "save_steps": 500}


def _viecap(epochs: int, batch: int, rate: float, top_k: int, threshold: float, temperature: float) -> Preset:
    training = _PAPERS | {"prompt_init": "none", "num_train_epochs": epochs, "entity_dropout": 0.4}
    training |= {"global_batch_size": batch, "per_device_train_batch_size": batch}
    training |= dict.fromkeys(("backbone_learning_rate", "projector_learning_rate"), rate)
    config = {
        "backbone": _GPT2,
        "dual_encoder": "openai/clip-vit-base-patch32",
        "projector": {"length": 10, "layers": 8, "bridge": "none", "noise": 0.016},
        "entity_top_k": top_k,
        "entity_threshold": threshold,
        "entity_temperature": temperature,
        "entity_min_similarity": -1.0,
    }
    return Preset(training, config, needs_vocabulary=True)


PRESETS = {
    "concap": Preset(
        _PAPERS
        | {
            "concap_splits": True,
            "prompt_init": "random",
            "prompt_length": 16,
            "entities": False,
            "learning_rate": 1e-5,
            "lr_scheduler_type": "linear",
            "warmup_steps": 0,
            "weight_decay": 0.05,
            "num_train_epochs": 5,
            "global_batch_size": 256,  # The paper gives none for fine-tuning. This is BLIP's, which it builds on.
            "per_device_train_batch_size": 8,
        },
        {"image_size": 384},
    ),
    # The supplement's Table 9, and its settings for retrieval.
    "viecap-coco": _viecap(15, 80, 2e-5, 3, 0.4, 0.01),
    "viecap-flickr30k": _viecap(30, 80, 2e-5, 3, 0.3, 0.01),
    "viecap-flickrstyle": _viecap(25, 128, 3e-4, 2, 0.1, 0.007),
    "viecap-cross-domain": _viecap(15, 80, 2e-5, 3, 0.2, 0.01),
    "text-only": Preset(
        {
            "tune": "lora",
            "prompt_length": 4,
            "voice_strength": 0.0,
            "num_train_epochs": 1,
            "per_device_train_batch_size": 16,
            "learning_rate": 0.003,
            "backbone_learning_rate": 0.0008,
            "save_steps": 200,
            "logging_steps": 100,
        },
        {"backbone": _GPT2},
    ),
}


# The paper's Table 1.
CONCAP_PROMPTS = {
    "factual": "a normal picture that shows",
    "text": "a textual picture that shows",
    "positive": "a positive picture that shows",
    "negative": "a negative picture that shows",
    "short": "a picture with a short caption that shows",
    "medium": "a picture with a medium caption that shows",
    "long": "a picture with a long caption that shows",
}


def split_captions(captions: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The captions of each style. Every one is `factual` and of one length, and it may also have a feeling."""
    found: dict[str, tuple[str, ...]] = {}
    for caption in captions:
        words = split_words(caption)
        length = "short" if len(words) < 10 else "medium" if len(words) < 16 else "long"
        feelings = [name for name, own in (("positive", _POSITIVE), ("negative", _NEGATIVE)) if own.intersection(words)]
        for style in ("factual", length, *feelings):
            found[style] = (*found.get(style, ()), caption)
    return found
