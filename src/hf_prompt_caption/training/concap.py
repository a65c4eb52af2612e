"""ConCap's settings (Wang et al., 2023): its division of a data set into styles, and its hyperparameters."""

from collections.abc import Sequence
from typing import Any

from ..modeling.decoding.sentences import split_words

_POSITIVE = frozenset("happy nice awesome tasty great pretty beautiful cute good delicious".split())
_NEGATIVE = frozenset("stupid bad lonely disgusting silly dead ugly crazy terrible dirty".split())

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

PRESET: dict[str, Any] = {
    "concap_splits": True,
    "tune": "full",
    "prompt_init": "random",
    "prompt_length": 16,
    "entities": False,
    "guard": False,
    "voice_strength": 0.0,
    "learning_rate": 1e-5,
    "lr_scheduler_type": "linear",
    "warmup_steps": 0,
    "weight_decay": 0.05,
    "num_train_epochs": 5,
    "global_batch_size": 256,  # The paper gives none for fine-tuning. This is BLIP's, which it builds on.
    "per_device_train_batch_size": 8,
    "save_steps": 500,
}
IMAGE_SIZE = 384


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
