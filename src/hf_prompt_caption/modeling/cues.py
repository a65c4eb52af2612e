"""Cues: visible things that a style has something to say about. The one that fits a photo best enters the prompt."""

import re
from collections.abc import Callable, Iterable, Mapping

import torch

from ..text.names import clean_names
from ..text.sentences import split_words
from ..text.words import FUNCTION_WORDS, PERSONS

MAX_CUES = 5000
Cues = Mapping[str, str] | Iterable[str]  # What can be seen, each with the style's remark on it or without.

_TEXT_BATCH = 64
_COMPARED = 20
_DRAFT_WEIGHT = 0.06  # In cosine similarity, between a cue that shares no word with the draft and one that shares all.
_ENDING = re.compile(r"(?<=\w{3})(ing|ers?|ed|es|e|s)$")
_ANYONE = frozenset({"person", "people"})


def check_cues(cues: Cues) -> dict[str, str]:
    """Each cue with its remark, which may be empty."""
    if isinstance(cues, str | bytes) or not isinstance(cues, Iterable):
        raise TypeError(f"Cues must be a list such as ['a grey sky'], or a dict of their remarks, not {cues!r:.80}.")
    checked: dict[str, str] = {}
    pairs = cues.items() if isinstance(cues, Mapping) else ((cue, "") for cue in cues)
    for given, said in pairs:
        seen = "".join(clean_names([given], "A cue"))
        remark = "".join(clean_names([said], "A cue"))
        if not seen:
            raise ValueError(f"A cue must name something that can be seen, but one is {given!r}.")
        if checked.setdefault(seen, remark) != remark:
            raise ValueError(f"The cue {seen!r} has two remarks. Keep one.")
        if len(checked) > MAX_CUES:
            raise ValueError(f"A style takes up to {MAX_CUES:,} cues.")
    return checked


def embed_cues(embed_texts: Callable[[list[str]], torch.Tensor], cues: Iterable[str]) -> torch.Tensor:
    """In half precision, as they are stored."""
    texts = [f"a photo of {seen}." for seen in cues]
    batches = [embed_texts(texts[i : i + _TEXT_BATCH]) for i in range(0, len(texts), _TEXT_BATCH)]
    return torch.cat(batches).half().float()


def best_cue(
    cues: Mapping[str, str], likeness: torch.Tensor, is_banned: Callable[[str], bool], draft: str | None = None
) -> list[str]:
    """The allowed cue that is most like the photo and any draft, if its `likeness` is not negative."""
    names = list(cues)
    best = likeness.sort(descending=True, stable=True).indices[:_COMPARED].tolist()
    scores = {names[i]: likeness[i].item() + (0 if draft is None else _agreement(names[i], draft)) for i in best}
    fitting = [seen for seen, score in scores.items() if score >= 0 and not is_banned(cues[seen] or seen)]
    return [max(fitting, key=scores.__getitem__)] if fitting else []


def _agreement(seen: str, draft: str) -> float:
    """A dual encoder finds "a person eating a banana" in a photo of a banana. The draft tells what is really there."""
    wanted, said = _stems(seen), _stems(draft)
    share = len(wanted & said) / max(len(wanted), 1)
    if PERSONS.intersection(split_words(seen)) and not PERSONS.intersection(split_words(draft)):
        share -= 0.5
    return _DRAFT_WEIGHT * (share - 0.5)


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word) for word in set(split_words(text)) - FUNCTION_WORDS - _ANYONE}
