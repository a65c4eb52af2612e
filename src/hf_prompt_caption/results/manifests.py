"""Reading a table of photos, with settings and other columns for each."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..data.columns import FILE_COLUMNS, cell_texts
from ..data.photo_files import as_on_disk
from ..data.records import read_document, read_table, read_text, tidy_record
from ..notices import Findings, notify
from ..tables import column_name, is_footer
from .formats.rows import RESULT_COLUMNS
from .photos import Photo

Check = Callable[[dict[str, Any]], object]  # Refuses a photo's settings that cannot be used.
_TABLES = (".csv", ".tsv", ".txt")
_OFFICE = (".xlsx", ".xls", ".ods", ".numbers")
_PHOTO_COLUMNS = (*FILE_COLUMNS, "photo", "image_url", "url")
_TAKEN = {*RESULT_COLUMNS, "text"} - {"confidence"}
_FACTS = ("subject", "place", "date", "context")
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


def read_manifest(path: Path, folder: Path, check: Check, confidence: bool, styled: bool) -> list[Photo]:
    """The names are relative to `folder`. `styled` says that the command has chosen the styles."""
    rows = {f"Row {number} of {path}": row for number, row in enumerate(_rows(path), start=1)}
    records = {label: tidy_record(row, label) for label, row in rows.items()}
    records = _of_photos(records, folder)
    is_table = path.name.lower().removesuffix(".gz").endswith(_TABLES)
    is_rated = confidence or any(_switch(record.get("confidence")) for record in records.values())
    choosing = [column for column in _STYLE_COLUMNS if _chooses(path, column, records.values(), check, styled)]
    has_tiles = _sets_tiles(path, records.values(), check)
    # A shop's or a site's table may have a `draft` that is yes or no.
    has_drafts = all(" " in str(record["draft"]).strip() for record in records.values() if "draft" in record)
    wording = ["draft", "language"] if has_drafts else ["language"]
    photos, findings = [], Findings()
    for label, record in records.items():
        named = next((column for column in _PHOTO_COLUMNS if column in map(column_name, rows[label])), "")
        name = record.get(named)
        if not isinstance(name, str):
            raise ValueError(f"{label} names no photo. Give its path under `file_name`.")
        location = name.strip() if "://" in name else str(folder / os.path.expanduser(as_on_disk(folder, name)))
        options = _options(record, label, is_table)
        options |= {column: str(record[column]).strip() for column in choosing if column in record}
        if has_tiles and _tiles(record) is not None:
            options["tiles"] = _tiles(record)
        try:
            check(options)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{label}: {error}") from error
        options |= _usable(wording, record, options, check, findings, label)
        others = {
            key: cell for key, cell in rows[label].items() if column_name(key) not in (named, "entities", "prefix")
        }
        photos.append(
            Photo(location, options, copied_cells(others, ["confidence"] if is_rated else []), is_listed=True)
        )
    findings.tell()
    return photos


def _of_photos(records: Mapping[str, dict[str, Any]], folder: Path) -> dict[str, dict[str, Any]]:
    """Without empty rows, and without totals, which would spoil their columns for every photo."""
    kept = {}
    for label, record in records.items():
        names = [record[column] for column in _PHOTO_COLUMNS if column in record]
        first = next(iter(names or record.values()), "")
        if is_footer(first) and not os.path.isfile(folder / first):
            notify(f"{label} is passed over, since there is no photo named {first!r}")
        elif record:
            kept[label] = record
    return kept


def _usable(
    columns: Iterable[str],
    record: Mapping[str, Any],
    options: dict[str, Any],
    check: Check,
    findings: Findings,
    label: str,
) -> dict[str, str]:
    """The cells in these columns that the row's style and the writer can use. The others are only copied."""
    usable = {column: str(record[column]).strip() for column in columns if column in record}
    for column, cell in [*usable.items()]:
        try:
            check(options | {column: cell})
        except ValueError as error:
            findings.add(f"the {column} is only copied. {error}", label)
            del usable[column]
    return usable


def _chooses(path: Path, column: str, records: Iterable[Mapping[str, Any]], check: Check, styled: bool) -> bool:
    """A shop's table may have a `style` of its own, such as "Boho"."""
    cells = {str(record[column]).strip() for record in records if column in record}
    if not cells:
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


def _sets_tiles(path: Path, records: Iterable[Mapping[str, Any]], check: Check) -> bool:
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
    if "entities" in record:
        cell = record["entities"]
        names = cell_texts(cell, f"{label}: `entities`")
        in_one_text = isinstance(cell, str) and names == [cell.strip()]
        options["entities"] = re.split(r"[,;|\n]", names[0]) if in_one_text else names
    if "prefix" in record:
        # A table's cells lose the spaces around them.
        options["prefix"] = f"{record['prefix']} " if is_table else record["prefix"]
    if "style_strength" in record:
        text = str(record["style_strength"]).strip()
        is_number = re.fullmatch(r"[0-9]*[.,]?[0-9]+", text)
        options["style_strength"] = float(text.replace(",", ".")) if is_number else record["style_strength"]
    facts = {key: str(record[f"fact_{key}"]) for key in _FACTS if f"fact_{key}" in record}
    if facts:
        options["facts"] = facts
    # Any other cell under this name is the user's own data.
    if _switch(record.get("confidence")) is not None:
        options["confidence"] = _switch(record["confidence"])
    return options


def _switch(cell: Any) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(cell).strip().lower())


def copied_cells(cells: Mapping[str, Any], also_taken: Collection[str]) -> dict[str, Any]:
    """Under their own names, unless a result has the same."""
    names = {column_name(key) for key in cells}
    copied = {}
    for key, cell in cells.items():
        if column_name(key) in _TAKEN or column_name(key) in also_taken:
            key = f"input_{column_name(key)}"
            while key in names:
                key = f"input_{key}"
        copied[key] = cell
    return copied
