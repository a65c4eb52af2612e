"""Reading a file of records: JSON Lines, JSON, or a table saved by a spreadsheet."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..notices import notify
from ..tables import (
    HEADER_WITHIN,
    SEPARATORS,
    Header,
    column_name,
    find_header,
    read_records,
    split_rows,
    unescape_formula,
)

MAX_FILE_BYTES = 512 * 2**20
_TABLES = (".csv", ".tsv")
_SUFFIXES = (".jsonl", ".json", *_TABLES)
_PADDING = '",;|\t\r\n '
_FENCE = ["```"]  # The end of a table pasted from a chat or a Markdown page.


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
    lines = io.StringIO(text, newline="").readlines()
    header = find_header(lines, id_columns, least_columns=2)
    start = _single_column_header(lines, header, alone)
    if start is not None:
        _tell_skipped(lines[:start], path)
        return _single_column(lines[start:], alone, path)
    if header is None:
        need = "." if alone else ", and another."
        raise ValueError(f"{path} has no header row with one of the columns {', '.join(id_columns)}{need}")
    _tell_skipped(header.above, path)
    names = [name.strip() for name in header.names]
    tidy = [column_name(name) for name in names if name]
    for name in tidy:
        if tidy.count(name) > 1:
            raise ValueError(f"{path} has two columns named {name}.")
    return [
        {name: unescape_formula(cell).strip() for name, cell in zip(names, record.cells, strict=False) if name}
        for record in read_records(lines, header, path)
        if record.cells != _FENCE
    ]


def _tell_skipped(lines: Sequence[str], path: Path) -> None:
    titles = [line.strip(_PADDING) for line in lines if line.strip(f"{_PADDING}`") and not line.startswith("sep=")]
    if titles:
        notify(f"skipped what stands above the header of {path}: {'; '.join(repr(title[:80]) for title in titles)}")


def _single_column_header(lines: Sequence[str], rival: Header | None, names: Collection[str]) -> int | None:
    """A sentence such as "A logo, text, and a photo." can pass for a header, but not below the real one."""
    if rival is not None:
        if not any(cell.strip().endswith((".", "!", "?")) or len(cell.split()) > 3 for cell in rival.names):
            return None
        lines = rival.above
    start = None
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        if column_name(line.strip(_PADDING)) in names:
            start = number  # Not the first, since a title may be such a word too.
        elif start is not None and line.strip(_PADDING):
            break
    return start


def _single_column(lines: Sequence[str], names: Collection[str], path: Path) -> list[dict[str, str]]:
    """With one column nothing is a separator, so a comma is text whether or not its cell is in quotation marks."""
    header = lines[0].rstrip("\r\n")
    padding = header[-1] if header[-1] in SEPARATORS else "\x1f"  # Empty columns that a spreadsheet has saved.
    rows = (cells for cells in split_rows(lines[1:], padding) if cells != _FENCE)
    texts = [unescape_formula(padding.join(cells).strip(f"{padding} ")) for cells in rows]
    repeated = [text for text in texts if column_name(text) in names]  # Where two files were joined.
    if repeated:
        notify(f"skipped further headers in {path}: {', '.join(repeated[:HEADER_WITHIN])}")
    name = column_name(header.strip(_PADDING))
    return [{name: "" if column_name(text) in names else text} for text in texts]
