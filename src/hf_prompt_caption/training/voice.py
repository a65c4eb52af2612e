"""Telling a voice from its content, by comparing its sentences with plain captions."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from statistics import median

from ..text.names import NameFinder
from ..text.plain_words import PLAIN_SHARES
from ..text.sentences import split_words
from ..text.words import FUNCTION_WORDS, PERSONS

_LEAST_USES = 3
_SMOOTHING = 0.002
_LEAST_EVIDENCE = 1.0  # The logarithm of how much commoner a voice's word is than in plain captions.
_MOST_WORDS = 150
_MOST_USUAL_EVIDENCE = 6.0
_BUDGET_PER_EVIDENCE, _BONUS_PER_EVIDENCE, _MOST_BONUS = 2.2, 1.6, 4.5
_FREQUENT = 0.025
_FREQUENT_CHANCE, _RARE_CHANCE = 0.3, 0.6
_LEAST_PLAIN_SHARE, _LEAST_PLAIN_ODDS, _MOST_PENALTY = 0.01, 1.5, 3.0
_UNSEEN_USES = 0.6
_KEPT_IF_PLAIN, _KEPT_OTHERWISE = 0.8, 0.35
_MOST_ENTITIES = 2


class Voice:
    """Its own words are those that recur, are rare in plain captions, and name nothing in the vocabulary."""

    def __init__(self, sentences: Iterable[str], vocabulary: Collection[str]) -> None:
        self._names = NameFinder(vocabulary)
        texts = [sorted(set(split_words(sentence))) for sentence in dict.fromkeys(sentences)]
        counts = Counter(word for words in texts for word in words if word not in self._names)
        self._shares = {word: (count - 1) / len(texts) for word, count in counts.items() if count >= _LEAST_USES}
        odds = {word: share / (PLAIN_SHARES.get(word, 0) + _SMOOTHING) for word, share in self._shares.items()}
        ranked = sorted(odds, key=odds.__getitem__, reverse=True)[:_MOST_WORDS]
        self.evidence = {word: math.log(odds[word]) for word in ranked if math.log(odds[word]) > _LEAST_EVIDENCE}
        # How much of the voice a usual sentence has. It is 0 for plain captions, which then get no steering.
        totals = [sum(self.evidence.get(word, 0) for word in words) for words in texts]
        self.budget = _BUDGET_PER_EVIDENCE * min(median(totals or [0]), _MOST_USUAL_EVIDENCE)
        self._plainness = {
            word: math.log(share * len(texts) / (counts[word] + _UNSEEN_USES))
            for word, share in PLAIN_SHARES.items()
            if share > max(_LEAST_PLAIN_SHARE, _LEAST_PLAIN_ODDS * (counts[word] + _UNSEEN_USES) / len(texts))
            and word not in self._names
            and word not in PERSONS
        }

    def steering(self, strength: float, varied: bool) -> dict[str, list[float]]:
        """Each word's bonus, its chance of having it, and its penalty otherwise, for `VoiceSteering`."""
        words: dict[str, list[float]] = {}
        if not self.budget or not strength:
            return words
        for word, evidence in self.evidence.items():
            bonus = round(strength * min(_BONUS_PER_EVIDENCE * evidence, _MOST_BONUS), 2)
            share = round(self._shares[word], 2)
            if not varied:
                words[word] = [bonus, 1.0, 0.0]
            elif share >= _FREQUENT:
                words[word] = [bonus, max(share, _FREQUENT_CHANCE), bonus]
            else:
                words[word] = [bonus, _RARE_CHANCE, 0.0]
        if varied:
            for word, plainness in self._plainness.items():
                words[word] = [0.0, 0.0, round(strength * min(plainness, _MOST_PENALTY), 2)]
        return words

    def stand_in(self, sentence: str, chance: random.Random) -> tuple[str, list[str]]:
        """The words that take a photo's place, and the entities that retrieval might have found in it.

        They are the sentence's content, shuffled and without its voice, which the prompt then has to supply.
        """
        parts = [(words, name) for words, name, kept in self._parts(sentence) if chance.random() < kept]
        chance.shuffle(parts)
        names = list(dict.fromkeys(name for _, name in parts if name))
        return ", ".join(words for words, _ in parts), chance.sample(names, min(len(names), _MOST_ENTITIES))

    def _parts(self, sentence: str) -> Iterator[tuple[str, str | None, float]]:
        for part, name in self._names.parts(sentence):
            if name is not None:
                yield part, name, 1.0
            elif part not in self.evidence and part not in FUNCTION_WORDS:
                yield part, None, _KEPT_IF_PLAIN if part in PLAIN_SHARES else _KEPT_OTHERWISE
