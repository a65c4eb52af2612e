"""A result file in Parquet."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from .base import Entry, Format
from .rows import LISTS, Row, cell_text, known_names

_GROUP = 1000
_PLAIN_TYPES = {str: pa.string(), float: pa.float64(), bool: pa.bool_()}


class Parquet(Format):
    def __init__(self) -> None:
        self._types: dict[str, pa.DataType] = {}
        self._spelling: dict[str, str] = {}
        self._metadata = None

    def read(self, path: Path) -> Iterator[Entry]:
        try:
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
                schema = file.schema_arrow
                names = known_names(schema.names)
                self._types = dict(zip(names, schema.types, strict=True))
                self._spelling = dict(zip(names, schema.names, strict=True))
                self._metadata = schema.metadata
                for batch in file.iter_batches(_GROUP, use_threads=False):
                    yield from map(Entry, batch.rename_columns(names).to_pylist())
        except pa.ArrowException as error:
            raise ValueError(error) from error

    def make_room(self, row: Row) -> None:
        """A column whose cells have no type in common holds text."""
        for name, value in row.items():
            kind = _type_of(name, value)
            known = self._types.setdefault(name, kind)
            if known != kind:
                schemas = [pa.schema({name: one}) for one in (known, kind)]
                try:
                    self._types[name] = pa.unify_schemas(schemas, promote_options="permissive")[0].type
                except pa.ArrowException:
                    self._types[name] = pa.string()

    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        texts = [name for name, kind in self._types.items() if kind in (pa.string(), pa.large_string())]
        schema, names = pa.schema(self._types), [self._spelling.get(name, name) for name in self._types]
        rows = (
            entry.row | {name: cell_text(entry.row[name]) for name in texts if entry.row.get(name) is not None}
            for entry in entries
        )
        with pq.ParquetWriter(file, pa.schema(zip(names, schema.types, strict=True), self._metadata)) as writer:
            while group := [*islice(rows, _GROUP)]:
                writer.write_table(pa.Table.from_pylist(group, schema).rename_columns(names))


def _type_of(name: str, value: Any) -> pa.DataType:
    if name in LISTS and isinstance(value, list):
        return pa.list_(pa.float64() if name == "entity_scores" else pa.string())
    try:
        kind = _PLAIN_TYPES.get(type(value)) or pa.scalar(value).type
    except (pa.ArrowException, OverflowError):
        return pa.string()
    return pa.string() if "struct<>" in str(kind) else kind  # Parquet has no empty record.
