"""What takes a photo's place when a style learns from a sentence alone."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from ..modeling.decoding.sentences import split_words
from ..modeling.decoding.words import INTENSIFIERS, LINKING_VERBS, NEVER_LAST, PHRASE_ENDS, PRONOUNS

_EMPTY = PHRASE_ENDS | PRONOUNS | LINKING_VERBS | INTENSIFIERS | NEVER_LAST | set("this these it your our my".split())
_RARE = 1 / 150
_KEPT = 0.5
_MOST_ENTITIES = 2


class StandIns:
    """A sentence's content, shuffled and without its voice, which the prompt then has to supply.

    Content is what the vocabulary names, and by chance any word that few of the sentences have. A voice's own words
    recur, so no list of them is needed.
    """

    def __init__(self, sentences: Iterable[str], vocabulary: Collection[str]) -> None:
        distinct = set(sentences)
        counts = Counter(word for sentence in distinct for word in set(split_words(sentence)))
        self._recurring = {word for word, count in counts.items() if count > max(2, _RARE * len(distinct))} | _EMPTY
        names = {" ".join(split_words(name)): name for name in vocabulary}
        self._names = {key + ending: name for ending in ("es", "s", "") for key, name in names.items()}

    def draw(self, sentence: str, chance: random.Random) -> tuple[str, list[str]]:
        """The words that stand in for the photo, and the entities that retrieval might have found in it."""
        parts = [(words, name) for words, name in self._parts(sentence) if name or chance.random() < _KEPT]
        chance.shuffle(parts)
        names = list(dict.fromkeys(name for _, name in parts if name))
        return ", ".join(words for words, _ in parts), chance.sample(names, min(len(names), _MOST_ENTITIES))

    def _parts(self, sentence: str) -> Iterator[tuple[str, str | None]]:
        words = split_words(sentence)
        while words:
            count = 2 if " ".join(words[:2]) in self._names else 1
            part, words = " ".join(words[:count]), words[count:]
            if part in self._names or part not in self._recurring:
                yield part, self._names.get(part)
