"""Caption photos, folders of them, or those that a manifest lists."""

import argparse
import sqlite3
from pathlib import Path
from typing import Any

from ..batch.captioner import Captioner
from ..batch.loop import dismiss, follow, lead
from ..batch.plan import Plan
from ..batch.result_files import ResultFile
from ..batch.settings import describe_settings
from ..checks import check_count
from ..hub.checkpoint import open_named_checkpoint
from ..modeling.loading import read_config
from ..modeling.model import PromptCaptionModel
from ..modeling.options import REQUEST_KEYWORDS, check_options, requests_for_image
from ..pipeline import PromptCaptionPipeline
from .common import (
    DONE,
    SOME_FAILED,
    UNUSABLE,
    add_device_arguments,
    add_frozen_path_arguments,
    add_model_argument,
    device_argument,
    launched_processes,
    named_value,
    report,
)

_SAMPLING = {"do_sample": True, "temperature": 0.7, "top_p": 0.9}
_MOST_SAMPLES = 100


def _words(text: str) -> list[str]:
    return text.split(",")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("photos", nargs="+", metavar="PATH", help="a photo, URL, folder, pattern, or CSV or JSONL manifest")
    add("--style", action="append", metavar="NAME", help="or a mix, such as negative+short; repeat it for several")
    add("--style-strength", type=float, metavar="X", help="0 is the plain caption, 1 the style as trained; up to 2")
    add("--instruction", metavar="TEXT", help="a style in plain words, in place of --style")
    add("--images", metavar="FOLDER", help="where a manifest's photos are, if not beside it")
    add("--limit", type=int, metavar="N", help="only the first photos")
    add("--tiles", type=int, metavar="N", help="the most tiles to read of a large picture (default: the style's)")
    add("--confidence", action="store_const", const=True, help="add the chance that a caption says nothing false")
    add("--timeout", type=float, metavar="SECONDS", help="for downloading a photo")

    add = parser.add_argument_group("output (default: print it). The same command resumes").add_argument
    add("--output", action="append", default=[], metavar="FILE", help=".jsonl, .csv, .tsv, .json or .html; repeatable")
    add("--sidecar", action="store_true", help="a text file beside each photo")
    add("--sidecar-extension", metavar="EXT", help="as --sidecar, with another extension than txt")
    add("--overwrite", action="store_true", help="replace existing captions")

    add = parser.add_argument_group("words").add_argument
    add("--prompt", metavar="TEXT", help="the caption's opening words, which the model continues")
    add("--prefix", metavar="TEXT", help="put before the finished caption")
    add("--suffix", metavar="TEXT", help="put after it")
    add("--replace", action="append", type=named_value, metavar="WORD=TEXT", help="repeat it for several words")
    add("--banned-words", action="extend", type=_words, metavar="A,B")
    add("--max-words", type=int, metavar="N")
    add("--max-chars", type=int, metavar="N")
    add("--max-new-tokens", type=int, metavar="N")
    add("--samples", type=int, metavar="N", help="draw this many captions by chance, for each photo and style")
    add("--seed", type=int, metavar="N", help="for --samples (default: 0)")

    add = parser.add_argument_group("entities").add_argument
    add("--entities", action="extend", type=_words, metavar="A,B", help="name them outright; '' turns retrieval off")
    add("--vocabulary", metavar="FILE", help="retrieve from these names, one on each line")
    add("--entity-top-k", type=int, metavar="K")
    add("--entity-threshold", type=float, metavar="P")
    add("--entity-temperature", type=float, metavar="T")
    add("--entity-min-similarity", type=float, metavar="COSINE")
    add("--entity-template", metavar="TEXT", help="with {} where the names go")

    model = parser.add_argument_group("model")
    add_model_argument(parser)
    add_device_arguments(model, batch_size=4)
    add_frozen_path_arguments(model)


def run(args: argparse.Namespace) -> int:
    # Whatever can be refused without the frozen models is refused before they are downloaded.
    folder = open_named_checkpoint(args.model)
    config = read_config(folder)
    options = _options(args, config)
    processes = launched_processes(args)
    device = processes.device if processes and processes.device.type != "cpu" else device_argument(args)
    captioner = Captioner(lambda: _load(args, folder, device, options), args.samples, args.timeout)
    if processes and not processes.is_main_process:
        follow(captioner, processes)
        processes.destroy_process_group()
        return DONE

    def check_row(own: dict[str, Any]) -> None:
        requests_for_image(config, 0, options, check_options(config, own))

    sidecar = args.sidecar_extension if args.sidecar_extension is not None else "txt" if args.sidecar else None
    more = {"samples": args.samples, "max_new_tokens": args.max_new_tokens}
    settings, chosen = describe_settings(folder, options | more), {"limit": args.limit, "overwrite": args.overwrite}
    try:
        with Plan() as plan:
            plan.make(args.photos, args.output, sidecar, settings, check_row, images=args.images, **chosen)
            for path in (one.path for one in plan.outputs if isinstance(one, ResultFile) and one.unverified):
                report(f"keeping the captions in {path}, though there is no record of the settings that made them")
            for path in (one.path for one in plan.outputs if isinstance(one, ResultFile) and one.retrained):
                report(f"keeping the captions in {path}, though their styles have been retrained since")
            totals = lead(plan, captioner, args.batch_size, processes, report)
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the list of photos in the temporary folder: {error}.") from error
    if processes:
        dismiss()
        processes.destroy_process_group()
    kept = plan.photos - plan.to_do
    if args.output or sidecar:
        report(f"{totals.captioned:,} captioned, {kept:,} already done, {totals.failed:,} failed")
    return DONE if not totals.failed else SOME_FAILED if totals.captioned or kept else UNUSABLE


def _options(args: argparse.Namespace, config: Any) -> dict[str, Any]:
    for name in ("batch_size", "limit", "samples", "max_new_tokens"):
        check_count(f"--{name.replace('_', '-')}", 1 if getattr(args, name) is None else getattr(args, name), 1)
    if (args.samples or 1) > _MOST_SAMPLES:
        raise ValueError(f"--samples takes up to {_MOST_SAMPLES}.")
    if args.timeout is not None and not args.timeout > 0:
        raise ValueError(f"timeout must be a number of seconds above 0, not {args.timeout!r}.")
    if args.overwrite and not (args.output or args.sidecar or args.sidecar_extension):
        raise ValueError("--overwrite has no effect without --output or --sidecar.")
    given = {key: getattr(args, key) for key in REQUEST_KEYWORDS}
    styles = args.style or (config.default_style if args.instruction is None else None)
    given["style"] = [*dict.fromkeys(args.style)] if args.style and args.output else styles
    given["replace"] = args.replace and dict(args.replace)
    given["seed"] = 0 if args.samples and args.seed is None else args.seed
    options = check_options(config, given)
    requests_for_image(config, 0, options)
    return options


def _load(args: argparse.Namespace, folder: Path, device: Any, options: dict[str, Any]) -> PromptCaptionPipeline:
    paths = {"backbone_path": args.backbone_path, "dual_encoder_path": args.dual_encoder_path}
    model = PromptCaptionModel.from_pretrained(folder, dtype=args.dtype, device=device, **paths)
    sampling = _SAMPLING | {"num_return_sequences": args.samples} if args.samples else None
    captioner = PromptCaptionPipeline(model, max_new_tokens=args.max_new_tokens, generate_kwargs=sampling, **options)
    report(f"using {captioner.device} ({str(model.runtime.dtype).removeprefix('torch.')})")
    return captioner
