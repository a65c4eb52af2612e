"""The kinds of result file. Each is a header, entries that end with a line break, and perhaps a trailer."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from PIL import Image

from ..data.columns import tidy_path
from ..data.records import column_name

Row = dict[str, Any]
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")


class Entry(NamedTuple):
    """What an entry in a file is a caption of. With no style, it stands for all of the photo's."""

    name: str
    style: str | None = None
    sample: int | None = None


class Format(ABC):
    header = ""
    trailer = ""
    needs_thumbnails = False

    def __init__(self, columns: Sequence[str]) -> None:
        """`columns` are those that a row can have."""
        self._columns = columns

    @abstractmethod
    def write(self, rows: Sequence[Row], thumbnail: Image.Image | None, first: bool) -> str:
        """One photo's entries. `first` says that the file has none yet."""

    @abstractmethod
    def read(self, lines: Iterator[str]) -> Iterator[Entry | None]:
        """The entries after the header, taking no line before it is needed. Raises ValueError at a broken one."""


def _entry(row: Any) -> Entry:
    row = {column_name(key): value for key, value in row.items()} if isinstance(row, dict) else {}
    if not isinstance(row.get("file_name"), str):
        raise KeyError("file_name")
    sample = row.get("sample")
    return Entry(tidy_path(row["file_name"]), row.get("style"), int(sample) if str(sample).isdecimal() else None)


class JsonLines(Format):
    def write(self, rows: Sequence[Row], thumbnail: Image.Image | None, first: bool) -> str:
        return "".join(f"{_json(row)}\n" for row in rows)

    def read(self, lines: Iterator[str]) -> Iterator[Entry | None]:
        return (_entry(json.loads(line)) if line.strip() else None for line in lines)


def _json(row: Row) -> str:
    # Some readers end a line at these three as well.
    return re.sub("[\x85\u2028\u2029]", lambda found: json.dumps(found[0])[1:-1], json.dumps(row, ensure_ascii=False))


class Metadata(JsonLines):
    """`datasets` takes a column's type from the first rows, so lists that may all be empty there are left out."""

    def write(self, rows: Sequence[Row], thumbnail: Image.Image | None, first: bool) -> str:
        lists = ("entities", "entity_scores", "missing_entities", "cues")
        kept = [{"text" if key == "caption" else key: row[key] for key in row if key not in lists} for row in rows]
        return super().write(kept, thumbnail, first)


class CocoResults(Format):
    header, trailer = "[\n", "]\n"

    def write(self, rows: Sequence[Row], thumbnail: Image.Image | None, first: bool) -> str:
        entries = [{"image_id": None} | row | {"image_id": image_id(row)} for row in rows]
        return "".join(f"{' ' if first and not n else ','}{_json(entry)}\n" for n, entry in enumerate(entries))

    def read(self, lines: Iterator[str]) -> Iterator[Entry | None]:
        for line in lines:
            if line.strip() == "]":
                return
            yield _entry(json.loads(line.removeprefix(",")))


def image_id(row: Row) -> int | str:
    """A manifest's own, or the number in a name of COCO's kind, or else the name."""
    given = [value for key, value in row.items() if column_name(key) == "image_id" and value not in (None, "")]
    number = re.fullmatch(
        r"(?:COCO_[a-z]+\d+_)?([0-9]+)", str(given[0]) if given else PurePosixPath(row["file_name"]).stem
    )
    return int(number[1]) if number else given[0] if given else row["file_name"]


class Table(Format):
    def __init__(self, columns: Sequence[str], separator: str = ",") -> None:
        super().__init__([column for column in columns if column != "entity_scores"])
        self._separator = separator
        self.header = self._line(self._columns)

    def _line(self, cells: Sequence[Any]) -> str:
        # Every cell is quoted, so that a spreadsheet set to another separator finds no formula inside one either.
        csv.writer(text := io.StringIO(), delimiter=self._separator, quoting=csv.QUOTE_ALL).writerow(map(_cell, cells))
        return text.getvalue()

    def write(self, rows: Sequence[Row], thumbnail: Image.Image | None, first: bool) -> str:
        return "".join(self._line([row.get(column) for column in self._columns]) for row in rows)

    def read(self, lines: Iterator[str]) -> Iterator[Entry | None]:
        try:
            for cells in csv.reader(lines, delimiter=self._separator, strict=True):
                if any(cells) and len(cells) != len(self._columns):
                    raise ValueError("it has too few or too many cells")
                plain = [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]
                yield _entry(dict(zip(self._columns, plain, strict=True))) if any(cells) else None
        except csv.Error as error:
            raise ValueError(error) from error


def _cell(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
