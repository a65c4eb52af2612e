"""How much a voice repeats itself, beside plain captions."""

from collections import Counter
from collections.abc import Collection, Sequence

from hf_prompt_caption.text.sentences import split_words

_RARE = 0.01  # A phrase in a smaller share of plain captions than this is rare.
_MARKED = 8  # A word this many times as common in a voice as in plain captions belongs to the voice.


def _shares(texts: Sequence[str], order: int) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for words in map(split_words, texts):
        counts.update({" ".join(words[i : i + order]) for i in range(len(words) - order + 1)})
    return {phrase: count / len(texts) for phrase, count in counts.items()}


def variety(captions: Sequence[str], plain: Sequence[str], listed: Collection[str]) -> dict[str, tuple[str, float]]:
    """The commonest style word and the commonest rare phrase of three words, each with its share of the captions."""
    usual = _shares(plain, 1) | _shares(plain, 3)
    words = {
        word: share
        for word, share in _shares(captions, 1).items()
        if (word in listed if listed else share >= _MARKED * usual.get(word, 0))
    }
    phrases = {phrase: share for phrase, share in _shares(captions, 3).items() if usual.get(phrase, 0) < _RARE}
    commonest = {"commonest_word": words, "commonest_phrase": phrases}
    return {
        key: max(
            ((text, 100 * share) for text, share in sorted(shares.items())), key=lambda item: item[1], default=("", 0)
        )
        for key, shares in commonest.items()
    }
