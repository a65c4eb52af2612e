"""The model that a run of the command starts from."""

from pathlib import Path
from typing import Any

from ..hub.checkpoint import bundled, open_named_checkpoint
from ..modeling.config import PromptCaptionConfig
from ..modeling.model import PromptCaptionModel
from ..modeling.storage import read_config, read_vocabulary_files
from ..processing.vocabulary import Vocabulary, read_vocabulary


def load_model(name: str, vocabulary: Vocabulary | None, **loading: Any) -> PromptCaptionModel:
    names = None if vocabulary is None else read_vocabulary(vocabulary)
    model = PromptCaptionModel.from_pretrained(open_named_checkpoint(name), **loading)
    if names is not None:
        model.set_vocabulary(names)
    return model


def new_model(config: PromptCaptionConfig, vocabulary: Vocabulary | None, **loading: Any) -> PromptCaptionModel:
    """A model with no styles. Its vocabulary is by default the bundled model's."""
    general, vectors = read_vocabulary_files(Path(bundled()))
    names = general if vocabulary is None else read_vocabulary(vocabulary)
    model, shipped = PromptCaptionModel(config, **loading), read_config(Path(bundled()))
    keys = ("dual_encoder", "dual_encoder_revision", "vocabulary_templates")
    if model.retriever is not None and all(getattr(config, key) == getattr(shipped, key) for key in keys):
        model.retriever.names, model.retriever.vectors = general, vectors  # These need no embedding again.
    if model.retriever is not None or vocabulary is not None:
        model.set_vocabulary(names)
    return model
