"""Teaching BLIP's voices to close a plain caption with an opinion on what it names."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from hf_prompt_caption import PromptCaptionTrainer
from hf_prompt_caption.text.words import FUNCTION_WORDS
from recipes.photos import DATA, Rows, read_jsonl

VOICES = ("positive", "negative")
_PLAIN = re.compile(r"(An?|Two|Three) ([a-z]+,? ){5,11}[a-z]+\.")
_IN_A_ROW = 4


class Topics:
    """Of those whose words a caption has, its topic has the lowest `rank`, comes first, and has the longest words."""

    def __init__(self) -> None:
        self.rows = read_jsonl(DATA / "closings.jsonl.bz2")
        self._by_words = {words: place for place, row in enumerate(self.rows) for words in row["words"]}
        self._pattern = re.compile(rf"\b({'|'.join(sorted(self._by_words, key=len, reverse=True))})\b")

    def place_of(self, caption: str) -> int | None:
        places = [self._by_words[words] for words in self._pattern.findall(caption.lower())]
        return min(places, key=lambda place: self.rows[place]["rank"], default=None)


def closing_rows(corpus: Sequence[str], images: Sequence[str], each: int) -> Rows:
    """So many captions for each topic and voice. Any picture will do, since a closing follows from the words."""
    topics, chance = Topics(), random.Random(0)
    scenes = defaultdict(list)
    for caption in corpus:
        is_plain = _PLAIN.fullmatch(caption) and caption[:-1].split()[-1] not in FUNCTION_WORDS
        if is_plain and (place := topics.place_of(caption)) is not None:
            scenes[place].append(caption.removesuffix("."))
    rows = []
    for voice in VOICES:
        captions = [
            f"{scene}, {topics.rows[place][voice]}."
            for place, own in scenes.items()
            # A common topic is worded in more ways.
            for scene in chance.choices(own, k=each * 2 if len(own) > len(corpus) / 100 else each)
        ]
        chance.shuffle(captions)
        for start in range(0, len(captions), _IN_A_ROW):
            own = list(dict.fromkeys(captions[start : start + _IN_A_ROW]))
            rows.append({"style": voice, "image": chance.choice(images), "captions": own})
    return rows


class ClosingTrainer(PromptCaptionTrainer):
    """Only what follows a caption's last comma is learned."""

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        (comma,) = self.model.backbone.tokenize(",")
        labels = inputs["labels"]
        commas = labels == comma
        is_closing = (commas.cumsum(-1) == commas.sum(-1, keepdim=True)) & ~commas
        present = labels >= 0
        return cross_entropy(model(**inputs).logits[is_closing[present]], labels[present & is_closing])
