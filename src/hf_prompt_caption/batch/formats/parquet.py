"""A result file in Parquet. It cannot be added to, so it is written anew each time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

from .base import Entry, Format, known_row
from .rows import Row, cell_text

_GROUP = 1000


class Parquet(Format):
    def __init__(self, columns: Sequence[str]) -> None:
        import pyarrow.parquet  # Slow to import.

        super().__init__(columns)
        self._arrow, names = pyarrow, pyarrow.list_(pyarrow.string())
        self._fixed = dict.fromkeys(("entities", "missing_entities", "cues"), names)
        self._fixed["entity_scores"] = pyarrow.list_(pyarrow.float64())
        self._types: dict[str, Any] = {}
        self._spelling: dict[str, str] = {}
        self._metadata = None

    def read(self, path: Path) -> Iterator[Entry]:
        with self._arrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
            self._spelling = known_row({name: name for name in file.schema_arrow.names})
            self._metadata = file.schema_arrow.metadata
            for name, spelled in self._spelling.items():
                self._take(name, file.schema_arrow.field(spelled).type)
            for batch in file.iter_batches(_GROUP, use_threads=False):
                yield from (Entry("", [known_row(row)]) for row in batch.to_pylist())

    def _take(self, name: str, kind: Any) -> None:
        """A column whose cells have no type in common holds text."""
        kind = self._arrow.string() if "struct<>" in str(kind) else kind  # Parquet has no empty record.
        if (known := self._types.setdefault(name, kind)) != kind:
            schemas = [self._arrow.schema({name: one}) for one in (known, kind)]
            try:
                self._types[name] = self._arrow.unify_schemas(schemas, promote_options="permissive")[0].type
            except self._arrow.ArrowException:
                self._types[name] = self._arrow.string()

    def make_room(self, row: Row) -> bool:
        for name, value in row.items():
            try:
                fixed = isinstance(value, list) and name in self._fixed
                self._take(name, self._fixed[name] if fixed else self._arrow.scalar(value).type)
            except (self._arrow.ArrowException, OverflowError):
                self._take(name, self._arrow.string())
        return False

    def entry(self, rows: Sequence[Row], thumbnail: bytes | None = None, old: Entry | None = None) -> Entry:
        return Entry("", rows)

    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        rows = (entry.rows[0] for entry in entries)
        group = [*islice(rows, _GROUP)]  # Reading it finds the file's own columns.
        texts = [
            name for name, kind in self._types.items() if kind in (self._arrow.string(), self._arrow.large_string())
        ]
        schema, names = self._arrow.schema(self._types), [self._spelling.get(name, name) for name in self._types]
        stored = self._arrow.schema(zip(names, schema.types, strict=True), self._metadata)
        with self._arrow.parquet.ParquetWriter(file, stored) as writer:
            while group:
                cells = [
                    row | {name: cell_text(row[name]) for name in texts if row.get(name) is not None} for row in group
                ]
                writer.write_table(self._arrow.Table.from_pylist(cells, schema).rename_columns(names))
                group = [*islice(rows, _GROUP)]
