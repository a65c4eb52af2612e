"""The kinds of result file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .base import Format
from .contact_sheet import ContactSheet
from .json_rows import CocoResults, JsonLines, Metadata
from .parquet import Parquet
from .table import Table

_BY_SUFFIX: dict[str, Callable[[Sequence[str]], Format]] = {
    ".jsonl": JsonLines,
    ".csv": Table,
    ".tsv": partial(Table, separator="\t"),
    ".json": CocoResults,
    ".html": ContactSheet,
    ".parquet": Parquet,
}


def format_of(path: Path, columns: Sequence[str]) -> Format:
    kind = Metadata if path.name == "metadata.jsonl" else _BY_SUFFIX.get(path.suffix.lower())
    if kind is None or path.is_dir():
        raise ValueError(f"A result file's name ends in {', '.join(_BY_SUFFIX)}, and {path} is not one.")
    return kind(columns)
