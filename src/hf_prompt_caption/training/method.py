"""Choosing how to train where the arguments leave it open, for the trainer and the command alike."""

import copy
from collections.abc import Collection

from ..captioning.styles import PLAIN_STYLE
from .arguments import PromptCaptionTrainingArguments
from .samples import Sources

# A voice starts from the editor, and large steps would undo what that knows.
_FOR_A_VOICE = {"learning_rate": 0.005, "backbone_learning_rate": 0.0007, "per_device_train_batch_size": 6}


def wants_editor(sources: Sources, args: PromptCaptionTrainingArguments) -> bool:
    """Voices from sentences read best with a LoRA that starts from the editor, if the model `can_reword`."""
    if args.voice_strength is not None or args.prompt_init in ("manual", "none"):
        return False
    for style, source in sources:
        if any(row.photo is not None or (row.style or style) == PLAIN_STYLE for row in source.rows):
            return False
    return True


def can_reword(has_editor: bool, styles: Collection[str]) -> bool:
    return has_editor and PLAIN_STYLE in styles


def with_method(
    args: PromptCaptionTrainingArguments, sources: Sources, from_editor: bool
) -> PromptCaptionTrainingArguments:
    """The arguments, or a copy in which those that were left open suit a voice from sentences."""
    tune = "style-lora" if from_editor and args.is_open("tune") else args.tune
    has_photos = any(row.photo is not None for _, source in sources for row in source.rows)
    if tune != "style-lora" or has_photos or args.share_lora:
        return args
    suited = copy.copy(args)
    suited.tune = tune
    if args.is_open("tune"):
        suited.ddp_find_unused_parameters = True
    for name, value in _FOR_A_VOICE.items():
        if args.is_open(name):
            setattr(suited, name, value)
    return suited
