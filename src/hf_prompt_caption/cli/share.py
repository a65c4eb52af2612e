"""The `export` and `push` commands."""

import argparse
from pathlib import Path
from typing import Any

from huggingface_hub.utils import validate_repo_id

from ..captioning.options import check_options
from ..data.records import read_document
from ..hub.atomic import check_replaceable
from ..hub.checkpoint import open_named_checkpoint
from ..model import PromptCaptionModel
from ..modeling.loading import read_config
from .common import DONE, frozen_model_arguments, report


def _prepare(args: argparse.Namespace) -> tuple[PromptCaptionModel, dict[str, Any]]:
    """The model, and the arguments of the method that shares it."""
    if args.only_style and (args.with_backbones or args.metrics):
        raise ValueError("--with-backbones and --metrics are for a whole model, not for --only-style.")
    folder = open_named_checkpoint(args.model)
    check_options(read_config(folder), {"style": args.style or args.only_style})
    options: dict[str, Any] = {"license": args.license}
    if not args.only_style:
        metrics = None if args.metrics is None else read_document(Path(args.metrics).expanduser())
        options |= {"styles": args.style, "with_backbones": args.with_backbones, "metrics": metrics}
    paths = frozen_model_arguments(args)
    return PromptCaptionModel.from_pretrained(folder, device="cpu", **paths), options


def export(args: argparse.Namespace) -> int:
    check_replaceable(args.destination, args.overwrite)
    model, options = _prepare(args)
    if args.only_style:
        model.save_style(args.only_style, args.destination, overwrite=args.overwrite, **options)
    else:
        model.export(args.destination, overwrite=args.overwrite, **options)
    report(f"wrote {args.destination}")
    return DONE


def push(args: argparse.Namespace) -> int:
    validate_repo_id(args.destination)
    model, options = _prepare(args)
    if args.only_style:
        commit = model.push_style(args.only_style, args.destination, private=args.private, **options)
    else:
        commit = model.push_to_hub(args.destination, private=args.private, **options)
    print(commit.commit_url)
    return DONE
