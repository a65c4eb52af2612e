"""The `caption` command."""

import argparse
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from ..captioning.options import REQUEST_KEYWORDS, check_options
from ..checks import check_count
from ..hub.checkpoint import open_named_checkpoint
from ..model import PromptCaptionModel
from ..modeling.config import PromptCaptionConfig
from ..modeling.loading import read_config
from ..pipeline import PromptCaptionPipeline
from ..results.captioner import Captioner
from ..results.destination import write_errors
from ..results.exiftool import find_exiftool
from ..results.inputs import Inputs
from ..results.job import Job
from ..results.model import AskedModel
from ..results.processes import SharedCaptioner
from ..results.run import caption_all
from ..results.shards import ShardReader
from ..results.sidecars import sidecar_suffix
from ..runtime.devices import best_device
from ..writers.choice import writer_identity
from ..writers.connection import is_address
from ..writers.server import CONCURRENCY
from .common import (
    DONE,
    SOME_FAILED,
    UNUSABLE,
    device_argument,
    frozen_model_arguments,
    launched_processes,
    report,
    writer_keywords,
)

_SAMPLING = {"do_sample": True, "temperature": 0.7, "top_p": 0.9}
_MOST_SAMPLES = 100
_BATCH, _GPU_BATCH = 4, 16


def run(args: argparse.Namespace) -> int:
    # Whatever can be refused without the frozen models is refused before they are downloaded.
    folder = open_named_checkpoint(args.model)
    config = read_config(folder)
    job = _job(args)
    options = _options(args, config, job)
    if job.writes_metadata or job.facts_from_metadata:
        find_exiftool()
    more = {"samples": args.samples, "max_new_tokens": args.max_new_tokens, "writer_model": args.writer_model}
    more["facts_from_metadata"] = job.facts_from_metadata or None
    model = AskedModel(folder, config, options, more | {"writer": args.writer and writer_identity(args.writer)})
    model.check_row({})
    processes = launched_processes(args)
    device = processes.device if processes and processes.device.type != "cpu" else device_argument(args)
    batch_size = args.batch_size or _usual_batch_size(args, device)
    captioner = Captioner(partial(load_pipeline, args, folder, device, options), batch_size, args.samples, args.timeout)
    shared = SharedCaptioner(captioner, processes, ShardReader.of(job, has_told=True)) if processes else None
    if shared and not processes.is_main_process:
        shared.serve()
        return DONE

    with closing(captioner), write_errors("the state, or a temporary file", (sqlite3.Error,)):
        inputs = Inputs(job, model.check_row)
        totals = caption_all(inputs, model.settings(), shared or captioner)
    if shared:
        shared.dismiss()
    if job.has_destination:
        partly = f" ({totals.partial:,} only in some styles)" if totals.partial else ""
        report(f"{totals.captioned:,} captioned, {totals.done:,} already done, {totals.failed:,} failed{partly}")
    if not totals.failed and not inputs.unreadable:
        return DONE
    return SOME_FAILED if totals.captioned or totals.done or totals.partial else UNUSABLE


def _usual_batch_size(args: argparse.Namespace, device: Any) -> int:
    if args.writer and is_address(args.writer):
        return int(args.writer_concurrency or CONCURRENCY)
    return _GPU_BATCH if best_device(device).type == "cuda" else _BATCH


def _job(args: argparse.Namespace) -> Job:
    sidecar = ".txt" if args.sidecar else None
    if args.sidecar_extension is not None:
        sidecar = sidecar_suffix(args.sidecar_extension)
    same = ("photos", "images", "split", "image_column", "limit", "output", "overwrite", "refresh")
    return Job(
        **{name: getattr(args, name) for name in same},
        sidecar=sidecar,
        xmp=args.xmp,
        embed=args.embed,
        facts_from_metadata=args.facts_from_metadata,
        given_facts=[key for key, _ in args.facts or ()],
        confidence=bool(args.confidence),
        is_styled=bool(args.style) or args.instruction is not None,
    )


def _options(args: argparse.Namespace, config: PromptCaptionConfig, job: Job) -> dict[str, Any]:
    for name in ("batch_size", "limit", "samples", "max_new_tokens", "writer_concurrency"):
        check_count(f"--{name.replace('_', '-')}", 1 if getattr(args, name) is None else getattr(args, name), 1)
    if (args.samples or 1) > _MOST_SAMPLES:
        raise ValueError(f"--samples takes up to {_MOST_SAMPLES}.")
    if args.timeout is not None and not args.timeout > 0:
        raise ValueError(f"timeout must be a number of seconds above 0, not {args.timeout!r}.")
    for flag in ("overwrite", "refresh"):
        if getattr(args, flag) and not job.has_destination:
            raise ValueError(f"--{flag} has no effect without --output or --sidecar, or --xmp or --embed.")
    given = {key: getattr(args, key, None) for key in REQUEST_KEYWORDS}
    styles = args.style or (config.default_style if args.instruction is None else None)
    given["style"] = [*dict.fromkeys(args.style)] if args.style and (job.output or job.writes_metadata) else styles
    given["replace"] = args.replace and dict(args.replace)
    given["seed"] = 0 if args.samples and args.seed is None else args.seed
    given["facts"] = args.facts and dict(args.facts)
    return check_options(config, given)


def load_pipeline(
    args: argparse.Namespace, folder: Path, device: Any, options: dict[str, Any]
) -> PromptCaptionPipeline:
    paths = frozen_model_arguments(args)
    model = PromptCaptionModel.from_pretrained(folder, dtype=args.dtype, device=device, lazy=True, **paths)
    sampling = _SAMPLING | {"num_return_sequences": args.samples} if args.samples else None
    options = options | writer_keywords(args)
    captioner = PromptCaptionPipeline(model, max_new_tokens=args.max_new_tokens, generate_kwargs=sampling, **options)
    report(f"using {args.writer}" if args.writer else f"using {captioner.device} ({model.runtime.description})")
    return captioner
