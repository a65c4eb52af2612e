"""Measure how a run's time and memory grow with a folder and with a data set. It loads no model, and needs Linux.

TMPDIR=/dev/shm python benchmarks/folders.py --output results/folders.json
"""

import argparse
import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image

SIZES = (20_000, 200_000)
SHARD = 10_000
BATCH = 64


class FakePipeline:
    def preprocess(self, input_: Any) -> Any:
        return input_["image"].getpixel((0, 0))

    def forward(self, model_inputs: list[Any]) -> list[Any]:
        return model_inputs

    def postprocess(self, colour: Any) -> list[dict[str, Any]]:
        return [
            {"generated_text": f"A small square of the colour {colour}.", "style": "factual", "entities": ["square"]}
        ]


def make_input(folder: Path, kind: str, count: int) -> None:
    """Every picture is different."""
    for start in range(0, count, SHARD):
        pictures = {}
        for number in range(start, min(start + SHARD, count)):
            png = io.BytesIO()
            Image.new("RGB", (8, 8), number).save(png, "PNG")
            pictures[f"{number:06}.png"] = png.getvalue()
        if kind == "folder":
            for name, content in pictures.items():
                (folder / name).write_bytes(content)
            continue
        with tarfile.open(folder / f"{start:06}.tar", "w") as shard:
            for name, content in pictures.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                shard.addfile(member, io.BytesIO(content))


def caption(folder: str) -> dict[str, float]:
    """In a process of its own."""
    sys.argv[0] = (
        "prompt-caption"  # As the command does, the package then starts without torch, which would hide growth.
    )
    from hf_prompt_caption.results.captioner import Captioner
    from hf_prompt_caption.results.inputs import Inputs
    from hf_prompt_caption.results.job import Job
    from hf_prompt_caption.results.run import caption_all
    from hf_prompt_caption.results.settings import Settings

    start, start_cpu = time.perf_counter(), time.process_time()
    inputs = Inputs(Job([folder], output=[f"{folder}.csv"]), check=lambda options: None)
    caption_all(inputs, Settings({"style": ["factual"]}, model="fake"), Captioner(FakePipeline, BATCH, None, None))
    # Not `ru_maxrss`, which counts the parent's peak too.
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "processor_seconds": round(time.process_time() - start_cpu, 1),
        "megabytes": round(int(peak) * 1024 / 1e6),
    }


def measure(kind: str, count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, kind)
        folder.mkdir()
        make_input(folder, kind, count)
        command = [sys.executable, __file__, "--caption", str(folder)]
        run = subprocess.run(command, stdout=subprocess.PIPE, check=True)
        with folder.with_suffix(".csv").open() as results:
            return json.loads(run.stdout) | {"rows": sum(1 for _ in results) - 1}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--caption", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.caption:
        print(json.dumps(caption(args.caption)))
    else:
        figures = {kind: {count: measure(kind, count) for count in SIZES} for kind in ("folder", "shards")}
        args.output.write_text(json.dumps(figures, indent=1) + "\n")
