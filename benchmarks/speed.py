"""Time the shipped checkpoints and stock SmolVLM on the same photos, and write the figures as JSON. It needs Linux.

    python benchmarks/speed.py PHOTO_FOLDER --output results/speed.json

The folder has a `metadata.jsonl` with each photo's `file_name` and `captions`. Every case has a process of its own, so
that its peak memory is its own, and the cases take turns on each batch. All stay loaded, in about 20 GB.
`two-models` is `default` as it ships, and `with-voice` adds `negative`. Its other cases run without the second
model, as the peers do. For the release to run at its best, `pip install openvino`.
"""

import argparse
import json
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

BATCH = 8
# The slow cases take only the first photos.
MOST_PHOTOS = {"stock": 3, "nine-styles": 4, "with-voice": BATCH, "llama.cpp": 2 * BATCH, "release-concap": 2 * BATCH}
USUAL = ("two-models", "default", "with-voice", "concap", "fast")
RELEASED = ("release", "release-concap")
PEERS = ("llama.cpp", "openvino-int8")
CASES = (*USUAL, *"nine-styles default-float32 default-bfloat16 stock tuned-greedy tuned-beams".split())


def in_worker(source: str | None, function: str, *arguments: Any) -> Any:
    if source and source not in sys.path:
        sys.path.insert(0, source)
    # Not imported in the main process, whose memory Linux would count in each worker's.
    return pkgutil.resolve_name(function)(*arguments)


def released_source(revision: str, folder: str) -> str:
    archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=Path(__file__).parent.parent)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return f"{folder}/src"


def start_up(photo: str) -> dict[str, float]:
    """Seconds from starting Python, with the models' files in memory already. Each is the quickest of three turns."""
    commands = {"help": ["-m", "hf_prompt_caption", "--help"], "pipelines": ["-c", "import transformers.pipelines"]}
    caption = ["-m", "hf_prompt_caption", "caption", photo, "--device", "cpu"]
    commands |= {"first": caption, "first_float32": [*caption, "--dtype", "float32"]}
    commands["first_fast"] = [*caption, "--model", "fast"]
    runs = {name: partial(subprocess.check_output, [sys.executable, *own]) for name, own in commands.items()}
    turns = [{name: timeit.timeit(run, number=1) for name, run in runs.items()} for _ in range(3)]
    return {name: min(turn[name] for turn in turns) for name in runs}


def measure(
    rows: list[dict[str, Any]], names: list[str], threads: int, release: str | None, peers: Path | None
) -> dict[str, Any]:
    workers = {name: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for name in names}
    paths = [row["image"] for row in rows]
    sources = dict.fromkeys(RELEASED, release) | dict.fromkeys(PEERS, peers and str(peers / "packages"))

    def call(name: str, function: str, *arguments: Any) -> Any:
        return workers[name].submit(in_worker, sources.get(name), function, *arguments).result()

    for name in names:
        start = ("peers:start", peers) if name in PEERS else ("cases:start",)
        call(name, *start, name, threads, paths[:BATCH])
    for first in range(0, len(paths), BATCH):
        for name in names:
            batch = paths[: MOST_PHOTOS.get(name)][first : first + BATCH]
            if batch:
                print(name, f"{call(name, 'timing:caption', batch) / len(batch):.2f} s a photo", flush=True)
    cases = {name: call(name, "timing:report") for name in names}
    for own in cases.values():
        own |= call(names[0], "cases:score", rows, own.pop("captions"))
    machine = call(names[0], "cases:machine")
    for worker in workers.values():
        worker.shutdown()
    return {"machine": machine, "cases": cases, "start_up": start_up(paths[0])}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", nargs="+", choices=CASES, default=USUAL, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--peers", type=Path, help="Add the peers in this folder. `peers.py` says what it holds.")
    parser.add_argument(
        "--release", metavar="REVISION", help="Add `default` and `concap` as at this git tag or commit."
    )
    args = parser.parse_args()
    chosen = list(args.only)
    if args.release:
        chosen += RELEASED
    if args.peers:
        chosen += [name for name in PEERS if name != "llama.cpp" or (args.peers / "model.gguf").exists()]
    lines = (args.folder / "metadata.jsonl").read_text(encoding="utf-8").splitlines()[: args.photos]
    photos = [row | {"image": str(args.folder.resolve() / row["file_name"])} for row in map(json.loads, lines)]
    with tempfile.TemporaryDirectory() as scratch:
        source = released_source(args.release, scratch) if args.release else None
        found = json.dumps(measure(photos, chosen, args.threads, source, args.peers))
    rounded = json.loads(found, parse_float=lambda text: round(float(text), 3))
    args.output.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
