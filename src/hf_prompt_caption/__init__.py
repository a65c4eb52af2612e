"""Controllable image captioning. Importing the package registers transformers' `image-to-text` task."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .hub.checkpoint import bundled
from .modeling.config import PromptCaptionConfig
from .modeling.model import PromptCaptionModel
from .pipeline import PromptCaptionPipeline
from .processing.processor import PromptCaptionProcessor
from .registration import register as _register
from .training.presets import CONCAP_PROMPTS

if TYPE_CHECKING:
    from .evaluation.metrics import Bleu, CiderD, RougeL
    from .evaluation.report import evaluate_captions
    from .training.arguments import PromptCaptionTrainingArguments
    from .training.trainer import PromptCaptionTrainer

__version__ = "0.1.0"
__all__ = [
    "CONCAP_PROMPTS",
    "Bleu",
    "CiderD",
    "PromptCaptionConfig",
    "PromptCaptionModel",
    "PromptCaptionPipeline",
    "PromptCaptionProcessor",
    "PromptCaptionTrainer",
    "PromptCaptionTrainingArguments",
    "RougeL",
    "bundled",
    "evaluate_captions",
]

# These bring in datasets and evaluate, which captioning does not need to wait for.
_LAZY = {
    **dict.fromkeys(("Bleu", "CiderD", "RougeL"), ".evaluation.metrics"),
    "evaluate_captions": ".evaluation.report",
    "PromptCaptionTrainer": ".training.trainer",
    "PromptCaptionTrainingArguments": ".training.arguments",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


_register()
