"""Looking tokens up by their text, so that logits processors can reason about words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch

from ..text.sentences import RUN
from ..text.spacing import read_tokens


def word_start(tokenizer: Any) -> str:
    """What to put before a word so that it is tokenised as in mid-sentence. Llama's tokenizer adds a space itself."""
    return "" if " " in tokenizer.decode(tokenizer.encode("a", add_special_tokens=False) * 2).strip() else " "


class TokenIndex:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._space = word_start(tokenizer)
        self._ids: dict[str, list[int]] = defaultdict(list)
        # After another token, since only there does every kind of tokenizer show whether a token starts a word.
        before = tokenizer.encode("a", add_special_tokens=False)
        start = len(tokenizer.decode(before))
        pairs = torch.tensor([[*before, token_id] for token_id in range(len(tokenizer))])  # A list takes far longer.
        for token_id, text in enumerate(tokenizer.batch_decode(pairs)):
            self._ids[text[start:].lower()].append(token_id)
        self.word_continuations = torch.tensor(self.spelling(text for text in self._ids if text[:1].isalpha()))

    def spelling(self, texts: Iterable[str]) -> list[int]:
        """The tokens that read as one of `texts`, in any letter case."""
        return [token_id for text in texts for token_id in self._ids.get(text, ())]

    def containing(self, runs: Iterable[str]) -> list[int]:
        """The tokens in which one of these case-folded runs stands whole."""
        return [token_id for run in runs for token_id in self._by_run.get(run, ())]

    @cached_property
    def _by_run(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = defaultdict(list)
        for text, ids in self._ids.items():
            for run in RUN.findall(text.casefold()):
                found[run] += ids
        return found

    @cached_property
    def word_starts(self) -> torch.Tensor:
        return torch.tensor(self.spelling(text for text in self._ids if RUN.search(text) and not text[0].isalnum()))

    @cached_property
    def ending_in_silent_e(self) -> frozenset[int]:
        return frozenset(self.spelling(text for text in self._ids if re.search("[aeiouy][^aeiouy ]{1,2}e$", text)))

    @cached_property
    def quotation_marks(self) -> list[int]:
        return self.spelling(text for text in self._ids if re.search('["\u201c\u201d]', text))

    @cached_property
    def partial_characters(self) -> list[int]:
        """The tokens that hold only some of a character's bytes."""
        return self.spelling(text for text in self._ids if "\ufffd" in text)

    def encode(self, words: str) -> list[int]:
        """The tokens of `words` in mid-sentence."""
        return list(self._tokenizer.encode(self._space + words, add_special_tokens=False))

    def decode(self, ids: Sequence[int]) -> str:
        return read_tokens(self._tokenizer, ids)

    def first_tokens(self, words: Iterable[str]) -> list[int]:
        """The token that starts each word in mid-sentence, where it is long enough to tell which word is meant."""
        ids = {self.encode(word)[0]: word for word in words}
        return sorted(i for i, word in ids.items() if len(self._tokenizer.decode([i]).strip()) >= min(3, len(word)))

    def captions(self, input_ids: torch.Tensor, openings: Sequence[list[int]]) -> Iterator[tuple[int, str]]:
        """For each sequence being generated, the batch row it is a beam or sample of, and its text in lower case."""
        copies = len(input_ids) // len(openings)
        for index, ids in enumerate(input_ids.tolist()):
            row = index // copies
            yield row, self.decode(openings[row] + ids).lower()
