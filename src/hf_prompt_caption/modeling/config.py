"""`PromptCaptionConfig`: which frozen models a checkpoint uses, and its default settings."""

import os
from typing import Any

from transformers import PreTrainedConfig

from ..hub.checkpoint import FROZEN_ROLES
from ..hub.migrations import CONFIG_VERSION, check_version
from .backbones.projector import ProjectorSettings
from .entities import EntitySettings

# Used when one of these models is named without a revision, so that styles keep the weights they were learned on.
_PINNED = {
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
_OWN_STARTS = ("backbone", "dual_enc", "entit", "image", "vocab", "style", "projector")


class PromptCaptionConfig(PreTrainedConfig):
    """The configuration of a `PromptCaptionModel`.

    Args:
        backbone: Repo id or folder of the model that sees the image and writes the caption.
        dual_encoder: Repo id or folder of the SigLIP or CLIP model that retrieves entities, or `None` for no retrieval.
        backbone_revision, dual_encoder_revision: Their Hub revisions. A model records the commits that it loaded.
        image_size: Side in pixels of the square that SmolVLM or BLIP sees; for other backbones, the most that a
            photo's longer side may have. `None` is the backbone's own, or 896 in a new model on Qwen-VL.
        image_attention_scale: For BLIP, a factor on its encoder's attention scores. Below 1, it suits a small picture.
        entity_top_k, entity_threshold, entity_temperature, entity_template: Defaults for retrieval.
        entity_min_similarity: The cosine with the image below which no name is retrieved. `None` is a value
            that suits the dual encoder's type.
        vocabulary_templates: The sentences under which each name is embedded.
        projector: For a backbone that is a plain language model, settings of the part that lets it see.
        styles: The checkpoint's style names, kept up to date by the model.
        default_style: The style used when a call names none.

    Training and saving keep the rest up to date: the rank of a shared LoRA, whether the backbone was fine-tuned, a name
    for those trained weights, which frozen models are in the checkpoint's own folder, and what its editor has learned
    beyond rewording: "descriptions" and "judging".
    """

    model_type = "prompt_caption"

    format_version: int = CONFIG_VERSION
    backbone: str = "HuggingFaceTB/SmolVLM-500M-Instruct"
    backbone_revision: str | None = None
    dual_encoder: str | None = "google/siglip-base-patch16-224"
    dual_encoder_revision: str | None = None
    image_size: int | None = None
    image_attention_scale: float = 1.0
    entity_top_k: int = 3
    entity_threshold: float = 0.2
    entity_temperature: float = 0.01
    entity_template: str = "There are {} in the image."
    entity_min_similarity: float | None = None
    vocabulary_templates: tuple[str, ...] = ("a photo of a {}", "a picture with {} in it", "{}")
    projector: dict[str, Any] | None = None
    styles: tuple[str, ...] = ()
    default_style: str | None = None
    lora_rank: int | None = None
    fine_tuned: bool = False
    shared_weights_id: str | None = None
    included: tuple[str, ...] = ()
    editor_tasks: tuple[str, ...] = ()

    def __post_init__(self, **kwargs: Any) -> None:
        check_version(self.format_version, CONFIG_VERSION)
        self.format_version = CONFIG_VERSION  # Each version has only added settings that may be absent.
        # transformers keeps any keyword as an attribute, so a misspelt one would select the default model.
        if unknown := [key for key in kwargs if key.startswith(_OWN_STARTS)]:
            raise TypeError(f"PromptCaptionConfig has no setting {', '.join(unknown)}.")
        self.backbone = os.fspath(self.backbone)
        self.backbone_revision = self.backbone_revision or _PINNED.get(self.backbone)
        if self.dual_encoder is not None:
            self.dual_encoder = os.fspath(self.dual_encoder)
            self.dual_encoder_revision = self.dual_encoder_revision or _PINNED.get(self.dual_encoder)
        self.styles, self.vocabulary_templates = tuple(self.styles), tuple(self.vocabulary_templates)
        self.included, self.editor_tasks = tuple(self.included), tuple(self.editor_tasks)
        if not set(self.included) <= set(FROZEN_ROLES):
            raise ValueError(f"`included` may list only {' and '.join(FROZEN_ROLES)}, not {self.included!r:.80}.")
        if not (isinstance(self.image_attention_scale, int | float) and 0 < self.image_attention_scale <= 2):
            raise ValueError(f"image_attention_scale must be above 0 and up to 2, not {self.image_attention_scale!r}.")
        EntitySettings.of(self)
        ProjectorSettings.of({} if self.projector is None else self.projector)
        super().__post_init__(**kwargs)
