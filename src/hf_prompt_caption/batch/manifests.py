"""Reading a table of photos, with settings and other columns for each."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.columns import FILE_COLUMNS, cell_texts
from ..data.photo_files import as_on_disk
from ..data.records import column_name, read_document, read_table, read_text, tidy_record
from ..notices import notify
from .photo import Photo

Check = Callable[[dict[str, Any]], object]  # Refuses a photo's settings that cannot be used.
_TABLES = (".csv", ".tsv", ".txt")
_OFFICE = (".xlsx", ".xls", ".ods", ".numbers")
_PHOTO_COLUMNS = (*FILE_COLUMNS, "photo", "image_url", "url")
_RESULT_COLUMNS = ("file_name", "style", "sample", "caption", "text", "entity_scores", "missing_entities")
_STYLE_COLUMNS = ("style", "instruction")


def is_manifest(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((*_TABLES, *_OFFICE, ".jsonl", ".json"))


def _rows(path: Path) -> list[Any]:
    if path.suffix.lower() in _OFFICE:
        raise ValueError(f"{path} is a spreadsheet. Save it as CSV UTF-8, and name that file.")
    if path.suffix.lower() == ".txt":
        lines = [line.strip() for line in read_text(path).splitlines()]
        if not any(
            column_name(cell.strip('"')) in _PHOTO_COLUMNS for line in lines[:20] for cell in re.split("[,;|\t]", line)
        ):
            return [{"file_name": line} for line in lines]
        return read_table("\n".join(lines), path, _PHOTO_COLUMNS, _PHOTO_COLUMNS)
    rows = read_document(path, _PHOTO_COLUMNS, _PHOTO_COLUMNS)
    return rows if isinstance(rows, list) else [rows]


def read_manifest(path: Path, folder: Path, check: Check, confidence: bool, styled: bool) -> Iterator[Photo]:
    """The names are relative to `folder`. `styled` says that the command has chosen the styles."""
    labelled = [(f"Row {number} of {path}", row) for number, row in enumerate(_rows(path), start=1)]
    rows = [(label, row, record) for label, row in labelled if (record := tidy_record(row, label))]
    is_table = path.name.lower().removesuffix(".gz").endswith(_TABLES)
    taken = ["confidence"] * (confidence or any(_switch(record.get("confidence")) for _, _, record in rows))
    choosing = [column for column in _STYLE_COLUMNS if _chooses(path, column, [one[2] for one in rows], check, styled)]
    has_tiles = _sets_tiles(path, [one[2] for one in rows], check)
    for label, row, record in rows:
        named = [column for column in _PHOTO_COLUMNS if column in map(column_name, row)]
        if not named or not isinstance(name := record.get(named[0]), str):
            raise ValueError(f"{label} names no photo. Give its path under `file_name`.")
        location = name.strip() if "://" in name else str(folder / os.path.expanduser(as_on_disk(folder, name)))
        options = _options(record, label, is_table) | {
            key: str(record[key]).strip() for key in choosing if key in record
        }
        if has_tiles and (tiles := _tiles(record)) is not None:
            options["tiles"] = tiles
        try:
            check(options)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{label}: {error}") from error
        others = {key: cell for key, cell in row.items() if column_name(key) not in (named[0], "entities", "prefix")}
        yield Photo(location, options, passed_through(others, taken), listed=True)


def _chooses(path: Path, column: str, records: Sequence[Mapping[str, Any]], check: Check, styled: bool) -> bool:
    """A shop's table may have a `style` of its own, such as "Boho"."""
    if not (cells := {str(record[column]).strip() for record in records if column in record}):
        return False
    try:
        if styled:
            raise ValueError("The command names the styles.")
        for cell in sorted(cells):
            check({column: cell})
    except ValueError as error:
        notify(f"the {column} column of {path} is only copied. {error}")
        return False
    notify(f"the {column} column of {path} chooses the styles. With --style it is only copied")
    return True


def _sets_tiles(path: Path, records: Sequence[Mapping[str, Any]], check: Check) -> bool:
    """A shop's table may have `tiles` of its own, such as 48 to a box."""
    try:
        for count in sorted({count for count in map(_tiles, records) if count is not None}):
            check({"tiles": count})
    except ValueError as error:
        notify(f"the tiles column of {path} is only copied. {error}")
        return False
    return True


def _tiles(record: Mapping[str, Any]) -> int | None:
    count = re.fullmatch(r"([0-9]+)(\.0)?", str(record.get("tiles")).strip())
    return int(count[1]) if count else None


def _options(record: Mapping[str, Any], label: str, is_table: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if (cell := record.get("entities")) is not None:
        names = cell_texts(cell, f"{label}: `entities`")
        in_one_text = isinstance(cell, str) and names == [cell.strip()]
        options["entities"] = re.split(r"[,;|\n]", names[0]) if in_one_text else names
    if (prefix := record.get("prefix")) is not None:
        # A table's cells lose the spaces around them.
        options["prefix"] = f"{prefix} " if is_table else prefix
    if (strength := record.get("style_strength")) is not None:
        is_number = re.fullmatch(r"[0-9]*[.,]?[0-9]+", text := str(strength).strip())
        options["style_strength"] = float(text.replace(",", ".")) if is_number else strength
    # Any other cell under this name is the user's own data.
    if (wanted := _switch(record.get("confidence"))) is not None:
        options["confidence"] = wanted
    return options


def _switch(cell: Any) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(cell).strip().lower())


def passed_through(cells: Mapping[str, Any], also_taken: Collection[str]) -> dict[str, Any]:
    """Under their own names, unless a result has the same."""
    taken = (*_RESULT_COLUMNS, "entities", "cues", *also_taken)
    return {f"input_{column_name(key)}" if column_name(key) in taken else key: cell for key, cell in cells.items()}
