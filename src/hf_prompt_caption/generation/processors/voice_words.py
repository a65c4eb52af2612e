"""Steering a caption towards the words that mark a user's voice."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from .steering import VoiceWords


class _Form(NamedTuple):
    word: str
    tokens: list[int]
    bonus: float  # Negative for a word that rests in this caption.


def _drawn(voice: VoiceWords, subject: str) -> Iterator[tuple[str, float]]:
    """Systematic sampling: the words' chances lie end to end round a circle, so the first words take turns."""
    point = random.Random(subject).random()
    for word, (bonus, chance, penalty) in voice.words.items():
        yield word, bonus if point % 1 < chance else -penalty
        point -= chance


class VoiceSteering(LogitsProcessor):
    """Each of a voice's words earns its bonus once, until a caption has earned the voice's budget.

    A voice spreads its probability over many words, so the likeliest caption is a plain one. With bonuses alone, the
    best word would be in every caption. So each word draws a lot, seeded by what the photo shows: it is favoured by
    its chance, and otherwise costs its penalty. No token is forced.
    """

    def __init__(self, index: TokenIndex, voices: Sequence[VoiceWords], subjects: Sequence[str]) -> None:
        self._continuations, self._budgets = index.word_continuations, [voice.budget for voice in voices]
        words = {word for voice in voices for word in voice.words}
        tokens = {word: [*map(index.encode, dict.fromkeys([word, word.capitalize()]))] for word in words}
        self._forms = [
            [_Form(word, ids, bonus) for word, bonus in _drawn(voice, subject) for ids in tokens[word]]
            for voice, subject in zip(voices, subjects, strict=True)
        ]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores, copies = scores.clone(), len(input_ids) // len(self._forms)
        for sequence, said in enumerate(input_ids.tolist()):
            if forms := self._forms[sequence // copies]:
                self._steer(scores[sequence], said, forms, self._budgets[sequence // copies])
        return scores

    def _steer(self, scores: torch.Tensor, said: list[int], forms: list[_Form], budget: float) -> None:
        def is_said(tokens: list[int]) -> bool:
            return tokens[0] in said and any(said[i : i + len(tokens)] == tokens for i in range(len(said)))

        used = {form.word: form for form in forms if form.bonus > 0 and is_said(form.tokens)}
        left = max(budget - sum(form.bonus for form in used.values()), 0)
        gains: dict[int, float] = {}
        advanced = 0.0
        for word, tokens, bonus in forms:
            # A word of several tokens earns its bonus token by token, and loses it again if it is left unfinished.
            for done in (n for n in range(len(tokens)) if n == 0 or said[-n:] == tokens[:n]):
                if bonus < 0 and done == len(tokens) - 1:
                    gains.setdefault(tokens[done], bonus)
                elif bonus > 0 and word not in used:
                    share = min(bonus, left) / len(tokens)
                    advanced = max(advanced, share * done)
                    gains[tokens[done]] = max(gains.get(tokens[done], 0), share * (done + 1))
        scores -= advanced
        scores[list(gains)] += scores.new_tensor(list(gains.values()))
        # So that "be" earns nothing as the start of "beacon".
        if ended := [form.bonus for form in used.values() if said[-len(form.tokens) :] == form.tokens]:
            scores[self._continuations] -= max(ended)
