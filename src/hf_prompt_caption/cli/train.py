"""Learn styles from captioned photos, or from sentences alone."""

import argparse
import os
from typing import Any

from ..modeling.styles import check_style_name
from ..runtime.devices import checked_device
from ..training.presets import PRESETS
from . import starting_model
from .common import DONE, device_argument, named_value, report

_Pairs = list[tuple[str, str]]
# The flags that are training arguments of the same name.
_SETTINGS = """
    tune lora_rank prompt_length prompt_init prompt_init_text concap_splits entities guard num_train_epochs max_steps
    learning_rate backbone_learning_rate per_device_train_batch_size global_batch_size gradient_accumulation_steps
    activation_checkpointing entity_dropout validation_share seed save_steps feature_cache_dir sample_photos data_terms
    voice_strength projector_learning_rate centring_photos
""".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="FOLDER", help="an unfinished run there is resumed")
    parser.add_argument("--overwrite", action="store_true", help="replace the model in that folder")
    parser.add_argument("--preset", choices=PRESETS, help="a set of settings, which other flags override")

    add = parser.add_argument_group("data: a file, a folder or a Hub data set id").add_argument
    add("--style", action="append", default=[], type=named_value, metavar="NAME=DATA", help="repeat it for several")
    add("--data", action="append", default=[], help="rows that have a style column, or are for --concap-splits")
    add("--weight", action="append", default=[], type=named_value, metavar="NAME=N", help="a style's repeats per epoch")
    add("--concap-splits", action=argparse.BooleanOptionalAction, help="sort factual captions into ConCap's styles")
    add("--images", metavar="FOLDER", help="where the photos are, if not beside the data")
    add("--split", metavar="NAME", help="default: train")
    add("--caption-column", metavar="NAME")
    add("--validation-share", type=float, metavar="SHARE", help="default: 0.05, and at most 200 photos or sentences")
    add("--sample", action="append", dest="sample_photos", metavar="PHOTO", help="caption it before and after")
    add("--terms", dest="data_terms", metavar="TEXT", help="the data's licence, for the model card")

    starting_model.add_arguments(parser.add_argument_group("starting model"))

    add = parser.add_argument_group("what is trained").add_argument
    add(
        "--tune",
        choices=["prompts", "style-lora", "lora", "full"],
        help="default: style-lora for a voice from sentences, else prompts",
    )
    add("--lora-rank", type=int, metavar="N", help="default: 16 for lora, 6 for style-lora")
    add("--prompt-length", type=int, metavar="N", help="start the styles anew, with this many vectors")
    add("--prompt-init", choices=["random", "text", "manual", "none"], help="start the styles anew, in this way")
    add("--prompt-init-text", metavar="TEXT", help="start the styles anew, from these words")
    add("--voice-strength", type=float, metavar="X", help="default: 1 for sentences, 0.5 for pairs; 0 turns it off")
    add("--entities", action=argparse.BooleanOptionalAction, help="whether the model retrieves entities")
    add("--guard", action=argparse.BooleanOptionalAction, help="whether unkind words are kept away from people")

    add = parser.add_argument_group("how").add_argument
    add("--epochs", dest="num_train_epochs", type=float, metavar="N", help="default: 2")
    add("--max-steps", type=int, metavar="N", help="in place of --epochs")
    add("--learning-rate", type=float, metavar="RATE", help="of the prompts (default: 0.015)")
    add("--backbone-learning-rate", type=float, metavar="RATE", help="default: 0.001, 2e-4, 1e-5 by --tune")
    add("--projector-learning-rate", type=float, metavar="RATE", help="of a text-only model (default: 0.003)")
    add("--centring-photos", nargs="+", metavar="PHOTO", help="any photos, for --projector bridge=centre")
    add("--batch-size", dest="per_device_train_batch_size", type=int, metavar="N", help="per process (default: 2)")
    add("--global-batch-size", type=int, metavar="N", help="per step, over all processes")
    add("--gradient-accumulation-steps", type=int, metavar="N")
    add("--gradient-checkpointing", dest="activation_checkpointing", action="store_true", default=None)
    add("--mixed-precision", choices=["fp16", "bf16"], help="default: as accelerate is configured")
    add("--entity-dropout", type=float, metavar="P", help="default: 0.4")
    add("--seed", type=int, metavar="N")
    add("--save-steps", type=int, metavar="N", help="steps between the points that a run can resume from")
    add("--feature-cache-dir", metavar="FOLDER")
    add("--device", help="cpu, or the machine's accelerator (the default)")
    add("--dtype", default="auto", choices=["auto", "float32", "float16", "bfloat16"], help="of the frozen models")


def run(args: argparse.Namespace) -> int:
    # Imported here, so that the other commands do not wait for Trainer.
    from ..data.training_data import read_training_data
    from ..training.resuming import RunFolder
    from ..training.samples import check_styles, describe
    from ..training.trainer import PromptCaptionTrainer

    if not args.style and not args.data:
        raise ValueError("Name what to learn from, as in --style pirate=sentences.txt.")
    for name, data in args.style:
        check_style_name(name)
        if not data:
            raise ValueError(f"Name the data of {name!r}, as in --style {name}=sentences.txt.")
    folder = RunFolder(args.output, args.overwrite)
    given = [*args.style, *((None, data) for data in args.data)]
    sources = [
        (name, read_training_data(data, data, args.images, args.split, args.caption_column)) for name, data in given
    ]
    args.preset = starting_model.preset(args)
    check_styles(sources, _training_arguments(args, str(folder.work)).concap_splits)  # Before a model is looked for.
    if args.tune is args.preset is None:
        begun = folder.begun_with("tune")
        args.tune = (
            begun
            if begun in ("prompts", "style-lora") and not args.overwrite
            else starting_model.best_tune(args, sources)
        )
    settings = _training_arguments(args, str(folder.work))
    identity = {key: getattr(args, key) for key in starting_model.FLAGS} | describe(sources, settings)
    checkpoint = folder.resume_point(identity)

    model = starting_model.load(args, settings, [source for _, source in sources])
    settings.distributed_state.wait_for_everyone()  # All have looked at the folder before one changes it.
    trainer = PromptCaptionTrainer(model, settings, sources)
    if checkpoint is None and settings.should_save:
        folder.start(identity)
    if settings.should_save:
        report(f"using {settings.device}" + f", as one of {settings.world_size} processes" * (settings.world_size > 1))
    if checkpoint is not None and settings.should_save:
        report(f"resuming from {checkpoint}")
    trainer.train(resume_from_checkpoint=checkpoint)
    trainer.save_model(str(folder.path))
    if settings.should_save:
        folder.clear()
        report(f"saved {folder.path}, with the styles {', '.join(model.styles)}")
    trainer.accelerator.wait_for_everyone()
    trainer.accelerator.end_training()
    return DONE


def _training_arguments(args: argparse.Namespace, folder: str) -> Any:
    from ..training.arguments import PromptCaptionTrainingArguments as Arguments

    settings = {key: value for key in _SETTINGS if (value := getattr(args, key)) is not None}
    if args.preset and "prompt_init_text" in settings:
        settings.setdefault("prompt_init", "text")
    device = None if args.device is None else checked_device(device_argument(args) or 0)
    settings |= {"output_dir": folder, "style_weights": _weights(args.weight) or None, "report_to": "none"}
    settings["use_cpu"] = (
        device.type == "cpu" if device else os.environ.get("ACCELERATE_USE_CPU") in ("1", "true", "True")
    )
    if args.mixed_precision:
        settings[args.mixed_precision] = True
    arguments = Arguments.from_preset(args.preset, **settings) if args.preset else Arguments(**settings)
    if device and (device.type != arguments.device.type or device.index not in (None, arguments.device.index)):
        raise ValueError(f"Training would run on {arguments.device}. Choose another GPU with CUDA_VISIBLE_DEVICES.")
    return arguments


def _weights(given: _Pairs) -> dict[str, float]:
    try:
        return {name: float(weight) for name, weight in given}
    except ValueError as error:
        raise ValueError(f"--weight takes a name and a number, as in negative=2.5 ({error}).") from error
