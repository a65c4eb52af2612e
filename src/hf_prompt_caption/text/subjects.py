"""What a plain caption is about, as far as its words tell."""

import re
from itertools import pairwise, takewhile

from .sentences import split_words
from .words import FUNCTION_WORDS, ING_NOUNS, LINKING_VERBS, PERSONS, PHRASE_STARTS

_FRAMING = re.compile(
    r"(?i)^(an? ((?!an? )[\w-]+ )*?(photo|picture|image|view|close.up|group|couple|bunch) of )+(?=\w)"
)
_ENDING = re.compile(r"(?<=\w{3})(ing|ers?|ed|es|e|s)$")
_ANYONE = frozenset({"person", "people"})


def without_framing(caption: str) -> str:
    """Without an opening such as "A close up of"."""
    return _FRAMING.sub("", caption)


def stems(text: str) -> set[str]:
    """Of the words that tell one picture from another."""
    return {_ENDING.sub("", word) for word in set(split_words(text)) - FUNCTION_WORDS - _ANYONE}


def names_person(text: str) -> bool:
    return not PERSONS.isdisjoint(split_words(text))


def main_clause(caption: str) -> str:
    """Up to where the setting begins: "man holding a kite" of "A man holding a kite on a beach"."""
    return " ".join(takewhile(lambda word: word not in PHRASE_STARTS, split_words(without_framing(caption))))


def subject_noun(caption: str) -> str:
    """The last word of its first noun phrase, or "" if the subject is two things."""
    words = split_words(without_framing(caption))
    named = words[1:] if words and words[0] in FUNCTION_WORDS else words
    phrase = [*named[:1], *takewhile(lambda word: word not in FUNCTION_WORDS and not _is_verb(word), named[1:])]
    is_one_thing = phrase and named[len(phrase) : len(phrase) + 1] != ["and"]
    return phrase[-1] if is_one_thing else ""


def has_verb(caption: str) -> bool:
    """Whether it can be made a whole sentence without a made-up verb. "A parking meter" cannot."""
    return any(_is_verb(word) and before not in FUNCTION_WORDS for before, word in pairwise(split_words(caption)))


def _is_verb(word: str) -> bool:
    is_participle = word == "parked" or (len(word) > 4 and word.endswith("ing") and word not in ING_NOUNS)
    return is_participle or word in LINKING_VERBS
