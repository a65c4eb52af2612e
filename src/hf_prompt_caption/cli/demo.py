"""Try every style on a photo, in a browser."""

import argparse
from importlib.util import find_spec

from ..hub.checkpoint import open_named_checkpoint
from ..modeling.model import PromptCaptionModel
from ..pipeline import PromptCaptionPipeline
from .common import DONE, add_device_arguments, add_frozen_path_arguments, add_model_argument, device_argument, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the page has no login (default: this machine only)")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    add_device_arguments(parser, batch_size=None)
    add_frozen_path_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if find_spec("gradio") is None:
        raise OSError("The demo needs Gradio. In the package's folder, run: pip install '.[demo]'")
    from ..demo import serve

    paths = {"backbone_path": args.backbone_path, "dual_encoder_path": args.dual_encoder_path}
    folder = open_named_checkpoint(args.model)
    model = PromptCaptionModel.from_pretrained(folder, dtype=args.dtype, device=device_argument(args), **paths)
    captioner = PromptCaptionPipeline(model)
    report(f"using {captioner.device}")
    serve(captioner, server_name=args.host, server_port=args.port)
    return DONE
