"""Reading predictions, and lining them up with the photos that they are scored against."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..data.columns import FILE_COLUMNS, ID_COLUMNS, identify
from ..data.examples import Example
from ..data.records import read_document, tidy_record
from ..tables import column_name

UNNAMED_STYLE = "predictions"
_SHOWN = 5
_TEXT = ("caption", "generated_text", "text")


class Prediction(NamedTuple):
    caption: str
    cut_off: bool = False  # The token limit came before the end token.


def first_few(names: Sequence[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else "")


def read_predictions(
    predictions: Any, examples: Sequence[Example], wanted: int, styles: Sequence[str]
) -> dict[str, list[Prediction]]:
    """For each style, exactly one prediction for each of the first `wanted` examples, in their order."""
    label = "the predictions"
    if isinstance(predictions, str | os.PathLike):
        label = os.fspath(predictions)
        predictions = read_document(Path(predictions).expanduser(), FILE_COLUMNS + ID_COLUMNS)
    if isinstance(predictions, Mapping):
        predictions = predictions.get("annotations", [predictions])
    if not isinstance(predictions, Iterable):
        raise ValueError(f"Expected a list of records in {label}, not {predictions!r:.80}.")
    by_style = defaultdict(list)
    for number, row in enumerate(predictions, start=1):
        record = tidy_record(row, f"Row {number} of {label}")
        if not record:
            continue
        # A captioner may have said nothing, which is a bad caption and not a missing one.
        record |= {
            column_name(key): text for key, text in row.items() if column_name(key) in _TEXT and text is not None
        }
        if identify(record) == (None, None):
            raise ValueError(f"Row {number} of {label} has neither a file_name nor an image_id.")
        by_style[str(record.get("style", styles[0] if len(styles) == 1 else UNNAMED_STYLE)).strip()].append(record)
    if not by_style:
        raise ValueError(f"There are no rows in {label}.")
    absent = [style for style in styles if style not in by_style]
    if absent:
        raise ValueError(f"There is no style {absent[0]!r} in {label}, only: {', '.join(by_style)}.")
    index = _Index(examples)
    return {
        style: _line_up(by_style[style], index, wanted, label if len(by_style) == 1 else f"{label} ({style})")
        for style in styles or by_style
    }


class _Index:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self._ids: dict[str | None, list[int]] = defaultdict(list)
        self._names: dict[str, list[int]] = defaultdict(list)
        for position, example in enumerate(examples):
            self._ids[example.image_id].append(position)
            if example.file_name:
                self._names[PurePosixPath(example.file_name).name].append(position)

    def find(self, image_id: str | None, file_name: str | None) -> list[int]:
        if file_name and self._names:
            # A photo is named from wherever the captioner ran, so the match with most folders in common wins.
            matches = self._names.get(PurePosixPath(file_name).name, [])
            shared = {i: _shared_ending(file_name, str(self.examples[i].file_name)) for i in matches}
            return [i for i in matches if shared[i] == max(shared.values())]
        if image_id is None:
            return []
        return self._ids.get(image_id) or self._names.get(image_id, [])  # Flickr results use the file's name as id.


def _shared_ending(first: str, second: str) -> int:
    pairs = zip(reversed(["", *first.split("/")]), reversed(["", *second.split("/")]), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _line_up(records: list[dict[str, Any]], index: _Index, wanted: int, label: str) -> list[Prediction]:
    found: dict[int, Prediction] = {}
    faults = defaultdict(list)
    for record in records:
        image_id, file_name = identify(record)
        name, matches = str(file_name or image_id), index.find(image_id, file_name)
        caption = next((record[key] for key in _TEXT if key in record), None)
        if len(matches) != 1:
            faults["match several photos" if matches else "are not in the data"].append(name)
        elif matches[0] in found:
            faults["have more than one prediction"].append(name)
        elif matches[0] < wanted:
            if not isinstance(caption, str):
                faults["have no text under `caption`"].append(name)
            found[matches[0]] = Prediction(str(caption), str(record.get("cut_off")).lower() == "true")
    by_id = all(identify(record)[1] is None for record in records)
    for position, example in enumerate(index.examples[:wanted]):
        if position not in found:
            faults["have no prediction"].append((by_id and example.image_id) or example.name)
    if faults:
        listed = " ".join(f"These {fault}: {first_few(names)}." for fault, names in faults.items())
        raise ValueError(f"The data and {label} do not line up. {listed}")
    return [found[position] for position in range(wanted)]
