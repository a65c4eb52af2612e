"""CSV and TSV, as we write them and as a spreadsheet or a person saves them again."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from ...data.records import column_name
from .base import BOM, Entry, TextFormat, known_name
from .rows import LISTS, Row, cell_text

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")
_HEADER_WITHIN = 20


class Table(TextFormat):
    line_end = "\r\n"

    def __init__(self, columns: Sequence[str], separator: str = ",") -> None:
        super().__init__([column for column in columns if column not in ("entity_scores", "cues")])
        self._separator, self._names = separator, [*self._columns]
        self._above, self._added, self._widest = "", list[str](), 0
        self.header = self._text(map(_guarded, self._names))

    def _text(self, cells: Any) -> str:
        # Every cell is quoted, so that a spreadsheet set to another separator finds no formula inside one either.
        csv.writer(text := io.StringIO(), delimiter=self._separator, quoting=csv.QUOTE_ALL).writerow(cells)
        return text.getvalue().removesuffix("\r\n") + self.line_end

    def _keys(self, count: int = 0) -> list[str]:
        """A different one for each column, even if it has no name or another's."""
        keys: list[str] = []
        for number, name in enumerate([*self._names, *[""] * (count - len(self._names))], start=1):
            key = known_name(name, self._names)
            keys.append(key if key and key not in keys else f"column {number}")
        return keys

    def _read_header(self, lines: list[str]) -> int:
        for number, line in enumerate(lines):
            for separator in (self._separator, *",;\t|"):
                names = next(csv.reader([line.removeprefix(BOM)], delimiter=separator, skipinitialspace=True), [])
                if "file_name" in map(column_name, names):
                    self._separator, self._names = separator, [*map(_unguarded, names)]
                    self.line_end = line[len(line.rstrip("\r\n")) :] or self.line_end
                    self._above = "".join(lines[:number]) + BOM * line.startswith(BOM)
                    self.header = self._above + line.removeprefix(BOM).rstrip("\r\n") + self.line_end
                    for column in self._added:
                        self._widen(column)
                    return number + 1
        raise ValueError("it has no file_name column")

    def _widen(self, column: str) -> None:
        if column not in self._keys():
            self._names += [*[""] * (self._widest - len(self._names)), column]
            self.header = self._above + self._text(map(_guarded, self._names))

    def make_room(self, row: Row) -> bool:
        keys = self._keys(self._widest)
        new = [key for key in row if key not in keys and key not in LISTS]
        for column in new:
            self._added.append(column)
            self._widen(column)
        return not new

    def _entries(self, lines: Iterator[str]) -> Iterator[Entry]:
        first = [*islice(lines, _HEADER_WITHIN)]
        rest, keys = chain(first[self._read_header(first) :], lines), self._keys()
        for line in rest:
            cells, problem = self._cells(taken := [line], rest)
            self._widest, text = max(self._widest, len(cells)), "".join(taken)
            row = dict(
                zip(keys if len(cells) <= len(keys) else self._keys(len(cells)), map(_unguarded, cells), strict=False)
            )
            unended = problem is not None or not text.endswith(self.line_end[-1])
            yield Entry(text, [row] * any(map(str.strip, cells)), cells, problem, unended)

    def _cells(self, taken: list[str], rest: Iterator[str]) -> tuple[list[str], str | None]:
        def lines() -> Iterator[str]:
            yield taken[0]
            for line in rest:
                taken.append(line)
                yield line

        try:
            return next(csv.reader(lines(), delimiter=self._separator, skipinitialspace=True, strict=True), []), None
        except csv.Error as error:
            # In a text editor, a person does not double the quotation marks that they type into a cell.
            text, between = "".join(taken).rstrip("\r\n"), f'"{self._separator}"'
            cells = [cell.replace('""', '"') for cell in text[1:-1].split(between)]
            if "expected after" not in str(error) or (len(taken) > 1 and len(cells) != len(self._names)):
                return [], "a quotation mark is not closed"
            is_all_quoted = text[0] == text[-1] == '"' and len(cells) > 1
            return cells if is_all_quoted else next(csv.reader([text], delimiter=self._separator)), None

    def entry(self, rows: Sequence[Row], thumbnail: bytes | None = None, old: Entry | None = None) -> Entry:
        keys = self._keys(len(old.source) if old else 0)
        typed = dict(zip(keys, old.source if old else (), strict=False))  # A person's formula stays one.
        texts = {key: cell_text(rows[0].get(key)) for key in keys}
        cells = [
            typed[key] if key in typed and _unguarded(typed[key]) == text else _guarded(text)
            for key, text in texts.items()
        ]
        return Entry(self._text(cells), [texts], cells)

    def line(self, entry: Entry, first: bool) -> str:
        if self._added and entry.rows and (short := len(self._names) - len(entry.source)) > 0:
            return self._text([*entry.source, *[""] * short])
        return super().line(entry, first)


def _guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
