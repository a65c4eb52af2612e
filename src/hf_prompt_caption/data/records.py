"""Reading a file of records: JSON Lines, JSON, or a table saved by a spreadsheet."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ..notices import notify

MAX_FILE_BYTES = 512 * 2**20
_TABLES = (".csv", ".tsv")
_SUFFIXES = (".jsonl", ".json", *_TABLES)
_HEADER_WITHIN = 20


def column_name(name: object) -> str:
    """One spelling for "File Name", "file-name" and "file_name"."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def tidy_record(record: Any, label: str) -> dict[str, Any]:
    """The record under tidy column names, without its empty cells."""
    if not isinstance(record, Mapping):
        raise ValueError(f"{label} must be a record with named fields, not {record!r:.80}.")
    if len({column_name(key) for key in record}) < len(record):
        raise ValueError(f"{label} has two fields of the same name among: {', '.join(map(str, record))}.")
    return {
        column_name(key): value
        for key, value in record.items()
        if value is not None and not (isinstance(value, str) and not value.strip())
    }


def read_document(path: Path, id_columns: Collection[str] = (), alone: Collection[str] = ()) -> Any:
    """What a JSON file holds, or the other kinds' rows as a list.

    A table's header must have one of `id_columns` and another column, or be one of `alone`.
    """
    if not path.is_file():
        raise FileNotFoundError(f"No such file: {path}")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES:
        raise ValueError(f"Cannot read {path}: its name must end in {', '.join(_SUFFIXES)}, with or without .gz.")
    text = read_text(path)
    if suffix in _TABLES:
        return read_table(text, path, id_columns, alone)
    values = json_values(text, path)
    return values[0] if len(values) == 1 and (suffix == ".json" or isinstance(values[0], list)) else values


def read_text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
        if b"\0" in content:
            raise UnicodeError("it holds NUL bytes")
        return content.decode("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8. ({error})") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"Cannot unpack {path}: {error}") from error


def json_values(text: str, path: Path) -> list[Any]:
    # JSON Lines are often saved as .json and the reverse, and both are JSON values with space between them.
    decoder, visible, values, position = json.JSONDecoder(), re.compile(r"\S"), [], 0
    try:
        while start := visible.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise ValueError(f"Line {error.lineno} of {path} is not valid JSON: {error.msg}.") from error
    except RecursionError as error:
        raise ValueError(f"{path} is nested too deeply to read.") from error
    return values


def read_table(text: str, path: Path, id_columns: Collection[str], alone: Collection[str]) -> list[dict[str, str]]:
    rows = _rows(text, ",")
    try:
        headers = {separator: _find_header(_rows(text, separator), id_columns) for separator in ",;\t|"}
        separator, (above, header) = next((item for item in headers.items() if item[1][1]), (",", ([], [])))
        # A sentence such as "A logo, text, and a photo." can pass for a header, but not below the real one.
        lines = text.splitlines(keepends=True)
        if (column := _single_column(lines, len(above) if header else _HEADER_WITHIN, header, alone, path)) is not None:
            return column
        if not header:
            need = "." if alone else ", and another."
            raise ValueError(f"{path} has no header row with one of the columns {', '.join(id_columns)}{need}")
        _tell_skipped(above, path)
        rows = _rows(text, separator)
        _find_header(rows, id_columns)
        names = [column_name(cell) for cell in header]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise ValueError(f"{path} has two columns named {twice[0]}.")
        records = []
        for cells in rows:
            if cells == ["```"]:  # The end of a table pasted from a chat or a Markdown page.
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(
                    f"Line {rows.line_num} of {path} has more cells than the header. "
                    f"Put quotation marks round any text that holds {separator!r}."
                )
            records.append({name: cell.strip() for name, cell in zip(header, cells, strict=False) if name})
        return records
    except csv.Error as error:
        raise ValueError(f"Line {rows.line_num} of {path} is not a valid table row: {error}.") from error


def _rows(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)


def _tell_skipped(lines: Sequence[str], path: Path) -> None:
    if titles := [repr(line.strip()[:80]) for line in lines if line.strip('",;|\t\r\n `') and line[:4] != "sep="]:
        notify(f"skipped what stands above the header of {path}: {'; '.join(titles)}")


def _single_column(
    lines: Sequence[str], within: int, rival: Sequence[str], names: Collection[str], path: Path
) -> list[dict[str, str]] | None:
    """With one column nothing is a separator, so a comma is text whether or not its cell is in quotation marks."""
    found = [n for n, line in enumerate(lines[:within]) if column_name(line.strip('",;|\t\r\n ')) in names]
    if not found or (rival and not any(cell.endswith((".", "!", "?")) or len(cell.split()) > 3 for cell in rival)):
        return None
    # A title may be such a word too, and a header may be repeated where two files were joined.
    start = max(n for n in found if all(m in found or not lines[m].strip('",;|\t\r\n ') for m in range(found[0], n)))
    _tell_skipped(lines[:start], path)
    header = lines[start].rstrip("\r\n")
    name = column_name(header.strip('",;|\t '))
    padding = header[-1] if header[-1] in ",;|\t" else "\x1f"  # Empty columns that a spreadsheet has saved.
    rows = csv.reader(lines[start + 1 :], delimiter=padding, skipinitialspace=True)
    texts = [padding.join(cells).strip(f"{padding} ") for cells in rows if cells != ["```"]]
    if repeated := [text for text in texts if column_name(text) in names]:
        notify(f"skipped further headers in {path}: {', '.join(repeated[:_HEADER_WITHIN])}")
    return [{name: "" if column_name(text) in names else text} for text in texts]


def _find_header(rows: Any, id_columns: Collection[str]) -> tuple[list[str], list[str]]:
    """The lines above it, and its cells."""
    above: list[str] = []
    try:
        for cells in islice(rows, _HEADER_WITHIN):
            names = [column_name(cell) for cell in cells]
            if sum(map(bool, names)) > 1 and not set(names).isdisjoint(id_columns):
                return above, [cell.strip() for cell in cells]
            above.append(" ".join(cells))
    except csv.Error:  # Quoted cells do not parse with the wrong separator.
        pass
    return [], []
