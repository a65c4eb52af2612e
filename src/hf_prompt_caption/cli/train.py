"""The `train` command."""

import argparse
import os
import shutil
from contextlib import nullcontext

from transformers.integrations import get_available_reporting_integrations

from ..data.training_data import read_training_data
from ..hub.atomic import write_errors
from ..modeling.style import check_style_name
from ..runtime.devices import checked_device
from ..training.arguments import PromptCaptionTrainingArguments as Arguments
from ..training.method import wants_editor, with_method
from ..training.resuming import RunFolder
from ..training.samples import Sources, check_styles, describe
from ..training.trainer import PromptCaptionTrainer
from . import starting_model, teaching
from .common import DONE, device_argument, report

_LOGS = "runs"  # Where Trainer puts TensorBoard's files, in its output folder.
# The flags that are training arguments of the same name.
_SETTINGS = """
    tune lora_rank prompt_length prompt_init prompt_init_text concap_splits entities guard num_train_epochs max_steps
    learning_rate backbone_learning_rate per_device_train_batch_size global_batch_size gradient_accumulation_steps
    activation_checkpointing entity_dropout validation_share seed save_steps feature_cache_dir sample_photos data_terms
    voice_strength projector_learning_rate centring_photos share_lora freeze_prompts keep_decoding
    train_sampling_strategy
""".split()


def run(args: argparse.Namespace) -> int:
    folder = RunFolder(args.output, args.overwrite)
    with folder.held() if os.environ.get("RANK", "0") == "0" else nullcontext(), write_errors(folder.path):
        return _train(args, folder)


def _train(args: argparse.Namespace, folder: RunFolder) -> int:
    lessons = teaching.lessons(args)
    if not args.style and not args.data and not lessons:
        raise ValueError("Name what to learn from, as in --style pirate=sentences.txt.")
    for name, data in args.style:
        check_style_name(name)
        if not data:
            raise ValueError(f"Name the data of {name!r}, as in --style {name}=sentences.txt.")
    given = [*args.style, *((None, data) for data in args.data)]
    sources: Sources = [
        (name, read_training_data(data, data, args.images, args.split, args.caption_column)) for name, data in given
    ]
    if lessons:
        folder.resume_point({})  # So that a folder that is taken is refused before the teacher's work.
        sources += teaching.taught_sources(args, lessons, folder.path)
    args.preset = starting_model.preset(args)
    as_given = _training_arguments(args, str(folder.work))
    check_styles(sources, as_given.concap_splits)  # Before a model is looked for.
    if args.preset is None and as_given.is_open("tune"):
        args.tune = folder.begun_with("tune")
        if args.tune not in ("prompts", "style-lora") or args.overwrite:
            from_editor = wants_editor(sources, as_given) and starting_model.has_editor(args)
            args.tune = "style-lora" if from_editor else "prompts"
    settings = with_method(_training_arguments(args, str(folder.work)), sources, from_editor=False)
    identity = {key: getattr(args, key) for key in starting_model.FLAGS} | describe(sources, settings)
    checkpoint = folder.resume_point(identity)

    model = starting_model.load(args, settings, [source for _, source in sources])
    settings.distributed_state.wait_for_everyone()  # All have looked at the folder before one changes it.
    trainer = PromptCaptionTrainer(model, settings, sources)
    if settings.should_save:
        among = f", as one of {settings.world_size} processes" if settings.world_size > 1 else ""
        report(f"using {settings.device}{among}")
        if checkpoint is None:
            folder.start(identity)
        else:
            report(f"resuming from {checkpoint}")
    trainer.train(resume_from_checkpoint=checkpoint)
    for name, words in args.describe:
        if words.strip():
            model.style_bank.update(name, instruction=words.strip(), description=words.strip())
    trainer.save_model(str(folder.path))
    if settings.should_save:
        if (folder.work / _LOGS).is_dir():
            shutil.copytree(folder.work / _LOGS, folder.path / _LOGS, dirs_exist_ok=True)
        folder.clear()
        report(f"saved {folder.path}, with the styles {', '.join(model.styles)}")
    trainer.accelerator.wait_for_everyone()
    trainer.accelerator.end_training()
    return DONE


def _training_arguments(args: argparse.Namespace, folder: str) -> Arguments:
    settings = {key: value for key in _SETTINGS if (value := getattr(args, key)) is not None}
    if args.preset and "prompt_init_text" in settings:
        settings.setdefault("prompt_init", "text")
    device = None if args.device is None else checked_device(device_argument(args) or 0)
    settings |= {
        "output_dir": folder,
        "style_weights": _weights(args.weight) or None,
        "report_to": _trackers(args.report_to),
    }
    if device is None:
        settings["use_cpu"] = os.environ.get("ACCELERATE_USE_CPU") in ("1", "true", "True")
    else:
        settings["use_cpu"] = device.type == "cpu"
    if args.mixed_precision:
        settings[args.mixed_precision] = True
    arguments = Arguments.from_preset(args.preset, **settings) if args.preset else Arguments(**settings)
    if device and (device.type != arguments.device.type or device.index not in (None, arguments.device.index)):
        raise ValueError(f"Training would run on {arguments.device}. Choose another GPU with CUDA_VISIBLE_DEVICES.")
    return arguments


def _trackers(given: list[str]) -> list[str]:
    names = [name.strip().lower() for one in given for name in one.split(",")]
    installed = get_available_reporting_integrations()
    for name in names:
        if name not in (*installed, "all", "none"):
            raise ValueError(
                f"--report-to {name}: no such tracker is installed. Install one, as with `pip install tensorboard`. "
                f"Installed: {', '.join(installed) or 'none'}."
            )
    return [name for name in installed if name in names or "all" in names]


def _weights(given: list[tuple[str, str]]) -> dict[str, float]:
    try:
        return {name: float(weight) for name, weight in given}
    except ValueError as error:
        raise ValueError(f"--weight takes a name and a number, as in negative=2.5 ({error}).") from error
