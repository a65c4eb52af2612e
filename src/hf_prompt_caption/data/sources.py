"""Finding the records of a data set, in whichever layout it was published or saved."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ..tables import column_name
from .columns import FILE_COLUMNS, ID_COLUMNS, identify
from .photo_files import image_files
from .records import read_document, read_text, tidy_record

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.tsv", "metadata.parquet")
_SPLIT_NAMES = {"val": "validation", "valid": "validation", "dev": "validation"}


@dataclass
class Source:
    rows: Any  # A list of records, or a data set.
    label: str  # For messages.
    folder: Path  # What the photos' names are relative to.
    split: str | None  # What is still to be chosen by the records' `split` column.


def open_source(
    data: Any, images: str | os.PathLike[str] | None, split: str | None, headers: Collection[str] = ()
) -> Source:
    """Open a folder or a file, or take rows as they are. `headers` are columns that a table of text alone may have."""
    source = Source(data, "the data", Path(), split)
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if path.is_dir():
            path, split = _within_folder(path, split)
        source = Source(_read(path, headers), str(path), path if path.is_dir() else path.parent, split)
    elif isinstance(data, dict):
        source.rows, source.split = data[choose_split(data, split, "the data")], None
    if not isinstance(source.rows, Iterable) and not hasattr(source.rows, "__getitem__"):
        raise TypeError(f"The data must be a folder, a file, a data set or a list of dicts, not {data!r:.80}.")
    if images is not None:
        source.folder = Path(images).expanduser()
        if not source.folder.is_dir():
            raise FileNotFoundError(f"No such folder of images: {source.folder}")
    return source


def split_name(name: object) -> str:
    return _SPLIT_NAMES.get(column_name(name), column_name(name))


def choose_split(names: Collection[str], split: str | None, label: str) -> str:
    """The one of `names` that `split` means. A final "?" marks a preference, which gives way if there is one split."""
    wanted = split_name((split or "").removesuffix("?"))
    found = [name for name in names if split_name(name) == wanted]
    if not found and not (len(names) == 1 and (split is None or split.endswith("?"))):
        raise ValueError(f"Choose one of the splits in {label} with --split (split=): {', '.join(map(str, names))}.")
    return (found or [*names])[0]


def _within_folder(folder: Path, split: str | None) -> tuple[Path, str | None]:
    def within(place: Path) -> list[Path]:
        return sorted(path for path in place.iterdir() if path.name.lower() in _METADATA)

    splits = {path.name: within(path) for path in sorted(folder.iterdir()) if path.is_dir()}
    splits = {name: files for name, files in splits.items() if files}
    named = split is not None and split_name(split.removesuffix("?")) in map(split_name, splits)
    found = within(folder)
    if splits and (named or not found):
        found, split = splits[choose_split(splits, split, str(folder))], None
    if len(found) > 1:
        raise ValueError(f"Both {found[0]} and {found[1]} could be the data. Name one of them in the folder's place.")
    return found[0] if found else folder, split


def _read(path: Path, headers: Collection[str]) -> Any:
    if path.is_dir():
        return _sidecars(path)
    if path.suffix.lower() == ".parquet" and path.is_file():
        import datasets  # Slow to import.

        try:
            return datasets.Dataset.from_parquet(str(path))
        except Exception as error:  # Arrow's and datasets' errors share no base class.
            raise ValueError(f"Cannot read {path} as Parquet: {error.__cause__ or error}") from error
    if path.suffix.lower() == ".txt" and path.is_file():
        rows = flickr_rows(read_text(path).splitlines())
        if rows:
            return rows
    return _unwrap(read_document(path, (*FILE_COLUMNS, *ID_COLUMNS, *headers), headers), str(path))


def flickr_rows(lines: Iterable[str]) -> list[dict[str, str]] | None:
    """The rows of Flickr8k's list, whose lines are `name.jpg#0`, a tab and a caption. None for any other text."""
    found = [re.fullmatch(r"([^\t]+)#[0-9]+\t(.*)", line) for line in lines if line.strip()]
    return [{"file_name": one[1], "caption": one[2]} for one in found if one] if all(found) else None


def _sidecars(folder: Path) -> list[dict[str, Any]]:
    """Each photo with the lines of the text file of its name."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in (".txt", ".caption"))
    texts, records = {str(path).casefold(): path for path in found}, []
    for photo in image_files(folder):
        names = (f"{stem}.{kind}" for kind in ("txt", "caption") for stem in (photo, photo.with_suffix("")))
        sidecar = next((texts[name.casefold()] for name in names if name.casefold() in texts), None)
        lines = [] if sidecar is None else read_text(sidecar).splitlines()
        records.append({"file_name": photo.relative_to(folder).as_posix(), "captions": lines})
    if not any(record["captions"] for record in records):
        raise FileNotFoundError(
            f"{folder} has no metadata.jsonl or metadata.csv, and no photo with a .txt or .caption file beside it."
        )
    return records


def _unwrap(document: Any, label: str) -> list[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and isinstance(document.get("data"), list):
        return [
            _from_textcaps(row) if isinstance(row, dict) and "image_name" in row else row for row in document["data"]
        ]
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        return [document]
    images = [tidy_record(image, f"An image of {label}") for image in document["images"]]
    captions: dict[str | None, list[Any]] = {}
    for annotation in document.get("annotations") or []:
        annotation = tidy_record(annotation, f"An annotation of {label}")
        if "caption" in annotation:
            captions.setdefault(identify(annotation)[0], []).append(annotation["caption"])
    return [{**image, "captions": captions.get(identify(image)[0])} for image in images] if captions else images


def _from_textcaps(row: dict[str, Any]) -> dict[str, Any]:
    path = PurePosixPath(row.get("image_path") or f"{row['image_name']}.jpg")
    known = {"image_id": row.get("image_id"), "caption": row.get("caption_str")}
    return {"file_name": path.name, "filepath": str(path.parent), **known}
