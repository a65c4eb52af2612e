"""Time the image encoders in 8 bits beside other runtimes' own conversions of the same weights. It needs `onnx`.

    python benchmarks/runtimes.py --output results/runtimes.json

An encoder's layers are all alike, so only the first few are converted and timed, on one picture's states.
"""

import argparse
import json
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import nn

from hf_prompt_caption import PromptCaptionModel, bundled
from hf_prompt_caption.runtime.openvino_graphs import openvino
from hf_prompt_caption.runtime.rounded import use_rounded

LAYERS = 3
_REPEATS = 5


class FirstLayers(nn.Module):
    def __init__(self, tower: Any) -> None:
        super().__init__()
        del tower.encoder.layers[LAYERS:]
        self.vision_model = nn.ModuleDict({"encoder": tower.encoder})

    def forward(self, states: torch.Tensor) -> Any:
        return self.vision_model["encoder"](states)[0]


def peers(layers: FirstLayers, states: torch.Tensor, folder: Path) -> dict[str, Callable[[], Any]]:
    exact, rounded, threads = folder / "exact.onnx", folder / "rounded.onnx", torch.get_num_threads()
    with torch.backends.mkldnn.flags(enabled=False):  # Or our kernels would be traced.
        torch.onnx.export(layers, (states,), exact, input_names=["states"], dynamo=False)
    quantize_dynamic(exact, rounded, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    compiled = openvino().Core().compile_model(exact, "CPU", {"INFERENCE_NUM_THREADS": threads})
    return {
        "onnxruntime-int8": partial(
            onnxruntime.InferenceSession(rounded, options).run, None, {"states": states.numpy()}
        ),
        "openvino": partial(compiled, states.numpy()),
    }


@torch.no_grad()
def milliseconds(tower: Any) -> dict[str, float]:
    """For one layer, at best."""
    layers, config = FirstLayers(tower), tower.config
    states = torch.randn(1, (config.image_size // config.patch_size) ** 2, config.hidden_size)
    with tempfile.TemporaryDirectory() as folder:
        runs = peers(layers, states, Path(folder))
        use_rounded(layers)
        runs["ours"] = partial(layers, states)
        best = {name: min(timeit.repeat(run, number=1, repeat=_REPEATS)) for name, run in runs.items()}
    return {name: round(1000 * seconds / LAYERS, 1) for name, seconds in best.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, required=True)
    output = parser.parse_args().output
    default, concap = (
        PromptCaptionModel.from_pretrained(bundled(one), dtype="float32") for one in ("default", "concap")
    )
    towers = {
        "BLIP": concap.backbone.model.vision_model,
        "SmolVLM": default.backbone.model.base_model.vision_model,
        "SigLIP": default.require_retriever().model.vision_model,
    }
    figures = {name: milliseconds(tower) for name, tower in towers.items()}
    output.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
