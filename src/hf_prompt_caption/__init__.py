"""Controllable image captioning. Importing the package registers transformers' `image-to-text` task."""

import sys
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation.metrics import Bleu, CiderD, RougeL
    from .evaluation.report import evaluate_captions
    from .hub.checkpoint import bundled
    from .model import PromptCaptionModel
    from .modeling.config import PromptCaptionConfig
    from .pipeline import PromptCaptionPipeline
    from .processing.processor import PromptCaptionProcessor
    from .training.arguments import PromptCaptionTrainingArguments
    from .training.presets import CONCAP_PROMPTS
    from .training.trainer import PromptCaptionTrainer

__version__ = "0.2.0"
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

_LAZY = {
    "bundled": ".hub.checkpoint",
    "CONCAP_PROMPTS": ".training.presets",
    "PromptCaptionConfig": ".modeling.config",
    "PromptCaptionModel": ".model",
    "PromptCaptionPipeline": ".pipeline",
    "PromptCaptionProcessor": ".processing.processor",
    **dict.fromkeys(("Bleu", "CiderD", "RougeL"), ".evaluation.metrics"),
    "evaluate_captions": ".evaluation.report",
    "PromptCaptionTrainer": ".training.trainer",
    "PromptCaptionTrainingArguments": ".training.arguments",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


def _is_the_command() -> bool:
    """The command registers the task itself, once it knows that it needs torch."""
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # As it is while Python looks for the module.
        return sys.orig_argv[-len(sys.argv)] == __name__
    return PurePath(program).stem == "prompt-caption"


if not _is_the_command():
    import_module(".registration", __name__).register()
