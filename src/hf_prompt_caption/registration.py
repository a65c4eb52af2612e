"""Making transformers' `pipeline` and Auto classes know this package."""

import logging
from functools import cache
from typing import Any

from transformers import AutoConfig, AutoModel, AutoProcessor, PreTrainedConfig, PreTrainedModel, pipelines

from .hub.checkpoint import DOWNLOAD_KEYS, default_checkpoint
from .model import PromptCaptionModel
from .modeling.config import PromptCaptionConfig
from .pipeline import PromptCaptionPipeline
from .plain_pipeline import PlainCaptionPipeline, load_plain_model
from .processing.processor import PromptCaptionProcessor

TASK = "image-to-text"


class ImageToTextPipeline(PromptCaptionPipeline):
    """Makes the pipeline that suits the model, since a task can register only one class."""

    def __new__(cls, model: PreTrainedModel, **kwargs: Any) -> Any:
        is_ours = model.config.model_type == PromptCaptionConfig.model_type
        return (PromptCaptionPipeline if is_ours else PlainCaptionPipeline)(model, **kwargs)


class CaptioningModel:
    """What `pipeline` loads the model with."""

    @staticmethod
    def from_pretrained(name: str, **kwargs: Any) -> Any:
        hub = {key: kwargs[key] for key in kwargs.keys() & {"revision", "subfolder", *DOWNLOAD_KEYS}}
        config, _ = PreTrainedConfig.get_config_dict(name, **hub)
        if config.get("model_type", PromptCaptionConfig.model_type) == PromptCaptionConfig.model_type:
            return PromptCaptionModel.from_pretrained(name, **kwargs)
        return load_plain_model(name, config.get("architectures") or (), **kwargs)


@cache
def register() -> None:
    AutoConfig.register(PromptCaptionConfig.model_type, PromptCaptionConfig, exist_ok=True)
    AutoModel.register(PromptCaptionConfig, PromptCaptionModel, exist_ok=True)
    AutoProcessor.register(PromptCaptionConfig, PromptCaptionProcessor, exist_ok=True)
    if TASK in pipelines.PIPELINE_REGISTRY.supported_tasks:
        del pipelines.PIPELINE_REGISTRY.supported_tasks[TASK]
    pipelines.PIPELINE_REGISTRY.register_pipeline(
        TASK,
        pipeline_class=ImageToTextPipeline,
        pt_model=CaptioningModel,
        default={"model": (default_checkpoint(), "main")},
        type="multimodal",
    )
    _keep_task_name()
    logging.getLogger(pipelines.__name__).addFilter(_is_not_about_our_default)


def _keep_task_name() -> None:
    """transformers renames the task to `image-text-to-text` before it reads its registry. Exempt that one name."""
    rename = getattr(pipelines, "_resolve_deprecated_task", None)
    if rename is None:
        return

    def resolve(task: str) -> Any:
        return task if task == TASK else rename(task)

    pipelines._resolve_deprecated_task = resolve


def _is_not_about_our_default(record: logging.LogRecord) -> bool:
    """transformers warns that a default model may change; ours ships with the package, and is pinned."""
    return not str(record.msg).startswith(f"No model was supplied, defaulted to {default_checkpoint()} ")
