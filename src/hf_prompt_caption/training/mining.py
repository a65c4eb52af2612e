"""Mining a vocabulary from captions: the nouns that they use most."""

import re
from collections import Counter
from collections.abc import Iterable

from ..text.sentences import split_words
from ..text.words import FUNCTION_WORDS

_DETERMINERS = frozenset("a an the his her their its some two three four five several many".split())
_NO_THINGS = _DETERMINERS | frozenset(
    "air area back background bottom bunch close couple edge front group lot middle next number other pair piece "
    "photo picture image side top view".split()
)
_LEAST_USES = 2
_LEAST_SHARE = 0.4


def _heads(clause: str) -> Iterable[str]:
    """The last word of each phrase that a determiner opens and a function word, a participle or a stop closes."""
    phrase: list[str] | None = None
    for word in [*split_words(clause), "and"]:
        closes = word in FUNCTION_WORDS or word in _DETERMINERS or bool(phrase and word.endswith(("ing", "ed")))
        if closes and phrase:
            # A last word in -s is more often the verb, as in "a man rides a horse".
            is_verb = len(phrase) > 1 and phrase[-1].endswith("s") and not phrase[-1].endswith(("ss", "us"))
            yield phrase[-2] if is_verb else phrase[-1]
        if closes:
            phrase = [] if word in _DETERMINERS else None
        elif phrase is not None:
            phrase.append(word)


def mine_vocabulary(captions: Iterable[str], size: int) -> list[str]:
    """It needs no tagger: a noun is a word that often ends a noun phrase. The captions must be in English."""
    uses, heads = Counter[str](), Counter[str]()
    for caption in captions:
        uses.update(split_words(caption))
        heads.update(head for clause in re.split(r"[,.;:!?]", caption) for head in _heads(clause))
    nouns = {word for word, count in heads.items() if count >= max(_LEAST_USES, _LEAST_SHARE * uses[word])}
    counts = Counter[str]()
    for word in sorted(nouns):
        stems = (word.removesuffix("s"), word.removesuffix("es"))
        singular = next((stem for stem in stems if stem != word and stem in nouns), word)
        if singular.isalpha() and singular not in _NO_THINGS:
            counts[singular] += uses[word]
    if not counts:
        raise ValueError("No noun recurs in these captions, so no vocabulary can be mined. Give one with --vocabulary.")
    return [word for word, _ in counts.most_common(size)]
