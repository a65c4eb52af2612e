"""The `export` and `push` commands."""

import argparse
from pathlib import Path
from typing import Any

from huggingface_hub.utils import validate_repo_id

from ..data.records import read_document
from ..hub.atomic import check_replaceable
from ..hub.checkpoint import open_named_checkpoint
from ..modeling.loading import read_config
from ..modeling.model import PromptCaptionModel
from ..modeling.options import check_options
from .common import DONE, add_frozen_path_arguments, report


def add_arguments(parser: argparse.ArgumentParser, to_hub: bool) -> None:
    parser.add_argument("model", metavar="MODEL", help="a bundled name, a folder or a Hub repo id")
    parser.add_argument("destination", metavar="REPO_ID" if to_hub else "FOLDER")
    content = parser.add_mutually_exclusive_group()
    content.add_argument("--style", action="append", metavar="NAME", help="keep only this style; repeat it for more")
    content.add_argument("--only-style", metavar="NAME", help="this style's own small files, for load_style")
    parser.add_argument("--with-backbones", action="store_true", help="add the frozen models, for use with no network")
    parser.add_argument("--license", metavar="ID", help="for the model card, such as apache-2.0")
    parser.add_argument("--metrics", metavar="FILE", help="the output of `evaluate --json`, for the model card")
    add_frozen_path_arguments(parser)
    if to_hub:
        parser.add_argument("--private", action="store_true", default=None)
    else:
        parser.add_argument("--overwrite", action="store_true", help="replace the model in that folder")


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
    paths = {"backbone_path": args.backbone_path, "dual_encoder_path": args.dual_encoder_path}
    return PromptCaptionModel.from_pretrained(folder, device="cpu", **paths), options


def export(args: argparse.Namespace) -> int:
    """Write a model as a folder that works without this package."""
    check_replaceable(args.destination, args.overwrite)
    model, options = _prepare(args)
    if args.only_style:
        model.save_style(args.only_style, args.destination, overwrite=args.overwrite, **options)
    else:
        model.export(args.destination, overwrite=args.overwrite, **options)
    report(f"wrote {args.destination}")
    return DONE


def push(args: argparse.Namespace) -> int:
    """Upload a model to the Hub, as a repo that works without this package."""
    validate_repo_id(args.destination)
    model, options = _prepare(args)
    if args.only_style:
        commit = model.push_style(args.only_style, args.destination, private=args.private, **options)
    else:
        commit = model.push_to_hub(args.destination, private=args.private, **options)
    print(commit.commit_url)
    return DONE
