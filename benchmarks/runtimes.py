"""Time the image encoders in 8 bits beside other runtimes' own conversions of the same weights, on one picture.

    pip install nncf onnx openvino
    python benchmarks/runtimes.py PHOTO --output results/runtimes.json

The error is how far a token's state lies from its float32 one, as a share of that one's length, on average.
"""

import argparse
import json
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import rapidocr
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn

from hf_prompt_caption import PromptCaptionModel, PromptCaptionProcessor, bundled
from hf_prompt_caption.runtime.kernels import HAS_VNNI
from hf_prompt_caption.runtime.rounded import use_rounded

_TURNS = 6
_REST = 0.2  # Seconds, in which the last runtime's threads stop waiting for work.
_OCR_INPUTS = {"det": (1, 3, 480, 640), "rec": (1, 3, 48, 320)}  # A picture to find lines in, and a line to read.
Run = Callable[[], Any]


class Encoder(nn.Module):
    def __init__(self, tower: Any) -> None:
        super().__init__()
        self.vision_model = nn.ModuleDict({"encoder": tower.encoder, "norm": tower.post_layernorm})

    def forward(self, states: torch.Tensor) -> Any:
        return [self.vision_model["norm"](self.vision_model["encoder"](states)[0])]


def in_onnxruntime(exact: Path, states: torch.Tensor) -> Run:
    rounded, options = exact.with_name("rounded.onnx"), onnxruntime.SessionOptions()
    quantize_dynamic(exact, rounded, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=not HAS_VNNI)
    options.intra_op_num_threads = torch.get_num_threads()
    return partial(onnxruntime.InferenceSession(rounded, options).run, None, {"states": states.numpy()})


def ocr_figures(model: Path, shape: tuple[int, ...]) -> dict[str, float]:
    """Milliseconds in ONNX Runtime, which is all that OCR runs in: as published, and with its own rounding."""
    options, pixels = onnxruntime.SessionOptions(), {"x": torch.rand(shape).numpy()}
    options.intra_op_num_threads = torch.get_num_threads()

    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(model, Path(folder, "all.onnx"), per_channel=True, weight_type=QuantType.QUInt8)
        quantize_dynamic(model, Path(folder, "some.onnx"), per_channel=True, op_types_to_quantize=["MatMul"])
        paths = {"float32": model} | {path.stem: path for path in Path(folder).iterdir()}
        sessions = {name: onnxruntime.InferenceSession(path, options) for name, path in paths.items()}
    times = milliseconds({name: partial(session.run, None, pixels) for name, session in sessions.items()})
    return {"float32": times["float32"], "int8": min(times["all"], times["some"])}


def in_openvino(exact: Path, states: torch.Tensor) -> Run:
    sys.modules["openvino_telemetry"] = None  # It would report to Google Analytics.
    import nncf
    import openvino

    core = openvino.Core()
    rounded = nncf.compress_weights(core.read_model(exact))
    compiled = core.compile_model(rounded, "CPU", {"INFERENCE_NUM_THREADS": torch.get_num_threads()})
    return partial(compiled, states.numpy())


def milliseconds(runs: dict[str, Run]) -> dict[str, float]:
    """The quickest of several turns each, since a machine's speed drifts."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(_TURNS):
        for name, run in runs.items():
            time.sleep(_REST)
            seconds[name] += timeit.repeat(run, number=1, repeat=2)
    return {name: round(1000 * min(own), 1) for name, own in seconds.items()}


def error(run: Run, exact: torch.Tensor) -> int:
    errors = (torch.as_tensor(run()[0]) - exact).norm(dim=-1) / exact.norm(dim=-1)
    return round(100 * errors.mean().item())


@torch.no_grad()
def compare(tower: Any, pixels: torch.Tensor) -> dict[str, Any]:
    encoder, given = Encoder(tower), []
    hook = tower.embeddings.register_forward_hook(lambda _, inputs, states: given.append(states))
    tower(pixels.float())
    hook.remove()
    (states,) = given
    (exact,) = encoder(states)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "exact.onnx")
        with torch.backends.mkldnn.flags(enabled=False):  # Or our kernels would be traced.
            torch.onnx.export(encoder, (states,), path, input_names=["states"], dynamo=False)
        peers = {"onnxruntime": in_onnxruntime, "openvino": in_openvino}
        runs = {name: convert(path, states) for name, convert in peers.items()}
        use_rounded(encoder)
        runs["ours"] = partial(encoder, states)
        times = milliseconds(runs)
        return {name: {"milliseconds": round(times[name]), "error": error(run, exact)} for name, run in runs.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    default, concap = (
        PromptCaptionModel.from_pretrained(bundled(one), dtype="float32") for one in ("default", "concap")
    )
    ours, theirs = (PromptCaptionProcessor.from_model(model)(images=args.photo) for model in (default, concap))
    found = {
        "BLIP": compare(concap.backbone.model.vision_model, theirs["pixel_values"]),
        "SmolVLM": compare(default.backbone.model.base_model.vision_model, ours["pixel_values"]),
        "SigLIP": compare(default.require_retriever().model.vision_model, ours["entity_pixel_values"]),
    }
    models = Path(rapidocr.__file__).with_name("models")
    ocr = {name: ocr_figures(next(models.glob(f"PP-OCR*_{name}_*")), shape) for name, shape in _OCR_INPUTS.items()}
    args.output.write_text(json.dumps({"encoders": found, "ocr": ocr}, indent=1) + "\n", encoding="utf-8")
