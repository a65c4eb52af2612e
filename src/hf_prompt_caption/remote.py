"""What a Hub export's `config.json` points to."""

import sys
from typing import Any

from transformers import PreTrainedModel

from . import versions  # noqa: F401  First, since the other imports may fail on an old transformers.
from .model import PromptCaptionModel
from .modeling.config import PromptCaptionConfig
from .pipeline import PromptCaptionPipeline
from .processing.processor import PromptCaptionProcessor
from .serving import MAX_BODY_BYTES, answer, read_body

__all__ = [
    "MAX_BODY_BYTES",
    "PromptCaptionConfig",
    "PromptCaptionModel",
    "PromptCaptionProcessor",
    "RemotePipeline",
    "answer",
    "read_body",
]


class RemotePipeline(PromptCaptionPipeline):
    """Makes the pipeline of the same release as the model.

    Where the package is imported, transformers takes the model from it but the pipeline from the export.
    """

    def __new__(cls, model: PreTrainedModel, **kwargs: Any) -> Any:
        package = None if isinstance(model, PromptCaptionModel) else sys.modules.get("hf_prompt_caption")
        return getattr(package, "PromptCaptionPipeline", PromptCaptionPipeline)(model, **kwargs)
