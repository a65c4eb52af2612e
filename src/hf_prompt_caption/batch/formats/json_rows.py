"""Result files of JSON records, in any layout that another program may have saved them in."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from ...data.records import column_name
from .base import BOM, Entry, TextFormat, known_name, known_row
from .rows import LISTS, Row

_NEXT_RECORD = re.compile(rf"[^\s,\[\]{BOM}]")


class JsonLines(TextFormat):
    def _entries(self, lines: Iterator[str]) -> Iterator[Entry]:
        decoder, text, problem = json.JSONDecoder(), "", ""
        for line in lines:
            if line.startswith(BOM) and not self.trailer:
                self.header = BOM
            text, end = text + line, 0
            while start := _NEXT_RECORD.search(text, end):
                try:
                    value, end = decoder.raw_decode(text, start.start())
                except (json.JSONDecodeError, RecursionError) as error:
                    problem = getattr(error, "msg", "it is nested too deeply")
                    # More text could only complete a string, or a word or number at the very end.
                    left = len(text.rstrip()) - getattr(error, "pos", 0)
                    if left > (0 if text.endswith(("\n", "\r")) else len("\\u0000")) and "Unterminated" not in problem:
                        yield Entry(text[start.start() :], problem=problem)
                        return
                    break
                yield Entry(text[start.start() : end], [known_row(value) if isinstance(value, dict) else {}], value)
            text = text[start.start() :] if start else ""
        if text:
            yield Entry(text, problem=problem, unended=True)

    def _record(self, row: Row) -> dict[str, Any]:
        return row

    def entry(self, rows: Sequence[Row], thumbnail: bytes | None = None, old: Entry | None = None) -> Entry:
        spelling = {known_name(key, old.source): key for key in old.source} if old else {}
        record = {spelling.get(key, key): value for key, value in self._record(rows[0]).items()}
        text = json.dumps(record, ensure_ascii=False, default=str)
        # Some readers end a line at these three as well.
        text = re.sub("[\x85\u2028\u2029]", lambda found: json.dumps(found[0])[1:-1], text)
        return Entry(text, [known_row(record)], record)


class Metadata(JsonLines):
    """`datasets` takes a column's type from the first rows, so lists that may all be empty there are left out."""

    def entry(self, rows: Sequence[Row], thumbnail: bytes | None = None, old: Entry | None = None) -> Entry:
        names = {"caption": "caption" if old and "caption" in old.rows[0] else "text"}
        names |= {"text": "input_text"} if names["caption"] == "text" and "caption" in rows[0] else {}
        there = old.rows[0] if old else {}
        kept = {names.get(key, key): value for key, value in rows[0].items() if key not in LISTS}
        return super().entry([kept | {key: there[key] for key in LISTS if key in there}], thumbnail, old)


class CocoResults(JsonLines):
    header, trailer = "[\n", "]\n"

    def _record(self, row: Row) -> dict[str, Any]:
        return {"image_id": None} | row | {"image_id": image_id(row)}

    def line(self, entry: Entry, first: bool) -> str:
        return f"{' ' if first else ','}{entry.text}\n"


def image_id(row: Row) -> int | str:
    """A manifest's own, or the number in a name of COCO's kind, or else the name."""
    given = [value for key, value in row.items() if column_name(key) == "image_id" and value not in (None, "")]
    stem = PurePosixPath(row["file_name"]).stem if "#" not in row["file_name"] else ""
    number = re.fullmatch(r"(?:COCO_[a-z]+\d+_)?([0-9]+)", str(given[0]) if given else stem)
    return int(number[1]) if number else given[0] if given else row["file_name"]
