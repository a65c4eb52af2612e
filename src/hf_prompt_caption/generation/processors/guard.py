"""Keeping unkind words away from the people in a photo."""

import re
from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.words import CLAUSE_STARTS, INTENSIFIERS, LINKING_VERBS, PEOPLE, PHRASE_ENDS, PRONOUNS, VESSELS
from .aids import DecodingAids

_WORD_OR_STOP = re.compile(r"[^\W_]+|[.!?;:]")
_LAST_WORD = re.compile(r"[^\W_]+$")
_VESSEL_OF = re.compile(rf"\b(?:{'|'.join(sorted(VESSELS))})(?= of\b)")
_ONLY_PEOPLE = PEOPLE - VESSELS
_REACH = 4  # How many words may stand between an adjective and its noun.


def forbidden_next(text: str, unkind: frozenset[str]) -> frozenset[str]:
    """The words that, coming after `text`, would say one of the `unkind` words of a person."""
    words = _words(text)
    people = _ONLY_PEOPLE if _noun_phrase_has(words, unkind) else frozenset()
    return people | unkind if _would_describe_person(words) else people


def needs_of(text: str, unkind: frozenset[str]) -> bool:
    """As after "a dirty pitcher", which is unkind unless it is a pitcher of something."""
    words = _words(text)
    return bool(words) and words[-1] in VESSELS and _noun_phrase_has(words[:-1], unkind)


def _words(text: str) -> list[str]:
    return _WORD_OR_STOP.findall(_VESSEL_OF.sub("jug", text))


def _noun_phrase_has(words: list[str], unkind: frozenset[str]) -> bool:
    """As in "an ugly young ..." and "a silly group of ..."."""
    for i in reversed(range(max(len(words) - _REACH - 1, 0), len(words))):
        if words[i] in unkind:
            return True
        joins_adjectives = words[i] == "and" and i > 0 and words[i - 1] in unkind
        joins_group = words[i] == "of" and i > 0 and words[i - 1] in {"group", "couple", "pair", "bunch", "crowd"}
        if words[i] in PHRASE_ENDS and not (joins_adjectives or joins_group):
            return False
    return False


def _would_describe_person(words: list[str]) -> bool:
    """As in "the boy is very ...", "a man in a hat looks ..." and "a man, ..."."""
    if words and words[-1] in PEOPLE and words[-1] not in LINKING_VERBS:
        return True
    while words and words[-1] in INTENSIFIERS:
        words = words[:-1]
    if len(words) > 2 and words[-1] in {"and", "but"}:  # "the boy is small and ..."
        return words[-3] not in PEOPLE and _would_describe_person(words[:-2])
    if not words or words[-1] not in LINKING_VERBS:
        return False
    # Without a parser, any person earlier in the clause counts as the subject.
    for word in reversed(words):
        if word in PEOPLE or word in PRONOUNS:
            return True
        if word in CLAUSE_STARTS:
            break
    return False


class PersonGuard(LogitsProcessor):
    """Rules out each token that would complete a forbidden word, however the word is split into tokens."""

    def __init__(self, index: TokenIndex, decodings: Sequence[DecodingAids], openings: Sequence[list[int]]) -> None:
        self._index, self._openings = index, openings
        self._unkind = [frozenset(word.lower() for word in decoding.never_of_people) for decoding in decodings]
        self._unkind_starts = [index.first_tokens(sorted(unkind)) for unkind in self._unkind]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        for sequence, (row, text) in enumerate(self._index.captions(input_ids, self._openings)):
            if not (unkind := self._unkind[row]):
                continue
            if needs_of(text, unkind):
                of = self._index.spelling([" of"])
                scores[sequence, :], scores[sequence, of] = -torch.inf, scores[sequence, of]
                continue
            forbidden = forbidden_next(text, unkind)
            if unkind <= forbidden:  # A word that may not be finished is better not begun.
                scores[sequence, self._unkind_starts[row]] = -torch.inf
            endings = [f" {word}" for word in forbidden]
            begun = last.group() if (last := _LAST_WORD.search(text)) else ""
            for word in forbidden_next(text.removesuffix(begun), unkind):
                if word.startswith(begun):
                    endings.append(word.removeprefix(begun))
            scores[sequence, self._index.spelling(endings)] = -torch.inf
        return scores
