"""Streaming the pictures of Parquet files, WebDataset shards and Hub data sets, a few rows in memory at a time."""

import glob
import os
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..data.photo_files import IMAGE_SUFFIXES
from ..data.sources import choose_split
from ..notices import Findings, notify
from .manifests import passed_through
from .photo import Photo

SHARD_SUFFIXES = (".parquet", ".tar")
HUB = "hf://datasets/"
_ROWS_AT_ONCE = 32
_SCALARS = (str, int, float, bool)


@dataclass
class DataSets:
    split: str | None
    image_column: str | None
    _told: bool = False

    def photos(self, source: str) -> Iterator[Photo]:
        """Each is named by its source and the number of its row there."""
        import datasets  # Slow to import.

        datasets.config.HF_UPDATE_DOWNLOAD_COUNTS, findings = False, Findings()
        try:
            name, data, columns = self._open(datasets, source)
            for column in (one for one in columns if isinstance((data.features or {}).get(one), datasets.Image)):
                data = data.cast_column(column, datasets.Image(decode=False))
            for number, row in enumerate(data):
                if sum(row.get(column) is not None for column in columns) > 1:
                    findings.add(
                        "captioned only one picture of these samples; --image-column chooses it", f"{name}#{number}"
                    )
                cell = next((row[column] for column in columns if row.get(column) is not None), b"")
                if not isinstance(cell, dict):
                    cell = {"bytes": cell} if isinstance(cell, bytes) else {"path": str(cell)}
                cells = {key: _scalar(value) for key, value in row.items() if key not in columns and value is not None}
                image = {
                    "bytes": cell.get("bytes"),
                    "path": f"{name}#{number}" if cell.get("bytes") is not None else cell.get("path"),
                }
                yield Photo(
                    f"{name}#{number}", {}, {"row": number} | passed_through(cells, ["row", "confidence"]), True, image
                )
        except Exception as error:  # Arrow's, tarfile's and datasets' errors share no base class.
            raise ValueError(f"Cannot read the data set {source}: {error.__cause__ or error}") from error
        findings.tell()

    def _open(self, datasets: Any, source: str) -> tuple[str, Any, list[str]]:
        """The data's name, its rows, and the columns of which each row's picture is in one."""
        if source.lower().endswith(".tar"):
            return self._open_tar(datasets, source)
        if source.lower().endswith(".parquet"):
            name, data = source, datasets.IterableDataset.from_parquet(_literal(source), batch_size=_ROWS_AT_ONCE)
        else:
            owner, repo, *subset = source.removeprefix(HUB).strip("/").split("/")
            splits = datasets.load_dataset(f"{owner}/{repo}", "/".join(subset) or None, streaming=True)
            split = choose_split(splits, self.split, source)
            name, data = f"{source.rstrip('/')}:{split}", splits[split]
        features = data.features or dict.fromkeys(next(iter(data), {}))
        images = [key for key, kind in features.items() if isinstance(kind, datasets.Image)] or [
            key
            for key, kind in features.items()
            if "binary" in getattr(kind, "dtype", "") or (isinstance(kind, dict) and "bytes" in kind) or key == "image"
        ]
        chosen = images if self.image_column is None else [self.image_column]
        if len(chosen) != 1 or chosen[0] not in features:
            raise ValueError(f"name its column of pictures with --image-column, among: {', '.join(features)}")
        copied = [
            key
            for key, kind in features.items()
            if key not in images and isinstance(kind, datasets.Value | datasets.ClassLabel | None)
        ]
        if (left := [key for key in features if key not in (*chosen, *copied)]) and not self._told:
            notify(f"only text and numbers are copied to the results, and so not: {', '.join(left)}")
            self._told = True
        return name, data.select_columns([*dict.fromkeys([*chosen, *copied])]), chosen

    def _open_tar(self, datasets: Any, source: str) -> tuple[str, Any, list[str]]:
        # Left to itself, `datasets` takes the fields from the first rows, and misses a PNG among JPEGs.
        if self.image_column is not None:
            fields = [self.image_column]
        elif os.path.isfile(source):
            with tarfile.open(source) as shard:
                found = {Path(member.name).name.partition(".")[2] for member in shard}
            fields = sorted(
                (one for one in found if f".{one}".lower().endswith(IMAGE_SUFFIXES)), key=lambda one: (len(one), one)
            )
        else:
            fields = [suffix[1:] for suffix in IMAGE_SUFFIXES]
        if not fields:
            raise ValueError("it has no pictures")
        kinds = {field: datasets.Image(decode=False) for field in fields}
        features = datasets.Features(kinds | dict.fromkeys(("__key__", "__url__", "txt"), datasets.Value("string")))
        data = datasets.load_dataset(
            "webdataset", data_files=_literal(source), features=features, split="train", streaming=True
        )
        return source, data.remove_columns("__url__"), fields


def _scalar(value: Any) -> Any:
    return value if isinstance(value, _SCALARS) else str(value)


def _literal(source: str) -> str:
    """`datasets` reads every name as a pattern."""
    return source if "://" in source else glob.escape(source)
