"""CSV and TSV, as we write them and as a spreadsheet or a person saves them again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO

from ... import tables
from .base import Entry, Format, open_text
from .rows import LISTS, Row, cell_text, known_names

_PHOTO = re.compile(r"(?i)\.(jpe?g|png|webp|heic|tiff?|gif|avif|bmp)$|\.(tar|parquet)#[0-9]+$")
_LEFT_OUT = ("entity_scores", "cues", "writing")


class Table(Format):
    def __init__(self, columns: Sequence[str], separator: str) -> None:
        self._header = tables.Header([], "", separator, [], 0)
        self._names = [column for column in columns if column not in _LEFT_OUT]
        self._keys = known_names(self._names)
        self._line_end = "\r\n"

    def read(self, path: Path) -> Iterator[Entry]:
        with open_text(path) as file:
            first = [*islice(file, tables.HEADER_WITHIN)]
            header = tables.find_header(first, ["file_name"], least_columns=1)
            if header is None:
                raise ValueError("it has no file_name column")
            if len(header.names) == 1:
                header = header._replace(separator="\t" if path.suffix.lower() == ".tsv" else ",")
            self._header, self._names, self._keys = header, [*header.names], known_names(header.names)
            self._line_end = header.text[len(header.text.rstrip("\r\n")) :] or self._line_end
            for line in header.above:
                if any(_PHOTO.search(cell) for cell in tables.split_line(line, header.separator)):
                    raise ValueError(f"the row {line.strip()!r:.80} stands above the header, which must come first")
            for twin in ("file_name", "caption"):
                if [*map(tables.column_name, header.names)].count(twin) > 1:
                    raise ValueError(f"it has two columns named {twin}")
            for record in tables.read_records(chain(first, file), header, "the table", exact=True):
                while len(record.cells) > len(self._names):
                    self._add_column("")
                cells = map(tables.unescape_formula, record.cells)
                row = dict(zip(self._keys, cells, strict=False)) if any(map(str.strip, record.cells)) else {}
                yield Entry(row, record.text)

    @property
    def columns(self) -> Sequence[str]:
        return self._keys

    def _add_column(self, name: str) -> None:
        self._names.append(name)
        self._keys.append(name or f"column {len(self._names)}")

    def make_room(self, row: Row) -> None:
        for key, cell in row.items():
            if key not in self._keys and not (key in LISTS and isinstance(cell, list)):
                self._add_column(key)

    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        header = self._header.text
        is_wider = any(self._names[len(self._header.names) :])
        if is_wider:
            mark = tables.BOM if header.startswith(tables.BOM) else ""
            header = mark + tables.join_cells(map(tables.escape_formula, self._names), self._header.separator)
        lines = (self._line(entry, is_wider) for entry in entries)
        file.write("".join(self._header.above).encode())
        file.writelines((line.rstrip("\r\n") + self._line_end).encode() for line in chain([header], lines))

    def _line(self, entry: Entry, is_wider: bool) -> str:
        if entry.text is not None and not entry.is_changed and not (is_wider and entry.row):
            return entry.text
        saved = next(tables.split_rows([entry.text or ""], self._header.separator), [])
        cells = []
        for number, key in enumerate(self._keys):
            text = cell_text(entry.row.get(key))
            is_same = number < len(saved) and tables.unescape_formula(saved[number]) == text
            cells.append(saved[number] if is_same else tables.escape_formula(text))  # A person's formula stays one.
        while len(cells) > len(self._header.names) and not is_wider and not cells[-1]:
            cells.pop()
        return tables.join_cells(cells, self._header.separator)
