"""CHAIR (Rohrbach et al., 2018): how often captions name an object that is not in the photo."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ..text.words import PERSONS

_OBJECTS = json.loads(Path(__file__).with_name("coco_objects.json").read_bytes())
_COLOUR = re.compile(r"\borange(?= (?!(?:on|in|is|next|sit\w*|with|slices?)\b)\w)")


def _spellings(name: str) -> list[str]:
    return [name, f"{name}s", f"{name}es", re.sub(r"y$", "ies", name)]


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


class Chair:
    """Finds COCO's objects in text under any of their names, and any other `labels` under their own."""

    def __init__(self, labels: Iterable[str]) -> None:
        names: dict[str, str | None] = {_plain(label): _plain(label) for label in labels if _plain(label)}
        names |= dict.fromkeys(PERSONS, "person") | dict.fromkeys(_OBJECTS["not_objects"])
        names |= {name: group[0] for group in _OBJECTS["classes"] for name in group}
        self._names = {spelling: thing for name, thing in names.items() for spelling in _spellings(name)} | names
        self._pattern = re.compile(rf"\b(?:{'|'.join(sorted(self._names, key=len, reverse=True))})\b")

    def mentions(self, text: str) -> list[str]:
        plain = _COLOUR.sub("", re.sub(r"\b(?:baby|adult|mother) (?=elephant|giraffe|zebra|bear)", "", _plain(text)))
        return [thing for name in self._pattern.findall(plain) if (thing := self._names[name])]

    def score(
        self, captions: Sequence[str], objects: Sequence[Collection[str]], references: Sequence[Sequence[str]]
    ) -> dict[str, float]:
        """As in the paper, an object is present if it is labelled or a reference names it."""
        wrong = []
        for caption, labels, texts in zip(captions, objects, references, strict=True):
            present = {thing for text in (*labels, *texts) for thing in self.mentions(text)}
            wrong.append([thing not in present for thing in self.mentions(caption)])
        return {
            "chair_s": 100 * sum(map(any, wrong)) / len(wrong),
            "chair_i": 100 * sum(map(sum, wrong)) / max(sum(map(len, wrong)), 1),
        }
