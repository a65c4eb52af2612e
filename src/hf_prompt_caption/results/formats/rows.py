"""A row of results: one caption of one photo, with any cells of the user's own."""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any

from ...tables import column_name

Row = dict[str, Any]
LISTS = ("entities", "entity_scores", "missing_entities", "cues", "writing")
ABOUT_THE_CAPTION = ("confidence", *LISTS)
RESULT_COLUMNS = ("file_name", "style", "sample", "caption", *ABOUT_THE_CAPTION)
THUMBNAIL = "\0thumbnail"  # Only a contact sheet's rows have it. No column can have this name.
ANY = ""  # The slot of a row with no style, which stands for all of its photo's captions.
_CHANCE = re.compile(r"([01]([.,][0-9]+)?)?")


def slot_of(row: Row) -> str:
    """Which of a photo's captions this is: its style and the number of its sample."""
    style = cell_text(row.get("style")).strip().casefold()
    sample = re.match(r"[0-9]+", str(row.get("sample")))
    return f"{style} {int(sample[0]) if sample else 0}" if style else ANY


def label_of(row: Row) -> Row:
    return {key: row[key] for key in ("style", "sample") if key in row}


def caption_of(row: Row) -> str:
    return cell_text(row.get("caption"))


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and math.isfinite(value):  # As JSON has it, but faster.
        return float.__repr__(value)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def is_chance(cell: Any) -> bool:
    """Or empty."""
    return bool(_CHANCE.fullmatch(cell_text(cell)))


def own_cells(row: Row) -> Row:
    """The cells that the model did not write. A `confidence` that is not a chance is one of them."""
    cells = {key: cell for key, cell in row.items() if key not in RESULT_COLUMNS and key != THUMBNAIL}
    if "confidence" in row and not is_chance(row["confidence"]):
        cells["confidence"] = row["confidence"]
    return cells


def with_caption(row: Row, caption: str) -> Row:
    """What was found out about one caption does not hold for another."""
    if row.get("caption") == caption:
        return row
    return without_findings(row) | {"caption": caption}


def without_findings(row: Row) -> Row:
    """Without its confidence and whatever else the model said of its caption."""
    return {key: value for key, value in row.items() if key not in ABOUT_THE_CAPTION} | own_cells(row)


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def text_digest(row: Row) -> str:
    """Saving a file again may change a caption's spaces and line ends, which is no edit."""
    return digest(caption_of(row).split())


def cell_digests(row: Row) -> dict[str, str]:
    """Of each of the user's cells that is not empty."""
    texts = {key: cell_text(cell).strip() for key, cell in own_cells(row).items() if key != "image_id"}
    return {key: digest([column_name(key), text])[:8] for key, text in texts.items() if text}


def known_names(columns: Iterable[str]) -> list[str]:
    """Our names for a file's columns, whatever their letter case and spaces. The user's own keep theirs."""
    spelled = [*columns]
    tidy = [column_name(column) for column in spelled]
    names: list[str] = []
    for number, (column, name) in enumerate(zip(spelled, tidy, strict=True), start=1):
        if name == "text" and "caption" not in tidy:
            name = "caption"
        elif name not in RESULT_COLUMNS or name in names or (column != name and name in spelled):
            name = column
        names.append(name if name and name not in names else f"column {number}")
    return names
