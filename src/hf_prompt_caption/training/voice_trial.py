"""Telling whether a voice was learned, by having it reword a few plain captions."""

import math
from collections import Counter
from collections.abc import Sequence

import torch

from ..model import PromptCaptionModel
from ..text.names import is_said
from ..text.plain_words import PLAIN_SHARES
from ..text.sentences import repeats_itself, split_words

# Each under the word that must survive.
DRAFTS = {
    "dog": "A dog running across a field.",
    "pizza": "A pizza sitting on top of a plate.",
    "train": "A train traveling down the tracks.",
    "kite": "Two children flying a kite on a beach.",
    "kitchen": "A kitchen with a stove and a sink.",
    "umbrella": "A woman holding an umbrella on a street.",
    "boat": "A group of boats floating in a harbor.",
    "bicycle": "A man riding a bicycle down a road.",
}
_SMOOTHING = 0.01
_LEAST_GAIN = 1.0  # In the logarithm of the odds that a caption's words are the voice's and not plain ones.


def _odds(text: str, shares: dict[str, float]) -> float:
    return sum(
        math.log((shares.get(word, 0) + _SMOOTHING) / (PLAIN_SHARES.get(word, 0) + _SMOOTHING))
        for word in set(split_words(text))
    )


@torch.no_grad()
def trial_captions(model: PromptCaptionModel, style: str) -> list[str]:
    requests = model.requests({"stand_ins": list(DRAFTS.values())}, {"style": style, "entities": []}, {})
    return [captions[0].text for captions in model.captioner()(requests)]


def complaint(style: str, sentences: Sequence[str], captions: Sequence[str]) -> str | None:
    """What to tell the user, if most of the `trial_captions` fail."""
    counts = Counter(word for sentence in sentences for word in set(split_words(sentence)))
    shares, faults = {word: count / len(sentences) for word, count in counts.items()}, Counter[str]()
    for (subject, draft), caption in zip(DRAFTS.items(), captions, strict=True):
        if repeats_itself(caption) or not is_said(subject, caption):
            faults["lose the subject or repeat themselves"] += 1
        elif _odds(caption, shares) - _odds(draft, shares) < _LEAST_GAIN:
            faults["are plain"] += 1
    if faults.total() <= len(captions) / 2:
        return None
    told = ", and ".join(f"{count} {fault}" for fault, count in faults.items())
    return (
        f"The voice {style!r} was not learned: of {len(captions)} trial captions, {told}. Give it more sentences that "
        "describe visible things in words of their own, train for more epochs, or have a stronger model "
        "write its examples with --teacher."
    )
