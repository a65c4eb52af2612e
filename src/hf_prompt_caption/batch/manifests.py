"""Reading a table of photos, with settings and other columns for each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.columns import FILE_COLUMNS, cell_texts, tidy_path
from ..data.records import column_name, read_document, tidy_record
from .ledger import Photo

_TABLES = (".csv", ".tsv")
_PHOTO_COLUMNS = (*FILE_COLUMNS, "photo", "image_url", "url")
_RESULT_COLUMNS = ("file_name", "style", "sample", "caption", "text", "entity_scores", "missing_entities")


def is_manifest(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((*_TABLES, ".jsonl", ".json"))


def read_manifest(path: Path, folder: Path, confidence: bool = False) -> Iterator[tuple[str, Photo]]:
    """Each row's label for messages, and its photo, whose name is relative to `folder`."""
    rows = read_document(path, _PHOTO_COLUMNS, _PHOTO_COLUMNS)
    is_table = path.name.lower().removesuffix(".gz").endswith(_TABLES)
    rows = rows if isinstance(rows, list) else [rows]
    cells = (
        cell
        for row in rows
        if isinstance(row, Mapping)
        for key, cell in row.items()
        if column_name(key) == "confidence"
    )
    taken = (*_RESULT_COLUMNS, *["confidence"] * (confidence or any(map(_switch, cells))))
    for number, row in enumerate(rows, start=1):
        label = f"Row {number} of {path}"
        if not (record := tidy_record(row, label)):
            continue
        named = [column for column in _PHOTO_COLUMNS if column in map(column_name, row)]
        if not named or not isinstance(name := record.get(named[0]), str):
            raise ValueError(f"{label} names no photo. Give its path under `file_name`.")
        location = name.strip() if "://" in name else str(folder / Path(tidy_path(name)).expanduser())
        yield label, Photo(location, _options(record, label, is_table), _others(row, named[0], taken))


def _options(record: Mapping[str, Any], label: str, is_table: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if (cell := record.get("entities")) is not None:
        names = cell_texts(cell, f"{label}: `entities`")
        in_one_text = isinstance(cell, str) and names == [cell.strip()]
        options["entities"] = re.split(r"[,;|\n]", names[0]) if in_one_text else names
    if (prefix := record.get("prefix")) is not None:
        # A table's cells lose the spaces around them.
        options["prefix"] = f"{prefix} " if is_table else prefix
    # Other cells under these two names are the user's own data.
    if count := re.fullmatch(r"([0-9]+)(\.0)?", str(record.get("tiles")).strip()):
        options["tiles"] = int(count[1])
    if (wanted := _switch(record.get("confidence"))) is not None:
        options["confidence"] = wanted
    return options


def _switch(cell: Any) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(cell).strip().lower())


def _others(row: Mapping[str, Any], photo_column: str, taken: Sequence[str]) -> dict[str, Any]:
    """The cells that pass through, under their own names unless a result has the same."""
    return {
        f"input_{column_name(key)}" if column_name(key) in taken else key: value
        for key, value in row.items()
        if column_name(key) not in (photo_column, "entities", "prefix")
    }
