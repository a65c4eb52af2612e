"""The columns of a training row that say what the model is given beside the photo."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..captioning.options import FACT_KEYS
from ..modeling.style import SHAPES
from ..processing.tiles import MAX_TILES


class RowOptions(NamedTuple):
    draft: str = ""  # The sentence that a voice rewords.
    cue: str = ""  # One of the style's cues, in place of the one that is retrieved.
    tiles: int = 1
    facts: tuple[tuple[str, str], ...] = ()
    writing: tuple[str, ...] | None = None  # The blocks of writing in the photo. None has OCR read them.
    remark: str = ""  # On the cue, in place of the style's own.
    shape: str = ""  # Of the caption, for a voice that has shapes.


def row_options(record: Mapping[str, Any], where: str) -> RowOptions:
    """`record` is tidy, and so has no empty cells."""

    def text(column: str) -> str:
        cell = record.get(column, "")
        if isinstance(cell, list | tuple | Mapping):
            raise ValueError(f"{where}: `{column}` must be one text, not {cell!r:.80}.")
        if isinstance(cell, float) and cell.is_integer():  # As pandas holds whole numbers beside empty cells.
            cell = int(cell)
        return " ".join(str(cell).split())

    tiles = text("tiles").removesuffix(".0") or "1"
    if not tiles.isdecimal() or not 1 <= int(tiles) <= MAX_TILES:
        raise ValueError(f"{where}: `tiles` must be a whole number from 1 to {MAX_TILES}, not {tiles!r:.80}.")
    facts = tuple((key, text(f"fact_{key}")) for key in FACT_KEYS if f"fact_{key}" in record)
    writing = record.get("writing")
    blocks = tuple(map(str, writing)) if isinstance(writing, list | tuple) else None
    # Data sets have columns of these names for other purposes, so they count only beside a draft.
    remark, shape = (text(column) if "draft" in record else "" for column in ("remark", "shape"))
    if shape and shape.lower() not in SHAPES:
        raise ValueError(f"{where}: `shape` must be one of {', '.join(SHAPES)}, not {shape!r:.80}.")
    return RowOptions(text("draft"), text("cue"), int(tiles), facts, blocks, remark, shape.lower())
