"""Reading and writing the rows that the recipes work on."""

import csv
import gzip
import json
from pathlib import Path
from typing import Any

from hf_prompt_caption.data.records import read_document

Rows = list[dict[str, Any]]
DATA = Path(__file__).parent / "data"
RESULTS = Path(__file__).parent.parent / "results"


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_jsonl(path: Path) -> Rows:
    return list(read_document(path))


def write_jsonl(path: Path, rows: Rows) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def read_photos(folder: Path) -> Rows:
    """The rows of `metadata.jsonl` (`file_name`, `image_id`, `captions`), each with the path of its `image`."""
    return [{**row, "image": str(folder / row["file_name"])} for row in read_jsonl(folder / "metadata.jsonl")]


def predictions(photos: Rows, texts: list[str]) -> Rows:
    return [{"file_name": photo["file_name"], "caption": text} for photo, text in zip(photos, texts, strict=True)]


def read_cues(name: str = "cues") -> dict[str, dict[str, str]]:
    """For each voice, what can be seen and its remark on it."""
    with gzip.open(DATA / f"{name}.tsv.gz", "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {voice: {row["seen"]: row[voice] for row in rows} for voice in rows[0] if voice != "seen"}
