"""The `demo` command."""

import argparse
from importlib.util import find_spec

from ..hub.checkpoint import open_named_checkpoint
from ..model import PromptCaptionModel
from ..pipeline import PromptCaptionPipeline
from .common import DONE, device_argument, report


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
