"""Reading what a style learns from: photos with captions, or sentences alone."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import datasets

from ..modeling.style import check_style_name
from ..processing.images import iterate
from ..tables import column_name
from .columns import CAPTION_COLUMNS, FILE_COLUMNS, caption_columns, cell_texts, tidy_path
from .examples import locate, of_split, undecoded
from .photo_files import IMAGE_SUFFIXES
from .prose import paragraphs, split_sentences
from .records import json_values, read_table, read_text, tidy_record
from .row_options import RowOptions, row_options
from .sources import Source, choose_split, flickr_rows, open_source
from .tally import Tally

LEAST_SENTENCES = 10
_OTHER_NAMES = ("sentence", "description", "alt_text", "alt")
_REJECTED = "rejected"
_PROSE = (".txt", ".md", ".text", "")
_DATA_SUFFIXES = re.compile(r"\.(txt|md|csv|tsv|jsonl?|parquet|gz|xlsx?|docx?)$", re.IGNORECASE)


class _Cell(NamedTuple):
    """An image that stays in its data set until it is needed, so that memory does not fill with them."""

    rows: Any
    row: int
    column: str


@dataclass(frozen=True, slots=True)
class Row:
    name: str  # For messages.
    photo: Any  # None for a sentence alone.
    captions: tuple[str, ...]
    style: str | None
    records: int = 1  # How many of the data's rows it joins.
    rejected: tuple[str, ...] = ()  # Worse captions, to learn against.
    options: RowOptions = RowOptions()  # noqa: RUF009

    @property
    def image(self) -> Any:
        return self.photo.rows[self.photo.row][self.photo.column] if isinstance(self.photo, _Cell) else self.photo


@dataclass
class TrainingData:
    rows: list[Row]
    tally: Tally
    origin: str | None  # A file's or a Hub data set's name, for the style's record.


def read_training_data(
    data: Any,
    label: str,
    images: str | os.PathLike[str] | None = None,
    split: str | None = None,
    caption_column: str | None = None,
) -> TrainingData:
    """Read and check everything that can be without a model. Of several splits, `train` is the default."""
    if isinstance(data, TrainingData):
        return data
    named = isinstance(data, str | os.PathLike)
    origin, column = None, None if caption_column is None else column_name(caption_column)
    headers = (*CAPTION_COLUMNS, *_OTHER_NAMES, *filter(None, [column]))
    if named:
        label, path = os.fspath(data), Path(data).expanduser()
        origin = path.resolve().name if path.exists() else label
        if path.is_file() and Path(path.name.lower().removesuffix(".gz")).suffix in _PROSE:
            data = _text_file(path, headers)
            images = path.parent if images is None else images
        elif not path.exists():
            data, split = _from_hub(label, split), None
    elif isinstance(data, Mapping) or not hasattr(data, "__len__"):
        raise TypeError(
            f"{label} must be a file, a folder, a datasets.Dataset (one split) or a list, not a {type(data).__name__}."
        )
    source = open_source(data, images, split or "train?", headers)
    source.label = source.label if isinstance(data, str | os.PathLike) else label
    records = _records(source, first=1 if named else 0)
    if not records:
        raise ValueError(f"{source.label} is empty.")
    rows, tally = _rows(of_split(records, source) if named or split else records, source, column, named)
    tally.check()
    sentences = {row.captions for row in rows if row.photo is None}
    if 0 < len(sentences) < LEAST_SENTENCES:
        raise ValueError(
            f"{source.label} has no photos and only {len(sentences)} different sentences. A style needs at least "
            f"{LEAST_SENTENCES}, and learns well from a few hundred. To learn from photos, add an `image` column."
        )
    return TrainingData(rows, tally, origin)


def _text_file(path: Path, headers: Collection[str]) -> list[Any]:
    """Sentences, or the rows of a table or of JSON that was saved as text."""
    text = read_text(path)
    if text.lstrip().startswith("{\\rtf"):
        raise ValueError(f"{path} is rich text (RTF). Save it as plain text.")
    if re.match(r'\s*(\{\s*"|\[\s*["{])', text):
        values = json_values(text, path)
        return list(values[0]) if len(values) == 1 and isinstance(values[0], list) else values
    lines = [line for line in text.splitlines() if line.strip()]
    if sum("\t" in line.strip() for line in lines) > len(lines) / 2:
        rows = flickr_rows(lines)
        if rows:
            return rows
        if any(column_name(cell.strip('"')) in headers for line in lines[:3] for cell in line.split("\t")):
            return read_table(text, path, headers, headers)
        if not all(re.match(r"\s*([-*•]|\d+[.)])\t[^\t]*$", line) for line in lines if "\t" in line.strip()):
            raise ValueError(f"{path} has columns between tabs, so it is a table. Add a header row that has `caption`.")
    lines, suffixes = paragraphs(text, str(path)), "|".join(map(re.escape, IMAGE_SUFFIXES))
    if sum(bool(re.search(rf"\w({suffixes})\b", line.lower())) for line in lines) > len(lines) / 2:
        raise ValueError(f"{path} names photos, so it is a table and not sentences. Name it .csv, with a header row.")
    return lines


def _from_hub(name: str, split: str | None) -> Any:
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", name) or _DATA_SUFFIXES.search(name):
        raise FileNotFoundError(f"No such file or folder: {name}")
    repo, _, subset = name.partition(":")
    with _loading(name):
        files = datasets.load_dataset_builder(repo, subset or None).config.data_files
    chosen = str(choose_split([*map(str, files)], split or "train?", name))
    with _loading(name):
        # `split=` alone downloads every split. The checks would miss the others.
        only = {"data_files": {chosen: list(files[chosen])}, "verification_mode": "no_checks"}
        return datasets.load_dataset(repo, subset or None, split=chosen, **only)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The Hub client's and datasets' errors share no base class.
        raise OSError(f"{name} is not a file, a folder or a Hub data set that can be loaded. ({error})") from error


def _records(source: Source, first: int) -> list[dict[str, Any]]:
    """Tidy records, each with its number under "#", in which any image is replaced by a reference to it."""
    rows, records = source.rows, []
    features = getattr(rows, "features", None) or {}
    if isinstance(rows, datasets.Dataset) and rows.format["type"] != "custom":  # A transform expects decoded images.
        rows = undecoded(rows.with_format(None))
    for index, row in enumerate(iterate(rows)):
        row = {"caption": row} if isinstance(row, str) else row
        label = f"Row {index + first} of {source.label}"
        if not isinstance(row, Mapping):
            raise TypeError(f"{label} must be a dict or a sentence, not {row!r:.80}.")
        row = {key: None if isinstance(cell, float) and cell != cell else cell for key, cell in row.items()}
        for key, cell in row.items():
            if isinstance(features.get(key), datasets.ClassLabel) and isinstance(cell, int):
                row[key] = features[key].names[cell]
            elif (key == "image" or isinstance(features.get(key), datasets.Image)) and cell is not None:
                row[key] = cell if isinstance(cell, str | os.PathLike) else _Cell(rows, index, key)
        record = tidy_record(row, label)
        if record:
            records.append(record | {"#": index + first})
    return records


def _image_column(records: Sequence[dict[str, Any]], label: str) -> str | None:
    def is_photo(cell: Any) -> bool:
        return isinstance(cell, _Cell) or (
            isinstance(cell, str) and Path(cell.strip()).suffix.lower() in IMAGE_SUFFIXES
        )

    columns = dict.fromkeys(column for record in records for column in record)
    held = [column for column in columns if any(isinstance(record.get(column), _Cell) for record in records[:100])]
    if "image" in columns:
        return "image"
    known = [column for column in FILE_COLUMNS if column in columns]
    if known and not held:
        return known[0]
    found = held or [column for column in columns if any(is_photo(record.get(column)) for record in records[:100])]
    if len(found) > 1:
        raise ValueError(f"{label} has photos under {' and '.join(found)}. Rename the right one to `image`.")
    return found[0] if found else None


def _caption_columns(records: Sequence[dict[str, Any]], label: str, chosen: str | None) -> list[str]:
    columns = [*dict.fromkeys(column for record in records for column in record if column != "#")]
    advice = "Name the right one with --caption-column (caption_column=)."
    if chosen in columns:
        return [str(chosen)]
    if (
        chosen is None
        and {"caption", "captions"} <= {*columns}
        and not any({"caption", "captions"} <= r.keys() for r in records)
    ):
        return ["caption", "captions"]
    try:
        found = [] if chosen else caption_columns(columns, label) or [name for name in _OTHER_NAMES if name in columns]
    except ValueError as error:
        raise ValueError(f"{error} {advice}") from error
    if not found or len({*found} & {*_OTHER_NAMES}) > 1:
        raise ValueError(f"{label} has no clear column of captions among: {', '.join(columns)}. {advice}")
    return found


def _texts(record: Mapping[str, Any], columns: Sequence[str], where: str) -> list[str]:
    texts = [text for key in columns for text in cell_texts(record.get(key, []), f"{where}: `{key}`")]
    return [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts]


def _rows(records: list[dict[str, Any]], source: Source, chosen: str | None, named: bool) -> tuple[list[Row], Tally]:
    image_column, text_columns = _image_column(records, source.label), _caption_columns(records, source.label, chosen)
    with_photos = {record.get("style") for record in records if image_column in record}
    tally, rows = Tally(source.label, len(records)), defaultdict[Any, list[Row]](list)
    for record in records:
        name, style, photo = f"row {record['#']}", record.get("style"), record.get(image_column or "")
        where = f"{name.capitalize()} of {source.label}"
        try:
            check_style_name("unnamed" if style is None else style)
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from error
        texts, rejected = _texts(record, text_columns, where), _texts(record, [_REJECTED], where)
        # A sheet of corrections has the same words in both columns wherever nothing needed correcting.
        rejected = [text for text in rejected if text not in texts]
        if isinstance(photo, str | os.PathLike) and (named or image_column != "image" or source.folder != Path()):
            name, photo = tidy_path(photo), locate(source.folder, record, tidy_path(photo))
        options = row_options(record, where)
        if not texts:
            tally.lose(name, "no caption")
        elif photo is None and options.draft and style not in with_photos:
            rows[record["#"]] = [Row(name, None, (text,), style, 1, tuple(rejected), options) for text in texts]
        elif photo is None and style not in with_photos:
            if rejected:
                raise ValueError(f"{where} has a `{_REJECTED}` caption but no photo. Add an `image` column.")
            sentences = [one for text in texts for one in split_sentences(text)]
            rows[record["#"]] = [Row(name, None, (one,), style, options=options) for one in sentences]
        elif photo is None or (isinstance(photo, Path) and not os.path.isfile(photo)):
            tally.lose(name, "a missing photo")
        else:
            # A photo's rows in a file become one, so that its captions share a pass over it.
            own = rows[(photo, style, options) if named and not isinstance(photo, _Cell) else record["#"]]
            so_far = own[0] if own else Row(name, photo, (), style, records=0, options=options)
            captions, worse = (*so_far.captions, *texts), (*so_far.rejected, *rejected)
            both = set(captions) & set(worse)
            if both:
                raise ValueError(f"{where}: {both.pop()!r:.80} is both a caption of this photo and `{_REJECTED}`.")
            own[:] = [replace(so_far, captions=captions, rejected=worse, records=so_far.records + 1)]
    return [row for own in rows.values() for row in own], tally
