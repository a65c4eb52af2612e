"""Reading the captioned photo folders that the recipes take."""

import json
from pathlib import Path
from typing import Any


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def read_photos(folder: Path) -> list[dict[str, Any]]:
    """The rows of `metadata.jsonl` (`file_name`, `image_id`, `captions`), each with the path of its `image`."""
    return [{**row, "image": str(folder / row["file_name"])} for row in read_jsonl(folder / "metadata.jsonl")]
