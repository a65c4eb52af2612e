"""Loading SmolVLM-500M in other runtimes for `speed.py`: one tile, decoded greedily.

They need an older transformers, so their folder has packages of its own:

    pip install --target PEERS/packages llama-cpp-python optimum-intel transformers==4.57.6 torch==2.13.0
    rm -r PEERS/packages/torchvision*  # If its build does not match that of torch.

pip compiles llama.cpp for the processor. Its Q8_0 files go in the folder as `model.gguf` and `mmproj.gguf`, the second
declared with one 512-pixel tile; without them it is left out. OpenVINO's are exported there on the first run.
"""

import base64
import io
import sys
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from typing import Any

from PIL import Image
from timing import MOST_TOKENS, ONE_TILE, QUESTION, Captioner, at_best_batch_size, case

MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
PROMPT = "<|im_start|>User:{}" + QUESTION + "<end_of_utterance>\nAssistant:"


def _llama_cpp(folder: Path, threads: int) -> Captioner:
    from llama_cpp import Llama, mtmd_cpp
    from llama_cpp.llama_chat_format import Llava15ChatHandler

    read, is_tile = mtmd_cpp.mtmd_helper_eval_chunk_single, cycle([True, False])

    def read_overview(*arguments: Any) -> Any:
        """llama.cpp gives a picture that fits one tile twice, as that tile and as the overview. Pass over the tile."""
        if not next(is_tile):
            return read(*arguments)
        arguments[-1]._obj.value = arguments[3].value  # The position after it is the position before it.
        return 0

    mtmd_cpp.mtmd_helper_eval_chunk_single = read_overview

    class Handler(Llava15ChatHandler):
        DEFAULT_SYSTEM_MESSAGE = None
        CHAT_FORMAT = PROMPT.format("{{ messages[0].content[0].image_url.url }}")

    handler = Handler(str(folder / "mmproj.gguf"), verbose=False)
    own = {"n_threads": threads, "n_threads_batch": threads}
    model = Llama(str(folder / "model.gguf"), chat_handler=handler, n_ctx=512, flash_attn=True, verbose=False, **own)

    def caption(path: str) -> str:
        bitmap = io.BytesIO()
        Image.open(path).convert("RGB").save(bitmap, "BMP")  # Its own reader refuses some photos.
        picture = {"url": "data:image/bmp;base64," + base64.b64encode(bitmap.getvalue()).decode()}
        chat = [{"role": "user", "content": [{"type": "image_url", "image_url": picture}]}]
        answer = model.create_chat_completion(chat, temperature=0, max_tokens=MOST_TOKENS, stop="<end_of_utterance>")
        return str(answer["choices"][0]["message"]["content"].strip())

    case["version"] = f"llama-cpp-python {version('llama-cpp-python')}"
    return lambda paths: [*map(caption, paths)]


def _openvino(folder: Path, threads: int, trial: list[str]) -> Captioner:
    sys.modules["openvino_telemetry"] = None  # It would report to Google Analytics.
    import torch
    from optimum.intel import OVModelForVisualCausalLM
    from transformers import AutoProcessor

    torch.set_num_threads(threads)
    if not folder.exists():
        exported = OVModelForVisualCausalLM.from_pretrained(MODEL, export=True, compile=False, load_in_8bit=True)
        exported.save_pretrained(folder)
    model = OVModelForVisualCausalLM.from_pretrained(folder, ov_config={"INFERENCE_NUM_THREADS": threads})
    processor = AutoProcessor.from_pretrained(MODEL, **ONE_TILE)

    def caption(paths: list[str]) -> Any:
        pictures = [[Image.open(path).convert("RGB")] for path in paths]
        inputs = processor(text=[PROMPT.format("<image>")] * len(paths), images=pictures, return_tensors="pt")
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=MOST_TOKENS)
        return processor.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    def batched(size: int) -> Captioner:
        return lambda paths: [
            one.strip() for at in range(0, len(paths), size) for one in caption(paths[at : at + size])
        ]

    case["version"] = f"optimum-intel {version('optimum-intel')}"
    return at_best_batch_size(batched, trial)


def start(folder: Path, name: str, threads: int, trial: list[str]) -> None:
    sys.path[:] = [entry for entry in sys.path if not entry.endswith("site-packages")]
    if name == "llama.cpp":
        case["captioner"] = _llama_cpp(folder, threads)
        case["captioner"](trial[:1])
    else:
        case["captioner"] = _openvino(folder / name, threads, trial)
