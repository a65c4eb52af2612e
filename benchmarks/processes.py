"""Time `prompt-caption caption` on WebDataset shards, in one process and in two, with a core each.

    python benchmarks/processes.py PHOTO_FOLDER --output results/processes.json

The time is that of the progress bar's batches after the first, so it leaves out loading the model.
"""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from hf_prompt_caption.data.photo_files import image_files

BATCH = 4
PHOTOS_IN_A_SHARD = 64
SHARDS = 3


def photos_a_second(shards: Path, processes: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free.getsockname()[1])]
    launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", str(processes), *address]
    command = [sys.executable, *(launcher if processes > 1 else ()), "-m", "hf_prompt_caption", "caption", str(shards)]
    command += ["--model", "fast", "--batch-size", str(BATCH), "--output", f"{shards}-{processes}.jsonl"]
    settings = os.environ | {"ACCELERATE_USE_CPU": "1", "OMP_NUM_THREADS": "1"}
    reached: dict[int, float] = {}
    with subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True) as run:
        for line in run.stderr or ():
            if (count := re.match(r"(\d+)photo", line)) and int(count[1]):
                reached.setdefault(int(count[1]), time.perf_counter())
    if run.returncode:
        raise SystemExit(f"The command failed: {command}")
    first, *_, last, _ = sorted(reached)  # The bar is a batch behind, until it catches up as it closes.
    return (last - first) / (reached[last] - reached[first])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    paths = sorted(image_files(args.folder))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "shards")).mkdir()
        for number in range(SHARDS):
            with tarfile.open(folder / f"{number}.tar", "w") as shard:
                for path in paths[number * PHOTOS_IN_A_SHARD :][:PHOTOS_IN_A_SHARD]:
                    shard.add(path, path.name)
        one, two = (photos_a_second(folder, processes) for processes in (1, 2))
    figures = {"photos": SHARDS * PHOTOS_IN_A_SHARD, "one": round(one, 3), "two": round(two, 3)}
    args.output.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
