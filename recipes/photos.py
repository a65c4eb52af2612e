"""Reading and writing the rows that the recipes work on."""

import csv
import json
from pathlib import Path
from typing import Any

import fsspec

Rows = list[dict[str, Any]]
DATA = Path(__file__).parent / "data"
RESULTS = Path(__file__).parent.parent / "results"


def open_text(path: Path, mode: str = "rt") -> Any:
    """It is compressed as its name says."""
    return fsspec.open(str(path), mode, compression="infer", encoding="utf-8", newline="")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_jsonl(path: Path) -> Rows:
    with open_text(path) as file:
        return [json.loads(line) for line in file if line.strip()]


def write_jsonl(path: Path, rows: Rows) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_text(path, "wt") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read_photos(folder: Path) -> Rows:
    """The rows of `metadata.jsonl` (`file_name`, `image_id`, `captions`), each with the path of its `image`."""
    return [{**row, "image": str(folder / row["file_name"])} for row in read_jsonl(folder / "metadata.jsonl")]


def predictions(photos: Rows, texts: list[str]) -> Rows:
    return [{"file_name": photo["file_name"], "caption": text} for photo, text in zip(photos, texts, strict=True)]


def read_cues(name: str = "cues") -> dict[str, dict[str, str]]:
    """For each voice, what can be seen and its remark on it."""
    with open_text(DATA / f"{name}.tsv.bz2") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {voice: {row["seen"]: row[voice] for row in rows} for voice in rows[0] if voice != "seen"}
