"""Time the shipped checkpoints and stock SmolVLM on the same photos, and write the figures as JSON. It needs Linux.

    python benchmarks/speed.py PHOTO_FOLDER --output results/speed.json

The folder has a `metadata.jsonl` with each photo's `file_name` and `captions`. Every case has a process of its own, so
that its peak memory is its own, and the cases take turns on each batch. All stay loaded, in about 20 GB.
"""

import argparse
import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

BATCH = 8
# The slow cases take only the first photos.
MOST_PHOTOS = {"stock": 3, "nine-calls": 4, "nine-styles": 4}
CASES = (
    "stock",
    "tuned-greedy",
    "tuned-beams",
    "default",
    "default-bfloat16",
    "default-int8",
    "nine-calls",
    "nine-styles",
    "fast",
    "fast-int8",
)


def in_worker(function: str, *arguments: Any) -> Any:
    import cases  # Not in the main process, whose memory Linux would count in each worker's.

    return getattr(cases, function)(*arguments)


def measure(rows: list[dict[str, Any]], names: list[str], threads: int) -> dict[str, Any]:
    workers = {name: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for name in names}
    paths = [row["image"] for row in rows]

    def call(name: str, function: str, *arguments: Any) -> Any:
        return workers[name].submit(in_worker, function, *arguments).result()

    for name in names:
        call(name, "start", name, threads, paths[:BATCH])
    for start in range(0, len(paths), BATCH):
        for name in names:
            if batch := paths[: MOST_PHOTOS.get(name)][start : start + BATCH]:
                print(name, f"{call(name, 'caption', batch) / len(batch):.2f} s a photo", flush=True)
    figures = {"machine": call(names[0], "machine"), "cases": {name: call(name, "finish", rows) for name in names}}
    for worker in workers.values():
        worker.shutdown()
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, metavar="CASE", help=", ".join(CASES))
    args = parser.parse_args()
    lines = (args.folder / "metadata.jsonl").read_text(encoding="utf-8").splitlines()[: args.photos]
    photos = [row | {"image": str(args.folder.resolve() / row["file_name"])} for row in map(json.loads, lines)]
    found = json.dumps(measure(photos, list(args.only), args.threads))
    rounded = json.loads(found, parse_float=lambda text: round(float(text), 3))
    args.output.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
