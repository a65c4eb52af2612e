"""The kinds of result file."""

from collections.abc import Sequence
from pathlib import Path

from .base import Format
from .contact_sheet import ContactSheet
from .json_rows import CocoResults, JsonLines, Metadata
from .table import Table


def format_of(path: Path, columns: Sequence[str]) -> Format:
    """`columns` are those of a new table."""
    match "" if path.is_dir() else path.suffix.lower():
        case ".jsonl":
            return Metadata() if path.name == "metadata.jsonl" else JsonLines()
        case ".csv":
            return Table(columns, ",")
        case ".tsv":
            return Table(columns, "\t")
        case ".json":
            return CocoResults()
        case ".html":
            return ContactSheet()
        case ".parquet":
            from .parquet import Parquet  # Slow to import.

            return Parquet()
    raise ValueError(f"A result file's name ends in .jsonl, .csv, .tsv, .json, .html, .parquet, and {path} is not one.")
