"""The rows of the stages that train on all kinds of picture, whose captions are in `data`."""

import random
from pathlib import Path
from typing import Any

from recipes.building import rendered
from recipes.building.rows import Rows, Sources
from recipes.building.targets import by_agreement
from recipes.photos import DATA, read_jsonl, read_photos

_TILES = 4


class Pictures:
    def __init__(self, data: Path, coco: Sources, work: Path) -> None:
        self._data, self._coco, self._work = data, coco, work

    def _read(self, name: str) -> Rows:
        return [{**row, "image": str(self._data / row["file_name"])} for row in read_jsonl(DATA / f"{name}.jsonl")]

    def _replayed(self, photos: int, rewritings: int, seed: int) -> Rows:
        """Some rows of the earlier stages, so that what they taught is not lost."""
        earlier, chance = self._coco.for_lora(0, 720, 0, None), random.Random(seed)
        kinds = [[row for row in earlier if ("image" in row) == pictured] for pictured in (True, False)]
        return chance.sample(kinds[0], photos) + chance.sample(kinds[1], rewritings)

    def written(self, counts: dict[str, list[int]]) -> Rows:
        """For each style, so many COCO photos and so many other pictures."""
        rows, pictures = [], self._read("pictures")
        for style, numbers in counts.items():
            for of_coco, number in zip((True, False), numbers, strict=True):
                kind = [one for one in pictures if one["file_name"].startswith("coco/") == of_coco]
                rows += [_row(one, style) for one in random.Random(style).sample(kind, number)]
        return rows

    def everything(self, counts: dict[str, list[int]], tiled: int, photos: int, rewritings: int) -> Rows:
        """As `written`, with rendered writing, and with all real signs and some other photos in tiles as well."""
        made = rendered.signs(read_photos(self._data / "coco" / "train"), self._work / "rendered")
        rows = [_row(sign, "text") for sign in made]
        for number, page in enumerate(rendered.pages(self._work / "rendered")):
            rows += [_row(page, style) for style in ("factual", ("short", "alt", "text", "long")[number % 4])]
        pictures = self._read("pictures")
        signed = [one for one in pictures if one["file_name"].startswith("writing/")]
        bare = [one for one in pictures if one["file_name"].startswith("mixed/train/photo") and '"' not in one["text"]]
        rows += [_row(one, "text") | {"tiles": _TILES} for one in signed + bare[:tiled]]
        return rows + self.written(counts) + self._replayed(photos, rewritings, seed=0)

    def corrected(self, rewritings: int) -> Rows:
        """Cautious captions, against the model's own wrong ones. `factual` also has a typical one of COCO's."""
        photos, rows = read_photos(self._data / "coco" / "train"), self._read("corrections")
        typical = {
            photo["image"]: min(own[:2], key=len) for photo, own in zip(photos, by_agreement(photos), strict=True)
        }
        for row in rows:
            if row["style"] == "factual" and row["image"] in typical:
                row["captions"].append(typical[row["image"]])
        return rows + self._replayed(0, rewritings, seed=1)

    def paragraphs(self, again: dict[str, int]) -> Rows:
        """Paragraphs in a fixed pattern for graphics and artworks, and so many of the cautious rows of each style."""
        rows, earlier = [_row(one, "detailed") for one in self._read("paragraphs")], self.corrected(0)
        for style, count in again.items():
            own = [row for row in earlier if row["style"] == style and "tiles" not in row]
            own = [row for row in own if style != "detailed" or row["file_name"].startswith("coco/")]
            rows += [row | {"rejected": []} for row in random.Random(style).sample(own, count)]
        return rows


def _row(picture: dict[str, Any], style: str) -> dict[str, Any]:
    return {"style": style, "image": picture["image"], "captions": [picture[style]]}
