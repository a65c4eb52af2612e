"""A row of results: one caption of one photo, with any cells of the user's own."""

import hashlib
import json
import re
from typing import Any

Row = dict[str, Any]
LISTS = ("entities", "entity_scores", "missing_entities", "cues")
ABOUT_THE_CAPTION = ("confidence", *LISTS)
RESULT_COLUMNS = ("file_name", "style", "sample", "caption", *ABOUT_THE_CAPTION)
ANY = ""  # The slot of a row with no style, which stands for all of its photo's.


def slot_of(row: Row) -> str:
    """Which of a photo's captions this is."""
    sample = re.match(r"[0-9]*", str(row.get("sample")))
    return f"{str(row['style']).strip()} {int((sample and sample[0]) or 0)}" if row.get("style") else ANY


def cell_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def own_cells(row: Row) -> Row:
    is_chance = re.fullmatch(r"([01]([.,][0-9]+)?)?", cell_text(row.get("confidence")))
    return {
        key: cell for key, cell in row.items() if key not in RESULT_COLUMNS or (key == "confidence" and not is_chance)
    }


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def text_digest(row: Row) -> str:
    """Of all that a person may have written in it. It is the same in every format."""
    cells = (cell_text(value).strip() for key, value in own_cells(row).items() if key != "image_id")
    return digest([row.get("caption"), sorted(filter(None, cells))])


def with_caption(row: Row, caption: str) -> Row:
    """What was found out about one caption does not hold for another."""
    if row["caption"] == caption:
        return row
    return (
        {key: value for key, value in row.items() if key not in ABOUT_THE_CAPTION}
        | own_cells(row)
        | {"caption": caption}
    )
