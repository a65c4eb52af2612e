"""Reading a captioned data set as one example per photo."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..processing.images import iterate
from .columns import caption_columns, cell_texts, identify
from .records import tidy_record
from .sources import Source, choose_split, open_source, split_name


@dataclass
class Example:
    """One photo. Its `records` are several where the data has a row per caption."""

    name: str  # For messages.
    image_id: str | None
    file_name: str | None
    image: Any  # Anything that `load_image` takes, or None.
    records: list[dict[str, Any]]

    def value(self, column: str) -> Any:
        return next((record[column] for record in self.records if column in record), None)

    def texts(self, column: str) -> list[str]:
        """The texts in a column whose cells are text or lists of it."""
        label = f"`{column}` of {self.name}"
        return [text for record in self.records for text in cell_texts(record.get(column, []), label)]

    @property
    def captions(self) -> list[str]:
        columns = caption_columns((column for record in self.records for column in record), self.name)
        return [text for column in columns for text in self.texts(column)]


def read_examples(data: Any, images: str | os.PathLike[str] | None = None, split: str | None = None) -> list[Example]:
    """Read a folder of captioned photos, a file of records, a published JSON layout, a data set or a list of dicts."""
    source = open_source(data, images, split)
    records = [tidy_record(row, f"Row {number} of {source.label}") for number, row in enumerate(_rows(source.rows), 1)]
    examples: dict[str, Example] = {}
    for number, record in enumerate(of_split([record for record in records if record], source), start=1):
        image_id, file_name = identify(record)
        image = record.get("image")
        if file_name is not None and (image is None or isinstance(image, str | os.PathLike)):
            image = locate(source.folder, record, file_name)
        name = file_name or image_id or f"row {number}"
        examples.setdefault(name, Example(name, image_id, file_name, image, [])).records.append(record)
    if not examples:
        raise ValueError(f"There are no rows in {source.label}.")
    return list(examples.values())


def locate(folder: Path, record: Mapping[str, Any], file_name: str) -> str | Path:
    """Karpathy's and TextCaps' records name a subfolder, which `folder` may already be."""
    if "://" in file_name:
        return file_name
    subfolder = folder / str(record.get("filepath", ""))
    return (subfolder if "filepath" in record and subfolder.is_dir() else folder) / file_name


def undecoded(data: Any) -> Any:
    """A data set whose images stay encoded: datasets' decoding whitens 16-bit ones and uncovers transparent pixels."""
    for name, feature in (getattr(data, "features", None) or {}).items():
        if type(feature).__name__ == "Image":
            data = data.with_format(None).cast_column(name, type(feature)(decode=False))
    return data


def _rows(data: Any) -> Iterator[Any]:
    for row in iterate(undecoded(data)):
        image = row.get("image") if isinstance(row, Mapping) else None
        path = image.get("path") if isinstance(image, Mapping) else None
        yield row if path is None or "file_name" in row else {**row, "file_name": path}


def of_split(records: list[dict[str, Any]], source: Source) -> list[dict[str, Any]]:
    splits = sorted({split_name(record["split"]) for record in records if "split" in record})
    if len(splits) < 2 and (source.split is None or source.split.endswith("?")):
        return records
    if not splits:
        raise ValueError(f"The split {source.split!r} was asked for, but {source.label} has no splits.")
    chosen = {choose_split(splits, source.split, source.label)}
    chosen |= {"restval"} if source.split == "train?" else set()  # Karpathy's training set is both.
    return [record for record in records if split_name(record.get("split")) in chosen]
