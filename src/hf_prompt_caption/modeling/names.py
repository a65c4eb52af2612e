"""Finding a vocabulary's names in a sentence."""

from collections.abc import Iterable, Iterator

from .decoding.sentences import split_words


class NameFinder:
    """It knows names of one or two words, and their regular plurals."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        names = {" ".join(split_words(name)): name for name in vocabulary}
        self._names = {key + ending: name for ending in ("es", "s", "") for key, name in names.items()}

    def __contains__(self, words: str) -> bool:
        return words in self._names

    def parts(self, sentence: str) -> Iterator[tuple[str, str | None]]:
        """The sentence's words, with those of a name together, and the name that each part is, if any."""
        words = split_words(sentence)
        while words:
            count = 2 if " ".join(words[:2]) in self._names else 1
            part, words = " ".join(words[:count]), words[count:]
            yield part, self._names.get(part)
