"""Reading a captioned data set as one example per photo."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..processing.rows import iterate
from .records import column_name, read_document, tidy_record

FILE_COLUMNS = ("file_name", "filename", "image", "image_path", "path", "file")
ID_COLUMNS = ("image_id", "cocoid", "id", "imgid")
_CAPTION_COLUMNS = ("captions", "caption", "references", "sentences", "text")
_METADATA = ("metadata.jsonl", "metadata.csv")
_SPLIT_NAMES = {"val": "validation", "valid": "validation", "dev": "validation"}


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
        texts = []
        for record in self.records:
            for text in _as_list(record.get(column, [])):
                text = text.get("raw", text.get("caption")) if isinstance(text, Mapping) else text
                if not isinstance(text, str):
                    raise ValueError(f"`{column}` of {self.name} must be text or a list of it, not {text!r:.80}.")
                texts.append(text.strip())
        return [text for text in texts if text]

    @property
    def captions(self) -> list[str]:
        columns = dict.fromkeys(column for record in self.records for column in record)
        numbered = [column for column in columns if re.fullmatch(r"(caption|reference)_?\d+", column)]
        named = [column for column in _CAPTION_COLUMNS if column in columns]
        # `text` is the usual name for a caption in an image folder, but beside a clearer name it is something else.
        named = named[:-1] if named[-1:] == ["text"] and (named[:-1] or numbered) else named
        if len(named) + bool(numbered) > 1:
            raise ValueError(f"{self.name} has captions under {' and '.join(named + numbered)}. Keep one of them.")
        return [text for column in named + numbered for text in self.texts(column)]


def _as_list(cell: Any) -> list[Any]:
    if isinstance(cell, str) and re.fullmatch(r"\[\s*([\"'].*)?\]", cell.strip(), re.DOTALL):  # A list in a table.
        try:
            return list(json.loads(cell))
        except json.JSONDecodeError as error:
            raise ValueError(f"A list in a cell must be JSON, with double quotation marks: {cell:.80}") from error
    return list(cell) if isinstance(cell, list | tuple) else [cell]


def identify(record: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """A record's image id and file name, each in one spelling."""
    image_id = next((str(record[column]).strip() for column in ID_COLUMNS if column in record), None)
    if image_id and (number := re.fullmatch(r"0*(\d+)(\.0)?", image_id)):
        image_id = number[1]
    names = [record[column] for column in FILE_COLUMNS if isinstance(record.get(column), str | os.PathLike)]
    return image_id, os.fspath(names[0]).strip().replace("\\", "/").removeprefix("./") if names else None


def read_examples(data: Any, images: str | os.PathLike[str] | None = None, split: str | None = None) -> list[Example]:
    """Read a folder with a metadata file, a file of records, COCO or Karpathy JSON, a data set or a list of dicts."""
    folder, label = Path(), "the data"
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if path.is_dir():
            path, split = _metadata_file(path, split)
        folder, label = path.parent, str(path)
        data = _unwrap(read_document(path, FILE_COLUMNS + ID_COLUMNS), label)
    elif isinstance(data, Mapping):
        if split not in data:
            raise ValueError(f"Choose one of the data's splits with split=: {', '.join(map(str, data))}.")
        data, split = data[split], None
    if images is not None and not (folder := Path(images).expanduser()).is_dir():
        raise FileNotFoundError(f"No such folder of images: {folder}")

    records = [tidy_record(row, f"Row {number} of {label}") for number, row in enumerate(_rows(data), start=1)]
    examples: dict[str, Example] = {}
    for number, record in enumerate(_of_split([record for record in records if record], split, label), start=1):
        image_id, file_name = identify(record)
        image = record.get("image")
        if file_name is not None and (image is None or isinstance(image, str | os.PathLike)):
            image = file_name if "://" in file_name else folder / str(record.get("filepath", "")) / file_name
        name = file_name or image_id or f"row {number}"
        examples.setdefault(name, Example(name, image_id, file_name, image, [])).records.append(record)
    if not examples:
        raise ValueError(f"There are no rows in {label}.")
    return list(examples.values())


def _metadata_file(folder: Path, split: str | None) -> tuple[Path, str | None]:
    def within(place: Path) -> list[Path]:
        return sorted(path for path in place.iterdir() if path.name.lower() in _METADATA)

    splits = {path.name: found for path in sorted(folder.iterdir()) if path.is_dir() and (found := within(path))}
    chosen = [found for name, found in splits.items() if split and _split_name(name) == _split_name(split)]
    found = chosen[0] if chosen else within(folder)
    if len(found) > 1:
        raise ValueError(f"Both {found[0]} and {found[1]} could be the data. Name one of them in the folder's place.")
    if not found and splits:
        raise ValueError(f"Choose one of the splits in {folder} with --split (split=): {', '.join(splits)}.")
    if not found:
        raise FileNotFoundError(f"{folder} has no {' or '.join(_METADATA)} with the photos' captions.")
    return found[0], None if chosen else split


def _unwrap(document: Any, label: str) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        return [document]
    images = [tidy_record(image, f"An image of {label}") for image in document["images"]]
    captions: dict[str | None, list[Any]] = {}
    for annotation in document.get("annotations") or []:
        annotation = tidy_record(annotation, f"An annotation of {label}")
        if "caption" in annotation:
            captions.setdefault(identify(annotation)[0], []).append(annotation["caption"])
    return [{**image, "captions": captions.get(identify(image)[0])} for image in images] if captions else images


def _rows(data: Any) -> Iterator[Any]:
    if not isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
        raise TypeError(f"The data must be a folder, a file, a data set or a list of dicts, not {data!r:.80}.")
    if type((getattr(data, "features", None) or {}).get("image")).__name__ == "Image":
        # Left encoded, so that memory does not fill with pixels, and so that our loader is the one that reads them.
        data = data.with_format(None).cast_column("image", type(data.features["image"])(decode=False))
        for row in data:
            path = (row["image"] or {}).get("path")
            yield row if path is None or "file_name" in row else {**row, "file_name": path}
    else:
        yield from iterate(data)


def _split_name(name: object) -> str:
    return _SPLIT_NAMES.get(column_name(name), column_name(name))


def _of_split(records: list[dict[str, Any]], split: str | None, label: str) -> list[dict[str, Any]]:
    splits = sorted({_split_name(record["split"]) for record in records if "split" in record})
    if split is None and len(splits) < 2:
        return records
    if not splits:
        raise ValueError(f"The split {split!r} was asked for, but {label} has no splits.")
    if split is None or _split_name(split) not in splits:
        raise ValueError(f"Choose one of the splits in {label} with --split (split=): {', '.join(splits)}.")
    return [record for record in records if _split_name(record.get("split")) == _split_name(split)]
