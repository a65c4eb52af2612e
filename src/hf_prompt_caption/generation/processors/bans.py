"""Keeping the user's banned words out of a caption."""

from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.sentences import RUN
from ...text.wording import PLURALS, banned_pattern

_CHECKED = 40  # A doubtful token that ranks lower than this is ruled out unread.


class WordBan(LogitsProcessor):
    """Rules out each token that would complete a banned word. It reads the text, so no spelling in tokens gets by."""

    def __init__(self, index: TokenIndex, banned: Sequence[tuple[str, ...]], openings: Sequence[list[int]]) -> None:
        self._index, self._banned, self._openings = index, banned, openings
        self._doubtful = {words: self._could_end(words) for words in set(banned)}

    def _could_end(self, words: tuple[str, ...]) -> torch.Tensor:
        lasts = {RUN.findall(word.casefold())[-1] + plural for word in words for plural in PLURALS}
        tokens = self._index.containing(last[start:] for last in lasts for start in range(len(last)))
        partial = [] if all(map(str.isascii, lasts)) else self._index.partial_characters
        return torch.tensor(sorted({*tokens, *partial}), dtype=torch.long)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores, copies = scores.clone(), len(input_ids) // len(self._openings)
        bars = scores.topk(min(_CHECKED, scores.shape[1])).values[:, -1]
        for sequence, ids in enumerate(input_ids.tolist()):
            if not (words := self._banned[sequence // copies]):
                continue
            said, doubtful = self._openings[sequence // copies] + ids, self._doubtful[words].to(scores.device)
            own = scores[sequence, doubtful]
            likely = doubtful[(own >= bars[sequence]) & own.isfinite()].tolist()
            pattern = banned_pattern(words)
            safe = [token for token in likely if not pattern.search(self._index.decode([*said, token]).casefold())]
            kept = scores[sequence, safe]
            scores[sequence, doubtful] = -torch.inf
            scores[sequence, safe] = kept
        return scores
