"""Keeping a quotation to the words that were read in the picture."""

import math
from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.constraints import QuotedWords
from ...text.sentences import RUN, open_quotation

SURE = math.log(0.8)  # A token that the backbone finds this likely may stay, though OCR missed its word.
_CHECKED = 30  # A token that ranks lower than this is penalised unread.
_PENALTY = 12.0  # Not infinite, or a quotation that was opened with nothing to quote would leave no caption at all.


class QuotationsAsRead(LogitsProcessor):
    """Inside quotation marks, penalises each token that starts or ends a word that was not read."""

    def __init__(self, index: TokenIndex, rows: Sequence[QuotedWords | None], openings: Sequence[list[int]]) -> None:
        self._index, self._rows, self._openings = index, rows, openings

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        copies = len(input_ids) // len(self._rows)
        for sequence, ids in enumerate(input_ids.tolist()):
            row = self._rows[sequence // copies]
            if row is None:
                continue
            if not row.allowed:
                scores[sequence, self._index.quotation_marks] = -torch.inf
                continue
            said = self._openings[sequence // copies] + ids
            if open_quotation(self._index.decode(said)) is not None:
                self._keep_to(row, said, scores[sequence])
        return scores

    def _keep_to(self, row: QuotedWords, said: list[int], scores: torch.Tensor) -> None:
        before = self._index.decode(said).rstrip("\ufffd")
        chances, tokens = scores.log_softmax(-1).topk(min(_CHECKED, len(scores)))
        kept = [
            token
            for chance, token in zip(chances.tolist(), tokens.tolist(), strict=True)
            if chance >= SURE or _is_read(row, before, self._index.decode([*said, token]))
        ]
        unchanged = scores[kept]
        scores -= _PENALTY
        scores[kept] = unchanged


def _is_read(row: QuotedWords, before: str, after: str) -> bool:
    """Whether each word that a token adds to, or ends, is one that was read, or the start of one."""
    if after.endswith("\ufffd"):  # Some of a character's bytes.
        return not all(word.isascii() for word in row.words)
    quoted = open_quotation(before) or ""
    start = len(before) - len(quoted)
    text = after[start:]
    for mark in '"\u201d':
        if mark in text:
            text = text[: text.index(mark)] + " "
    if not RUN.search(text):
        return text.strip() != ""  # An empty quotation says nothing.
    for word in RUN.finditer(text):
        if word.end() < len(quoted):
            continue
        is_last = word.end() == len(text)
        if not (row.starts_a_word(word[0]) if is_last else row.has(word[0])):
            return False
    return True
