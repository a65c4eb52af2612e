"""The `serve` and `demo` commands."""

import argparse
import os

from ..checks import check_count
from ..hub.checkpoint import open_named_checkpoint
from ..model import PromptCaptionModel
from ..pipeline import PromptCaptionPipeline
from .common import DONE, device_argument, frozen_model_arguments, report, writer_keywords
from .listening import open_server

_DEMO_PORT = 7860


def serve(args: argparse.Namespace) -> int:
    return _run(args, with_demo=False)


def demo(args: argparse.Namespace) -> int:
    return _run(args, with_demo=True)


def _run(args: argparse.Namespace, with_demo: bool) -> int:
    check_count("--batch-size", args.batch_size, 1)
    server = open_server(args, _DEMO_PORT)
    # Imported here, once `open_server` has found the extra's packages.
    from ..web.app import build
    from ..web.security import TOKEN_VARIABLE

    app = build(_load_captioner(args), args.batch_size, with_demo)
    report(f"open {server.page_url}" if with_demo else f"the OpenAI API is at {server.url}/v1")
    if server.access.token and not os.environ.get(TOKEN_VARIABLE):
        report(f"the API key is {server.access.token}. To keep one from run to run, set {TOKEN_VARIABLE}")
    server.run(app)
    return DONE


def _load_captioner(args: argparse.Namespace) -> PromptCaptionPipeline:
    paths = frozen_model_arguments(args)
    folder = open_named_checkpoint(args.model)
    device = device_argument(args)
    model = PromptCaptionModel.from_pretrained(folder, dtype=args.dtype, device=device, lazy=True, **paths)
    captioner = PromptCaptionPipeline(model, **writer_keywords(args))
    report(f"using {args.writer or captioner.device}")
    return captioner
