"""The `caption` command."""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from ..batch.captioner import Captioner
from ..batch.data_sets import DataSets
from ..batch.loop import dismiss, follow, lead
from ..batch.plan import Job, Plan
from ..batch.settings import describe_settings
from ..captioning.options import REQUEST_KEYWORDS, check_options, check_request
from ..checks import check_count
from ..hub.checkpoint import open_named_checkpoint
from ..model import PromptCaptionModel
from ..modeling.loading import read_config
from ..pipeline import PromptCaptionPipeline
from ..runtime.devices import best_device
from .common import DONE, SOME_FAILED, UNUSABLE, device_argument, launched_processes, report

_SAMPLING = {"do_sample": True, "temperature": 0.7, "top_p": 0.9}
_MOST_SAMPLES = 100
_BATCH, _GPU_BATCH = 4, 16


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
        check_request(config, options, check_options(config, own))

    sidecar = args.sidecar_extension if args.sidecar_extension is not None else "txt" if args.sidecar else None
    more = {"samples": args.samples, "max_new_tokens": args.max_new_tokens}
    styled, data_sets = bool(args.style) or args.instruction is not None, DataSets(args.split, args.image_column)
    job = Job(
        args.photos, args.output, sidecar, args.images, args.limit, args.overwrite, args.refresh, styled, data_sets
    )
    batch_size = args.batch_size or (_GPU_BATCH if best_device(device).type == "cuda" else _BATCH)
    try:
        with closing(captioner), Plan() as plan:
            plan.make(job, describe_settings(folder, options | more), check_row)
            totals = lead(plan, captioner, batch_size, processes)
    except sqlite3.Error as error:
        raise OSError(f"Cannot keep the list of photos in the temporary folder: {error}.") from error
    if processes:
        dismiss()
        processes.destroy_process_group()
    if args.output or sidecar:
        report(f"{totals.captioned:,} captioned, {plan.done:,} already done, {totals.failed:,} failed")
    failed = totals.failed or plan.inputs.unreadable
    return DONE if not failed else SOME_FAILED if totals.captioned or plan.done else UNUSABLE


def _options(args: argparse.Namespace, config: Any) -> dict[str, Any]:
    for name in ("batch_size", "limit", "samples", "max_new_tokens"):
        check_count(f"--{name.replace('_', '-')}", 1 if getattr(args, name) is None else getattr(args, name), 1)
    if (args.samples or 1) > _MOST_SAMPLES:
        raise ValueError(f"--samples takes up to {_MOST_SAMPLES}.")
    if args.timeout is not None and not args.timeout > 0:
        raise ValueError(f"timeout must be a number of seconds above 0, not {args.timeout!r}.")
    for flag in ("overwrite", "refresh"):
        if getattr(args, flag) and not (args.output or args.sidecar or args.sidecar_extension):
            raise ValueError(f"--{flag} has no effect without --output or --sidecar.")
    given = {key: getattr(args, key, None) for key in REQUEST_KEYWORDS}
    styles = args.style or (config.default_style if args.instruction is None else None)
    given["style"] = [*dict.fromkeys(args.style)] if args.style and args.output else styles
    given["replace"] = args.replace and dict(args.replace)
    given["seed"] = 0 if args.samples and args.seed is None else args.seed
    options = check_options(config, given)
    check_request(config, options)
    return options


def _load(args: argparse.Namespace, folder: Path, device: Any, options: dict[str, Any]) -> PromptCaptionPipeline:
    paths = {"backbone_path": args.backbone_path, "dual_encoder_path": args.dual_encoder_path}
    model = PromptCaptionModel.from_pretrained(folder, dtype=args.dtype, device=device, **paths)
    sampling = _SAMPLING | {"num_return_sequences": args.samples} if args.samples else None
    captioner = PromptCaptionPipeline(model, max_new_tokens=args.max_new_tokens, generate_kwargs=sampling, **options)
    report(f"using {captioner.device} ({model.runtime.description})")
    return captioner
