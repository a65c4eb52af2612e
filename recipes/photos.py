"""Reading the captioned photo folders that the recipes take."""

import json
from pathlib import Path
from typing import Any

from hf_prompt_caption.data.records import read_document

DATA = Path(__file__).parent / "data"
RESULTS = Path(__file__).parent.parent / "results"


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    return list(read_document(path))


def write_jsonl(path: Path, rows: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def read_photos(folder: Path) -> list[dict[str, Any]]:
    """The rows of `metadata.jsonl` (`file_name`, `image_id`, `captions`), each with the path of its `image`."""
    return [{**row, "image": str(folder / row["file_name"])} for row in read_jsonl(folder / "metadata.jsonl")]
