"""Checking lists of names, and finding names in a sentence."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from .sentences import split_words

MAX_NAME_LENGTH = 100


@lru_cache(maxsize=8)  # A model's own vocabulary is looked through for every caption.
def _by_spelling(vocabulary: tuple[str, ...]) -> Mapping[str, str]:
    names = {" ".join(split_words(name)): name for name in vocabulary}
    return {key + ending: name for ending in ("es", "s", "") for key, name in names.items()}


class NameFinder:
    """It knows names of one or two words, and their regular plurals."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._names = _by_spelling(tuple(vocabulary))

    def __contains__(self, words: str) -> bool:
        return words in self._names

    def parts(self, sentence: str) -> Iterator[tuple[str, str | None]]:
        """The sentence's words, with those of a name together, and the name that each part is, if any."""
        words = split_words(sentence)
        while words:
            count = 2 if " ".join(words[:2]) in self._names else 1
            part, words = " ".join(words[:count]), words[count:]
            yield part, self._names.get(part)


def clean_names(names: Iterable[str], label: str) -> list[str]:
    """Check a list of names, tidy their spacing, and drop blanks and repeats."""
    if isinstance(names, str | bytes | Mapping) or not isinstance(names, Iterable):
        raise TypeError(f"{label} must be a list of names, such as ['kayak'], not {names!r:.80}.")
    cleaned = []
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"{label} must hold only strings, but holds {name!r:.80}.")
        cleaned.append(unicodedata.normalize("NFC", " ".join(name.split())))
        if len(cleaned[-1]) > MAX_NAME_LENGTH:
            raise ValueError(f"{label} has a name of over {MAX_NAME_LENGTH} characters: {name[:40]!r}...")
    return [name for name in dict.fromkeys(cleaned) if name]


def is_said(name: str, text: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name.lower())}(e?s)?(?!\w)", text.lower()) is not None


def is_spelled(name: str, text: str) -> bool:
    """Whether the text has the name letter for letter, and not inside a longer word."""
    return re.search(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", text) is not None
