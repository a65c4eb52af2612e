"""The flags of `train` that say which model it starts from."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..checks import check_count
from ..hub.checkpoint import EDITOR_FOLDER, bundled, open_named_checkpoint
from ..hub.frozen import FrozenSource
from ..hub.style_files import has_lora
from ..model import PromptCaptionModel
from ..modeling.backbones.text_only import is_language_model
from ..modeling.config import PromptCaptionConfig
from ..modeling.loading import read_config, read_vocabulary_files
from ..processing.vocabulary import read_vocabulary
from ..training.method import can_reword
from ..training.mining import mine_vocabulary
from ..training.presets import PRESETS, TEMPLATES
from .common import frozen_model_arguments

_OF_NEW_MODELS = ("dual_encoder", "image_size", "entity_template", "projector")
FLAGS = ("model", "backbone", *_OF_NEW_MODELS, "vocabulary", "mine_vocabulary", "dtype", "load_in_4bit")


def preset(args: argparse.Namespace) -> str | None:
    """The one named or, for a new model on a language model, the one that suits it."""
    if args.preset or args.backbone is None:
        return str(args.preset) if args.preset else None
    source = FrozenSource("backbone", args.backbone, path=args.backbone_path)
    return "text-only" if is_language_model(source.config()) else None


def has_editor(args: argparse.Namespace) -> bool:
    """Whether a voice can start from the model's editor, which is known before the model is loaded."""
    if args.backbone:
        return False
    folder = open_named_checkpoint(args.model or "default")
    return can_reword(has_lora(folder / EDITOR_FOLDER), read_config(folder).styles)


def load(args: argparse.Namespace, settings: Any, data: Sequence[Any]) -> PromptCaptionModel:
    loading = {"dtype": args.dtype, **frozen_model_arguments(args)}
    loading["device"] = "cpu" if settings.device.type == "cpu" else settings.device
    if settings.tune == "full" and args.dtype == "auto":
        loading["dtype"] = "float32"
    vocabulary: Sequence[str] | None = None if args.vocabulary is None else read_vocabulary(args.vocabulary)
    if args.mine_vocabulary is not None:
        check_count("--mine-vocabulary", args.mine_vocabulary, 1)
        captions = (text for source in data for row in source.rows for text in row.captions)
        vocabulary = mine_vocabulary(captions, args.mine_vocabulary)
    if args.backbone is None and (args.model is not None or args.preset is None):
        if given := [key.replace("_", "-") for key in _OF_NEW_MODELS if getattr(args, key)]:
            raise ValueError(f"--{given[0]} is for a new model. Add --backbone.")
        model = PromptCaptionModel.from_pretrained(open_named_checkpoint(args.model or "default"), **loading)
        if vocabulary is not None:
            model.set_vocabulary(vocabulary)
        return model
    if args.preset and PRESETS[args.preset].needs_vocabulary and vocabulary is None and settings.entities:
        raise ValueError(f"{args.preset} needs the paper's vocabulary as --vocabulary FILE, or --mine-vocabulary N.")
    return _new_model(_config(args, settings.entities), vocabulary, **loading)


def _config(args: argparse.Namespace, entities: bool) -> PromptCaptionConfig:
    config = dict(PRESETS[args.preset].config) if args.preset else {}
    if args.backbone is not None:
        config.pop("image_size", None)  # The backbone's own is the better guess.
    text_only = "backbone" in config
    given = {key: getattr(args, key) for key in ("backbone", *_OF_NEW_MODELS)}
    given["entity_template"] = TEMPLATES.get(args.entity_template, args.entity_template)
    given["projector"] = args.projector and config.get("projector", {}) | dict(args.projector)
    config |= {key: value for key, value in given.items() if value is not None}
    if (args.dual_encoder or "").lower() == "none" or not (args.dual_encoder or entities or text_only):
        config["dual_encoder"] = None
    return PromptCaptionConfig(**config)


def _new_model(config: PromptCaptionConfig, names: Sequence[str] | None, **loading: Any) -> PromptCaptionModel:
    """A model with no styles. Its vocabulary is by default the bundled model's."""
    general, vectors = read_vocabulary_files(Path(bundled()))
    model, shipped = PromptCaptionModel(config, **loading), read_config(Path(bundled()))
    keys = ("dual_encoder", "dual_encoder_revision", "vocabulary_templates")
    if model.retriever is not None and all(getattr(config, key) == getattr(shipped, key) for key in keys):
        model.retriever.names, model.retriever.vectors = general, vectors  # These need no embedding again.
    if model.retriever is not None or names is not None:
        model.set_vocabulary(names or general)
    return model
