"""Measure the writers' instructions, and a taught voice, with a strong model that answers the requests in files.

python -m recipes.measuring.stand_in_writer styles WORK --data DATA
python -m recipes.measuring.stand_in_writer voice WORK --data DATA

A run replays the replies in WORK. If any request has none, as at first and for a retry, it records them there as a
further round. Otherwise it writes WORK/captions.jsonl, for a blind reading against WORK/pictures.
"""

import argparse
import random
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from transformers import pipeline

from hf_prompt_caption.cli.main import main
from hf_prompt_caption.training.teacher import Lesson, write_examples
from hf_prompt_caption.writers.instructions import SHIPPED, described_style
from hf_prompt_caption.writers.server import Server
from recipes.measuring.replay_server import Replay
from recipes.photos import read_photos, write_jsonl

PICTURES = {"coco": 12, "everyday": 4, "mixed": 9, "writing": 4, "charts": 4, "screens": 4, "detailed": 3}
VOICE = "butler"
DESCRIPTION = "a very formal English butler who reports the scene to his employer, with dry understatement"
_VOICE_PHOTOS = 50
_MODEL = "stand-in"


def _copied(rows: list[dict], work: Path, prefix: str) -> list[Path]:
    (work / "pictures").mkdir(parents=True, exist_ok=True)
    return [shutil.copyfile(row["image"], work / "pictures" / f"{prefix}{row['file_name']}") for row in rows]


def styles(work: Path, data: Path, replay: Replay, address: str) -> list[dict]:
    chance, paths = random.Random(0), []
    for name, count in PICTURES.items():
        paths += _copied(chance.sample(read_photos(data / name / "validation"), count), work, f"{name}-")
    chance.shuffle(paths)
    results = pipeline("image-to-text", writer=address, writer_model=_MODEL)(paths, style=list(SHIPPED))
    return [_row(path, result) for path, own in zip(paths, results, strict=True) for result in own]


def voice(work: Path, data: Path, replay: Replay, address: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch, suppress(ValueError):  # Too few examples, until they are answered.
        write_examples(
            Lesson(described_style(VOICE, DESCRIPTION)), Path(scratch, "all"), lambda: Server(address, _MODEL)
        )
    if replay.is_waiting:
        return []
    teaching = ["--teacher", address, "--teacher-model", _MODEL, "--describe", f"{VOICE}={DESCRIPTION}"]
    if not (work / "model" / "config.json").exists() and main(["train", *teaching, "--output", str(work / "model")]):
        raise SystemExit("The training failed.")
    rows = random.Random(0).sample(read_photos(data / "coco" / "test"), _VOICE_PHOTOS)
    inputs = [
        {"image": path, "draft": row["captions"][0]} for path, row in zip(_copied(rows, work, ""), rows, strict=True)
    ]
    captioner = pipeline("image-to-text", model=work / "model", writer=address, writer_model=_MODEL)
    results = captioner(inputs, style=VOICE)
    return [_row(one["image"], own[0]) for one, own in zip(inputs, results, strict=True)]


def _row(path: Path, result: dict) -> dict:
    problem = {"problem": result["problem"]} if "problem" in result else {}
    return {"file_name": path.name, "style": result["style"], "caption": result["generated_text"], **problem}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["styles", "voice"])
    parser.add_argument("work", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the image folders")
    parser.add_argument("--last-round", action="store_true", help="take a request without a reply as refused")
    args = parser.parse_args()
    replay = Replay(args.work, args.last_round)
    with replay.serving() as address:
        captions = {"styles": styles, "voice": voice}[args.what](args.work, args.data, replay, address)
    if replay.is_waiting:
        print(f"{len(replay.unanswered)} of {len(replay.asked)} requests are to be answered in {replay.record()}")
    else:
        write_jsonl(args.work / "captions.jsonl", captions)
        print(f"{len(captions)} captions from {len(replay.asked)} requests")
