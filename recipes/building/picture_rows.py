"""The rows of `default`'s later stages, which train on all kinds of picture, and on text."""

import random
from pathlib import Path
from typing import Any

from recipes.building import rendered
from recipes.building.editor import editor_rows
from recipes.building.namer import namer_rows
from recipes.building.remarks import wording_rows
from recipes.building.rows import Sources
from recipes.building.screens import screen_rows
from recipes.building.voices import judging_rows, voice_rows
from recipes.photos import DATA, Rows, read_jsonl, read_photos

_TILES = 4
_IDLE_CONTEXTS = ["Describe this image.", "Write alt text for this picture.", "Introduction", "Figure 2"] * 30


class AllSources(Sources):
    def __init__(self, data: Path, used: int, work: Path) -> None:
        super().__init__(read_photos(data / "coco" / "train"), used, data / "text" / "coco.jsonl.gz", work)
        self._data = data

    def file(self, name: str) -> Rows:
        """The rows of `data/<name>.jsonl.bz2`. Any `file_name` is that of a picture in the data folder."""
        rows = read_jsonl(DATA / f"{name}.jsonl.bz2")
        return [row | {"image": str(self._data / row["file_name"])} if "file_name" in row else row for row in rows]

    def names(self) -> Rows:
        return namer_rows()

    def screens(self) -> Rows:
        return screen_rows(self._work / "rendered")

    def read_pictures(self) -> Rows:
        """Each picture's captions, with the blocks that OCR read in it. A few get an idle context."""
        pictures, rows = self.file("reading"), []
        contexts = [picture["context"] for picture in pictures if "context" in picture] + _IDLE_CONTEXTS
        for number, picture in enumerate(pictures):
            for style in (name for name in ("alt", "text") if name in picture):
                row = {"style": style, "image": picture["image"], "captions": [picture[style]]}
                row["writing"] = picture["writing"]
                if style == "alt" and "alt_in_context" in picture and number % 3:
                    row |= {"fact_context": picture["context"], "captions": [picture["alt_in_context"]]}
                elif style == "alt" and number % 14 == 0:
                    row["fact_context"] = random.Random(number).choice(contexts)
                rows.append(row)
        return rows

    def replayed(self, photos: int, rewritings: int, seed: int) -> Rows:
        """Some rows of the first stages of the LoRA, so that what they taught is not lost."""
        earlier, chance = self.for_lora(0, 720, 0, None), random.Random(seed)
        with_photo, with_draft = [row for row in earlier if "image" in row], [row for row in earlier if "draft" in row]
        return chance.sample(with_photo, photos) + chance.sample(with_draft, rewritings)

    def pictures(self, counts: dict[str, list[int]]) -> Rows:
        """For each style, so many COCO photos and so many other pictures."""
        rows, pictures = [], self.file("pictures")
        for style, numbers in counts.items():
            for of_coco, number in zip((True, False), numbers, strict=True):
                kind = [one for one in pictures if one["file_name"].startswith("coco/") == of_coco]
                rows += [_row(one, style) for one in random.Random(style).sample(kind, number)]
        return rows

    def rendered(self) -> Rows:
        """Signs that are drawn into photos, and pages of text."""
        rows = [_row(sign, "text") for sign in rendered.signs(self._all, self._work / "rendered")]
        for number, page in enumerate(rendered.pages(self._work / "rendered")):
            rows += [_row(page, style) for style in ("factual", ("short", "alt", "text", "long")[number % 4])]
        return rows

    def tiled(self, without_writing: int) -> Rows:
        """All real signs, and so many other photos, in tiles."""
        pictures = self.file("pictures")
        signed = [one for one in pictures if one["file_name"].startswith("writing/")]
        bare = [one for one in pictures if one["file_name"].startswith("mixed/train/photo") and '"' not in one["text"]]
        return [_row(one, "text") | {"tiles": _TILES} for one in signed + bare[:without_writing]]

    def corrected(self) -> Rows:
        """Cautious captions, against the model's own wrong ones. `factual` also has a typical one of COCO's."""
        typical = {photo["image"]: min(own[:2], key=len) for photo, own in zip(self._all, self._agreed, strict=True)}
        rows = self.file("corrections")
        for row in rows:
            if row["style"] == "factual" and row["image"] in typical:
                row["captions"].append(typical[row["image"]])
        return rows

    def paragraphs(self, again: dict[str, int]) -> Rows:
        """Paragraphs in a fixed pattern for graphics and artworks, and so many of the cautious rows of each style."""
        rows, earlier = [_row(one, "detailed") for one in self.file("paragraphs")], self.corrected()
        for style, count in again.items():
            own = [row for row in earlier if row["style"] == style and "tiles" not in row]
            own = [row for row in own if style != "detailed" or row["file_name"].startswith("coco/")]
            rows += [row | {"rejected": []} for row in random.Random(style).sample(own, count)]
        return rows

    def edits(self) -> Rows:
        return editor_rows()

    def voices(self, replayed: int) -> Rows:
        return voice_rows(replayed)

    def judging(self, replayed: dict[str, int]) -> Rows:
        return judging_rows(replayed)

    def wordings(self) -> Rows:
        return wording_rows()


def _row(picture: dict[str, Any], style: str) -> dict[str, Any]:
    return {"style": style, "image": picture["image"], "captions": [picture[style]]}
