"""The names that data sets give their columns, and what the cells hold."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

FILE_COLUMNS = ("file_name", "filename", "image", "image_path", "path", "file")
ID_COLUMNS = ("image_id", "cocoid", "id", "imgid")
CAPTION_COLUMNS = ("captions", "caption", "references", "sentences", "text")


def identify(record: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """A record's image id and file name, each in one spelling."""
    image_id = next((str(record[column]).strip() for column in ID_COLUMNS if column in record), None)
    number = re.fullmatch(r"0*(\d+)(\.0)?", image_id or "")
    if number:
        image_id = number[1]
    names = [record[column] for column in FILE_COLUMNS if isinstance(record.get(column), str | os.PathLike)]
    return image_id, tidy_path(names[0]) if names else None


def tidy_path(name: str | os.PathLike[str]) -> str:
    unquoted = re.sub(r'^"(.*)"$', r"\1", os.fspath(name).strip())  # As Windows copies a path.
    return unquoted.replace("\\", "/").removeprefix("./")


def caption_columns(columns: Iterable[str], label: str) -> list[str]:
    """The one column of captions, or the numbered ones."""
    columns = dict.fromkeys(columns)
    numbered = [column for column in columns if re.fullmatch(r"(caption|reference)_?\d+", column)]
    named = [column for column in CAPTION_COLUMNS if column in columns]
    # `text` is the usual name for a caption in an image folder, but beside a clearer name it is something else.
    if "text" in named and (len(named) > 1 or numbered):
        named.remove("text")
    if len(named) + bool(numbered) > 1:
        raise ValueError(f"{label} has captions under {' and '.join(named + numbered)}. Keep one of them.")
    return named + numbered


def cell_texts(cell: Any, label: str) -> list[str]:
    """The texts in a cell that is text or a list of it."""
    texts = [text.get("raw", text.get("caption")) if isinstance(text, Mapping) else text for text in _as_list(cell)]
    for text in texts:
        if not isinstance(text, str):
            raise ValueError(f"{label} must be text or a list of it, not {text!r:.80}.")
    return [text.strip() for text in texts if text.strip()]


def _as_list(cell: Any) -> list[Any]:
    if isinstance(cell, str) and re.fullmatch(r"\[\s*([\"'].*)?\]", cell.strip(), re.DOTALL):  # A list in a table.
        try:
            return list(json.loads(cell))
        except json.JSONDecodeError as error:
            raise ValueError(f"A list in a cell must be JSON, with double quotation marks: {cell:.80}") from error
    return list(cell) if isinstance(cell, list | tuple) else [cell]
