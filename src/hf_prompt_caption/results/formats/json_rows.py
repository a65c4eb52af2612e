"""Result files of JSON records, in any layout that another program may have saved them in."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ...tables import BOM, column_name
from .base import Entry, Format, open_text
from .rows import LISTS, Row, known_names

_NEXT_RECORD = re.compile(rf"[^\s,\[\]{BOM}]")
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # Some readers end a line at these as well.
_known_names = lru_cache(maxsize=16)(known_names)


class JsonLines(Format):
    _mark = ""

    def read(self, path: Path) -> Iterator[Entry]:
        with open_text(path) as file:
            self._mark = BOM if file.read(1) == BOM else ""
            file.seek(0)
            for record, text in _records(file):
                if not isinstance(record, dict):
                    raise ValueError(f"{text:.40} is not a record")
                yield Entry(dict(zip(_known_names(tuple(record)), record.values(), strict=True)), text)

    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        file.write(self._mark.encode())
        file.writelines(f"{self._text(entry)}\n".encode() for entry in entries)

    def _text(self, entry: Entry) -> str:
        if entry.text is not None and not entry.is_changed:
            return entry.text
        saved = json.loads(entry.text or "{}")
        spelling = dict(zip(known_names(saved), saved, strict=True))
        record = _without_nan(self._record(entry.row, spelling))
        text = json.dumps(record, ensure_ascii=False, default=str)
        return _LINE_BREAKS.sub(lambda found: json.dumps(found[0])[1:-1], text)

    def _record(self, row: Row, spelling: dict[str, str]) -> Row:
        """`spelling` has the names that the row's cells had in the file."""
        return {spelling.get(key, key): value for key, value in row.items()}


class Metadata(JsonLines):
    """`datasets` takes a column's type from the first rows, so lists that may all be empty there are left out."""

    def _record(self, row: Row, spelling: dict[str, str]) -> Row:
        spelling = {"caption": "text", "text": "input_text"} | spelling
        kept = {key: value for key, value in row.items() if key not in LISTS or key in spelling}
        return super()._record(kept, spelling)


class CocoResults(JsonLines):
    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        file.write(b"[\n")
        for number, entry in enumerate(entries):
            file.write(f"{',' if number else ' '}{self._text(entry)}\n".encode())
        file.write(b"]\n")

    def _record(self, row: Row, spelling: dict[str, str]) -> Row:
        return super()._record({"image_id": None} | row | {"image_id": image_id(row)}, spelling)


def image_id(row: Row) -> int | str:
    """A manifest's own, or the number in a name of COCO's kind, or else the name."""
    given = [value for key, value in row.items() if column_name(key) == "image_id" and value not in (None, "")]
    stem = "" if "#" in row["file_name"] else PurePosixPath(row["file_name"]).stem
    number = re.fullmatch(r"(?:COCO_[a-z]+\d+_)?([0-9]+)", str(given[0]) if given else stem)
    if number:
        return int(number[1])
    return given[0] if given else row["file_name"]


def _records(lines: Iterable[str]) -> Iterator[tuple[Any, str]]:
    """Each value and its text, whatever the brackets, commas and line breaks around it."""
    decoder, text, problem = json.JSONDecoder(), "", ""
    for number, line in enumerate(lines, start=1):
        text += line
        start = _NEXT_RECORD.search(text)
        while start:
            try:
                value, end = decoder.raw_decode(text, start.start())
            except json.JSONDecodeError as error:
                problem = f"line {number} is not valid JSON: {error.msg}"
                if text[error.pos :].strip():  # Or the record may go on in the next line.
                    raise ValueError(problem) from error
                break
            except RecursionError as error:
                raise ValueError(f"line {number} is nested too deeply") from error
            yield value, text[start.start() : end]
            start = _NEXT_RECORD.search(text, end)
        text = text[start.start() :] if start else ""
    if text:
        raise ValueError(problem)


def _without_nan(value: Any) -> Any:
    """JSON has no number for it, nor for infinity."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
