"""Cues: visible things that a style has something to say about. One that fits a photo well enters the prompt."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..text.names import clean_names
from ..text.subjects import main_clause, names_person, stems, without_framing

MAX_CUES = 5000
MAX_REMARKS = 50
Cues = Mapping[str, str | Sequence[str]] | Iterable[str]  # What can be seen, each with the style's remarks or without.

_TEXT_BATCH = 64
_COMPARED = 20
_DRAFT_WEIGHT = 0.06  # In cosine similarity, between a cue that shares no word with the draft and one that shares all.
_SUBJECT_WEIGHT = 0.02
_ABOUT_AS_WELL = 0.015


@dataclass(frozen=True)
class Cue:
    """What one training row is built around."""

    seen: str
    remark: str | None = None  # None is one of the style's.
    shape: str = ""  # Nothing is one of the style's, if it has any.


def check_cues(cues: Cues) -> dict[str, tuple[str, ...]]:
    """Each cue with its remarks, of which there may be none."""
    if isinstance(cues, str | bytes) or not isinstance(cues, Iterable):
        raise TypeError(f"Cues must be a list such as ['a grey sky'], or a dict of their remarks, not {cues!r:.80}.")
    checked: dict[str, tuple[str, ...]] = {}
    pairs = cues.items() if isinstance(cues, Mapping) else ((cue, "") for cue in cues)
    for given, said in pairs:
        seen = "".join(clean_names([given], "A cue"))
        if not seen:
            raise ValueError(f"A cue must name something that can be seen, but one is {given!r}.")
        several: Sequence[Any] = said if isinstance(said, list | tuple) else [said]
        remarks = clean_names(several, "A cue")
        checked[seen] = tuple(dict.fromkeys([*checked.get(seen, ()), *remarks]))
        if len(checked[seen]) > MAX_REMARKS:
            raise ValueError(f"A cue takes up to {MAX_REMARKS} remarks, and {seen!r} has more.")
        if len(checked) > MAX_CUES:
            raise ValueError(f"A style takes up to {MAX_CUES:,} cues.")
    return checked


def embed_cues(embed_texts: Callable[[list[str]], torch.Tensor], cues: Iterable[str]) -> torch.Tensor:
    """In half precision, as they are stored."""
    texts = [f"a photo of {seen}." for seen in cues]
    batches = [embed_texts(texts[i : i + _TEXT_BATCH]) for i in range(0, len(texts), _TEXT_BATCH)]
    return torch.cat(batches).half().float()


def best_cues(
    cues: Mapping[str, Sequence[str]],
    likeness: torch.Tensor,
    is_banned: Callable[[str], bool],
    draft: str | None = None,
    by_subject: bool = False,
) -> list[str]:
    """The allowed cue that is most like the photo and any draft, and then those that fit about as well.

    A cue whose `likeness` is negative does not fit. `by_subject` prefers the draft's subject to its setting.
    """

    def is_allowed(seen: str) -> bool:
        return not all(map(is_banned, cues[seen] or [seen]))

    names, agreement = list(cues), _agreement_with_subject if by_subject else _agreement
    order = likeness.sort(descending=True, stable=True).indices.tolist()
    best = order[:_COMPARED]
    scores = {names[i]: likeness[i].item() + (0 if draft is None else agreement(names[i], draft)) for i in best}
    allowed = filter(is_allowed, scores)
    ranked = sorted((seen for seen in allowed if scores[seen] >= 0), key=scores.__getitem__, reverse=True)
    fitting = [seen for seen in ranked if scores[seen] >= scores[ranked[0]] - _ABOUT_AS_WELL]
    if draft is None or not by_subject:
        return fitting
    # A remark on a thing that the caption has not named leaves its reader guessing.
    in_draft = [seen for seen in fitting if stems(seen) & stems(draft)]
    return in_draft or fitting or _named_in(draft, [names[i] for i in order], is_allowed)


def _named_in(draft: str, cues: Sequence[str], is_allowed: Callable[[str], bool]) -> list[str]:
    """The first thing that has only the draft's words. Not a person, or "a bowl" would give "a person bowling"."""
    said, things = stems(draft), [seen for seen in cues if not names_person(seen)]
    return [seen for seen in things if stems(seen) and stems(seen) <= said and is_allowed(seen)][:1]


def _agreement(seen: str, draft: str) -> float:
    """A dual encoder finds "a person eating a banana" in a photo of a banana. The draft tells what is really there."""
    wanted, said = stems(seen), stems(draft)
    share = len(wanted & said) / max(len(wanted), 1)
    if names_person(seen) and not names_person(draft):
        share -= 0.5
    return _DRAFT_WEIGHT * (share - 0.5)


def _agreement_with_subject(seen: str, draft: str) -> float:
    """Or "a table" would be the cue for whatever is on one."""
    scene = without_framing(draft)
    shared = stems(seen) & stems(scene)
    is_central = bool(shared & stems(main_clause(draft)))
    has_its_person = bool(shared) and names_person(seen) and names_person(main_clause(draft))
    return _agreement(seen, scene) + _SUBJECT_WEIGHT * (is_central + has_its_person / 2 + len(shared) / 3)
