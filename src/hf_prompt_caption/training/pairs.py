"""From rows of photos and captions to the batches that the model trains on."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import datasets
import torch
from transformers.utils.logging import tqdm

from ..modeling.entities import EntitySettings
from ..modeling.model import PromptCaptionModel
from ..modeling.styles import check_style_name
from ..processing.processor import PromptCaptionProcessor, pad_labels
from ..processing.rows import iterate
from .feature_cache import FeatureCache


@dataclass(frozen=True)
class _Text:
    style: str
    captions: list[list[int]]


class Pairs(torch.utils.data.Dataset[dict[str, Any]]):
    """Rows with `image`, `caption` or `captions`, and optionally `style`.

    The text is checked at once. The photos are encoded by `encode`, and afterwards read from the cache.
    """

    def __init__(self, rows: Any, processor: PromptCaptionProcessor, style: str | None, label: str) -> None:
        if isinstance(rows, str | Mapping) or not hasattr(rows, "__len__"):
            raise TypeError(
                f"{label} must be a datasets.Dataset (one split) or a list of dicts, not a {type(rows).__name__}."
            )
        if len(rows) == 0:
            raise ValueError(f"{label} is empty.")
        self._style_names: dict[Any, str] = {}
        if isinstance(rows, datasets.Dataset):
            if isinstance(classes := rows.features.get("style"), datasets.ClassLabel):
                self._style_names = dict(enumerate(classes.names))
            # datasets' decoding whitens 16-bit images and uncovers transparent pixels, so ours does it, unless the
            # user's own transform expects decoded images.
            if isinstance(rows.features.get("image"), datasets.Image) and rows.format["type"] != "custom":
                rows = rows.with_format(None).cast_column("image", datasets.Image(decode=False))
        self._rows = rows
        self._processor, self._label = processor, label
        self._texts = []
        for index, row in enumerate(iterate(rows)):
            with self._naming(index):
                self._texts.append(self._read_text(row, style))
        self._encoded: list[tuple[str, list[str]]] = []
        self.entity_dropout, self.seed, self.epoch = 0.0, 0, 0

    @property
    def styles(self) -> list[str]:
        return [text.style for text in self._texts]

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, FileNotFoundError) as error:
            kind = next(kind for kind in (ValueError, TypeError, FileNotFoundError) if isinstance(error, kind))
            raise kind(f"Row {index} of {self._label}: {error}") from error

    def _read_text(self, row: Mapping[str, Any], default_style: str | None) -> _Text:
        if not isinstance(row, Mapping):
            raise TypeError(f"expected a dict, got {row!r:.80}.")
        given = [row[column] for column in ("caption", "captions") if row.get(column) is not None]
        if row.get("image") is None or len(given) != 1:
            filled = [column for column, value in row.items() if value is not None]
            raise ValueError(f"it needs `image`, and one of `caption` and `captions`, but has {filled}.")
        style = self._style_names.get(row.get("style"), row.get("style"))
        style = default_style if style in (None, "") else style
        if style is None:
            raise ValueError("it names no style. Set `style` in the training arguments, or add a `style` column.")
        check_style_name(style)
        labels = self._processor(text=given)["labels"][0]
        return _Text(style, [ids[ids >= 0].tolist() for ids in labels])

    def encode(self, model: PromptCaptionModel, cache: FeatureCache, show_progress: bool) -> None:
        if self._encoded:
            return
        self._cache, settings, encoded = cache, EntitySettings.of(model.config), []
        rows = tqdm(iterate(self._rows), desc="Encoding photos", total=len(self), disable=not show_progress)
        for index, row in enumerate(rows):
            with self._naming(index):
                pixels = self._processor(images=[row["image"]])
            key, entities = cache.ensure(model, pixels), []
            # Retrieved entities, not the caption's own nouns, so that the prompt learns how far to trust them.
            if model.retriever is not None:
                entities = model.retriever.retrieve(cache.read(key)["image_embeds"], settings, None).names
            encoded.append((key, entities))
        self._encoded = encoded

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        key, entities = self._encoded[index]
        # Seeded by epoch and row, so that neither a resume nor the number of processes changes the draw.
        chance = random.Random(f"{self.seed} {self.epoch} {index}")
        return {
            "image_features": self._cache.read(key)["image_features"],
            "entities": [name for name in entities if chance.random() >= self.entity_dropout],
            "style": self._texts[index].style,
            "labels": self._texts[index].captions,
        }


def collate(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        "image_features": torch.stack([row["image_features"] for row in rows]),
        "entities": [row["entities"] for row in rows],
        "style": [row["style"] for row in rows],
        "labels": pad_labels([row["labels"] for row in rows]),
    }
