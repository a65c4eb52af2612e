"""ConCap's styles (Wang et al., 2023): its division of a data set, and its manual prompts."""

from collections.abc import Sequence

from ..modeling.decoding.sentences import split_words

_POSITIVE = frozenset("happy nice awesome tasty great pretty beautiful cute good delicious".split())
_NEGATIVE = frozenset("stupid bad lonely disgusting silly dead ugly crazy terrible dirty".split())

# The paper's Table 1.
CONCAP_PROMPTS = {
    "factual": "a normal picture that shows",
    "text": "a textual picture that shows",
    "positive": "a positive picture that shows",
    "negative": "a negative picture that shows",
    "short": "a picture with a short caption that shows",
    "medium": "a picture with a medium caption that shows",
    "long": "a picture with a long caption that shows",
}


def split_captions(captions: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The captions of each style. Every one is `factual` and of one length, and it may also have a feeling."""
    found: dict[str, tuple[str, ...]] = {}
    for caption in captions:
        words = split_words(caption)
        length = "short" if len(words) < 10 else "medium" if len(words) < 16 else "long"
        feelings = [name for name, own in (("positive", _POSITIVE), ("negative", _NEGATIVE)) if own.intersection(words)]
        for style in ("factual", length, *feelings):
            found[style] = (*found.get(style, ()), caption)
    return found
