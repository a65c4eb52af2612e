"""The flags of `train`. As in `flags`, nothing slow is imported."""

import argparse
import json
from typing import Any

from .flags import add_4bit_argument, add_frozen_path_arguments, add_writer_arguments, named_value

PRESETS = ("concap", "viecap-coco", "viecap-flickr30k", "viecap-flickrstyle", "viecap-cross-domain", "text-only")
TEMPLATES = ("default", "variant-1", "variant-2", "variant-3")


def _setting(text: str) -> list[Any]:
    name, value = named_value(text)
    try:
        return [name, json.loads(value)]
    except ValueError:
        return [name, value]


def _description(text: str) -> tuple[str, str]:
    name, _, words = text.partition("=")
    return name, words


def _starting_model(group: Any) -> None:
    start, add = group.add_mutually_exclusive_group(), group.add_argument
    start.add_argument("--model", help="a bundled name, a folder or a Hub repo id (default: default)")
    start.add_argument("--backbone", metavar="ID", help="start a new model on a vision-language or a language model")
    add("--dual-encoder", metavar="ID", help="of a new model; 'none' for no retrieval")
    add("--image-size", type=int, metavar="PIXELS", help="of a new model")
    add("--entity-template", metavar="TEXT", help=f"of a new model: text with one {{}}, or {', '.join(TEMPLATES)}")
    add("--projector", action="append", type=_setting, metavar="KEY=VALUE", help="of a new text-only model")
    names = group.add_mutually_exclusive_group()
    names.add_argument("--vocabulary", metavar="FILE", help="replace the names that are retrieved")
    names.add_argument("--mine-vocabulary", type=int, metavar="N", help="replace them by the data's N commonest nouns")
    add_frozen_path_arguments(group)


def train(parser: argparse.ArgumentParser) -> None:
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

    add_writer_arguments(parser, "teacher").add_argument(
        "--describe",
        action="append",
        default=[],
        type=_description,
        metavar="NAME=WORDS",
        help="a style for the teacher to write examples of, from plain captions or the photos in --images; repeatable",
    )

    _starting_model(parser.add_argument_group("starting model"))

    add = parser.add_argument_group("what is trained").add_argument
    add(
        "--tune",
        choices=["prompts", "style-lora", "lora", "full"],
        help="default: style-lora for a voice from sentences, else prompts",
    )
    add("--share-lora", action="store_true", default=None, help="one style-lora for all, or the one that they have")
    add("--freeze-prompts", action="store_true", default=None, help="train the LoRA or the backbone alone")
    add("--keep-decoding", action="store_true", default=None, help="leave the steering of existing styles as it is")
    add("--lora-rank", type=int, metavar="N", help="default: 16 for lora, 6 for style-lora")
    add("--prompt-length", type=int, metavar="N", help="start the styles anew, with this many vectors")
    add("--prompt-init", choices=["random", "text", "manual", "none"], help="start the styles anew, in this way")
    add("--prompt-init-text", metavar="TEXT", help="start the styles anew, from these words")
    add(
        "--voice-strength",
        type=float,
        metavar="X",
        help="default: 1 for sentences (0.3 with style-lora), 0.5 for pairs; 0 is off",
    )
    add("--entities", action=argparse.BooleanOptionalAction, help="whether the model retrieves entities")
    add("--guard", action=argparse.BooleanOptionalAction, help="whether unkind words are kept away from people")

    add = parser.add_argument_group("how").add_argument
    add("--epochs", dest="num_train_epochs", type=float, metavar="N", help="default: 2")
    add("--max-steps", type=int, metavar="N", help="in place of --epochs")
    add("--learning-rate", type=float, metavar="RATE", help="of the prompts (default: 0.015; a voice's: 0.005)")
    add(
        "--backbone-learning-rate",
        type=float,
        metavar="RATE",
        help="default: 0.001 (a voice's: 7e-4), 2e-4, 1e-5 by --tune",
    )
    add("--projector-learning-rate", type=float, metavar="RATE", help="of a text-only model (default: 0.003)")
    add("--centring-photos", nargs="+", metavar="PHOTO", help="any photos, for --projector bridge=centre")
    add(
        "--batch-size",
        dest="per_device_train_batch_size",
        type=int,
        metavar="N",
        help="per process (default: 2; a voice's: 6)",
    )
    add("--global-batch-size", type=int, metavar="N", help="per step, over all processes")
    add(
        "--group-by-length",
        dest="train_sampling_strategy",
        action="store_const",
        const="group_by_length",
        help="batch rows of like length, which is faster",
    )
    add("--gradient-accumulation-steps", type=int, metavar="N")
    add("--gradient-checkpointing", dest="activation_checkpointing", action="store_true", default=None)
    add("--mixed-precision", choices=["fp16", "bf16"], help="default: as accelerate is configured")
    add("--entity-dropout", type=float, metavar="P", help="default: 0.4")
    add("--seed", type=int, metavar="N")
    add("--save-steps", type=int, metavar="N", help="steps between the points that a run can resume from")
    add("--report-to", action="append", default=[], metavar="NAME", help="log to tensorboard, wandb, ...; repeatable")
    add("--feature-cache-dir", metavar="FOLDER")
    add("--device", help="cpu, or the machine's accelerator (the default)")
    add("--dtype", default="auto", choices=["auto", "float32", "float16", "bfloat16"], help="of the frozen models")
    add_4bit_argument(parser)
