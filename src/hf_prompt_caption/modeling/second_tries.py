"""Noticing that steering has failed, and what to ask for in its place."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..generation.request import Request
from ..processing.tokens import TokenIndex
from ..text.names import is_said
from ..text.sentences import split_words
from .searching import Row


def second_try(model: Any, asked: Request, row: Row, tokens: Sequence[int]) -> Request | None:
    """A request that should give a sounder caption than these tokens, or None if they will do."""
    index, decoding = model.backbone.token_index, row.request.decoding
    if not decoding.second_tries:
        return None
    text, given = index.decode(tokens), " ".join([asked.prompt, *(asked.entities or ())])
    if dodges := [one for one in _dodges(index, tokens, asked.wording.banned_words) if one not in given.lower()]:
        return _banning(asked, dodges)
    said = [name for name in asked.entities or () if is_said(name, text)]
    if decoding.entity_bonus and len(said) < len(asked.entities or ()):
        # A search that is pushed towards a name that it cannot place rambles. A text-only model needs some names.
        return replace(asked, entities=said or (None if model.backbone.reads_vectors else []))
    return None


def _banning(request: Request, words: Sequence[str]) -> Request:
    return replace(request, wording=replace(request.wording, banned_words=(*request.wording.banned_words, *words)))


def _dodges(index: TokenIndex, tokens: Sequence[int], banned: Sequence[str]) -> Iterator[str]:
    """The first token of each word that was put together to get round a ban, as "teddybear" and "zebradiers" are."""
    words = [word.lower() for word in banned if word.isalpha()]
    starts = {index.encode(word)[0] for word in words}
    said = [split_words(index.decode(tokens[: count + 1])) for count in range(len(tokens) if words else 0)]
    for token, before, now in zip(tokens, [[], *said], said, strict=False):
        if len(now) > len(before) and len(now) <= len(said[-1]):
            first, whole = now[-1], said[-1][len(now) - 1]
            hides = any(word in whole and word not in first for word in words)
            if len(first) > 2 and first != whole and (hides or token in starts):
                yield first
