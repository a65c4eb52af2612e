"""The training rows of each stage that a recipe lists."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from recipes.building.closings import closing_rows
from recipes.building.signs import render, without_writing
from recipes.building.targets import by_agreement, from_corpus, of_length
from recipes.photos import DATA, Rows, read_jsonl

_LEAST_CIDER = 100


class Sources:
    def __init__(self, photos: Rows, used: int, corpus: Path, work: Path) -> None:
        self._all, self._photos, self._corpus, self._work = photos, photos[:used], corpus, work
        self._agreed = by_agreement(photos)
        self._own, self._unused = self._agreed[:used], photos[used:]
        self.references = [photo["captions"] for photo in photos]

    @cached_property
    def _borrowed(self) -> list[list[str]]:
        found = from_corpus(self._photos, [row["caption"] for row in read_jsonl(self._corpus)])
        return [[text for score, text in texts if score > _LEAST_CIDER] for texts in found]

    def _rows(self, captions: list[list[str]]) -> Rows:
        pairs = zip(self._photos, captions, strict=True)
        return [{"image": photo["image"], "captions": list(dict.fromkeys(texts))} for photo, texts in pairs if texts]

    def agreed(self) -> Rows:
        """The three of each photo's captions that agree most."""
        return self._rows([own[:3] for own in self._own])

    def typical(self) -> Rows:
        """Two of each photo's own captions, and up to three from the corpus, which put it in the usual words."""
        pairs = zip(self._own, self._borrowed, strict=True)
        return self._rows([own[:2] + of_length(borrowed, 8, 13)[:3] for own, borrowed in pairs])

    def length(self, least: int, most: int, photos: int) -> Rows:
        """The best captions of a length, for the photos that have most of them."""
        captions = []
        for own, borrowed in zip(self._own, self._borrowed, strict=True):
            captions.append(of_length(own[:3], least, most)[:2] + of_length(borrowed, least, most)[:2])
        return sorted(self._rows(captions), key=lambda row: -len(row["captions"]))[:photos]

    def written(self, name: str, whole: bool = True) -> Rows:
        """The model-written captions in `data`: all of them, or else those of these photos."""
        images, captions = {photo["image_id"]: photo["image"] for photo in self._photos}, defaultdict(list)
        for row in read_jsonl(DATA / f"{name}.jsonl.bz2"):
            if row["image_id"] in images:
                captions[images[row["image_id"]]].append(row["caption"])
            elif whole:
                raise SystemExit(f"The folder lacks image id {row['image_id']}, which {name} needs.")
        return [{"image": image, "captions": texts} for image, texts in captions.items()]

    def closings(self, photos: int, each: int) -> Rows:
        corpus = [row["caption"] for row in read_jsonl(self._corpus)]
        return closing_rows(corpus, [photo["image"] for photo in self._photos[:photos]], each)

    def for_lora(self, start: int, stop: int, first: int, last: int | None) -> Rows:
        """A span of photos with their plain and long captions, and any that the model got wrong; and of rewritings."""
        written, rows = {row["image_id"]: row for row in read_jsonl(DATA / "plain.jsonl.bz2")}, []
        for photo, own in list(zip(self._all, self._agreed, strict=True))[start:stop]:
            row = written[photo["image_id"]]
            for style, captions in (("factual", [*row["factual"], own[0]]), ("long", row["long"])):
                rejected = row.get("rejected", {}).get(style, [])
                rows.append({"style": style, "image": photo["image"], "captions": captions, "rejected": rejected})
        for row in read_jsonl(DATA / "rewritings.jsonl.bz2")[first:last]:
            rows.append({"style": row["style"], "draft": row["draft"], "cue": row["cue"], "captions": [row["caption"]]})
        return rows

    def long_and_plain(self, photos: int) -> Rows:
        """The long captions, each beside a plain one that ends too soon, for `EndingTrainer`."""
        own = {photo["image"]: texts for photo, texts in zip(self._photos, self._own, strict=True)}
        rows = self.written("long")[:photos]
        return [{**row, "captions": row["captions"] + of_length(own[row["image"]], 10, 15)[:1]} for row in rows]

    def any_long(self) -> Rows:
        """Long captions, whether written for the photo or borrowed, each beside a plain one that ends too soon."""
        written, captions = {row["image"]: row["captions"] for row in self.written("long", whole=False)}, []
        for photo, own, borrowed in zip(self._photos, self._own, self._borrowed, strict=True):
            long = of_length([*written.get(photo["image"], ()), *own[:4], *borrowed], 16, 24)[:2]
            captions.append(long + of_length(own, 10, 15)[:1] if long else [])
        return self._rows(captions)

    def referenced(self) -> Rows:
        """Each photo with all its captions, as references for `RewardTrainer`."""
        return self._rows([photo["captions"] for photo in self._photos])

    def unused(self, start: int, stop: int) -> Rows:
        """Photos that the other stages do not have, with all their captions as references for `RewardTrainer`."""
        return [{"image": photo["image"], "captions": photo["captions"]} for photo in self._unused[start:stop]]

    def signs(self, photos: int) -> Rows:
        """Each photo twice: with a rendered sign that its captions quote, and as it is, with nothing to quote."""
        own = {photo["image_id"]: texts for photo, texts in zip(self._photos, self._own, strict=True)}
        plain, rows = without_writing(self._photos)[:photos], []
        for photo, signed in zip(plain, render(plain, self._work / "signs"), strict=True):
            texts = sorted(own[photo["image_id"]][:3], key=len)[:2]
            quoting = [f'{text[:-1]}, with a sign that says "{signed["writing"]}".' for text in texts]
            rows += [{"image": signed["image"], "captions": quoting}, {"image": photo["image"], "captions": texts}]
        return rows + self.written("text")
