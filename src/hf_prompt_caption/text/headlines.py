"""Saying what a plain caption says in fewer words, as a headline does."""

import re

from .sentences import as_sentence, quotations, split_words
from .shortening import shorter_captions
from .subjects import has_verb, stems, without_framing
from .words import FUNCTION_WORDS, ING_NOUNS, PERSONS

_LATER_THING = re.compile(r"(?<= )an? ")
_DRESS = re.compile(r" (?:in|wearing) an? (?:[\w-]+ ){1,3}?(?=\w{2,}ing )")
_POSTURE = re.compile(r" (?:(?:is|are) )?(?:sitting|standing|laying|lying)(?= (?:at|by|in|near|next|on) )")
_LONG_WAYS = {" on top of ": " on ", " next to ": " by ", " on the side of ": " by "}
_ARTICLE = re.compile(r"(?i)(?:^|(?<= ))(?:an?|the) (?!(?:few|lot|couple|bit)\b)")


def headlines(caption: str, about: str = "") -> list[str]:
    """Shorter forms. Those that keep the subject and a scene come first, then those that name the thing in `about`.

    "A woman sitting at a table with a pizza" gives "Woman at table with pizza", where cutting alone gives "A woman".
    """
    whole = as_sentence(without_framing(caption), ended=True)
    things = stems(" ".join(word for word in split_words(about) if word not in PERSONS))
    with_subject = [whole, _DRESS.sub(" ", whole)]
    later = [as_sentence(whole[found.start() :], ended=True) for found in _LATER_THING.finditer(whole)]
    ranks: dict[str, tuple[bool, bool, int]] = {}
    for start in (*with_subject, *(one for one in later if not has_verb(one))):  # The verb is the subject's.
        for cut in filter(stands_alone, shorter_captions(start, False)):
            for form in _forms(cut):
                told, lacks_thing = len(stems(form)), things.isdisjoint(stems(form))
                is_scene = start in with_subject and (told > 2 or not lacks_thing)
                ranks.setdefault(form, (not is_scene, lacks_thing, -told))
    return sorted(ranks, key=ranks.__getitem__)


def stands_alone(phrase: str) -> bool:
    words = split_words(phrase)
    if len(words) < 2 or words[-1] in FUNCTION_WORDS:
        return False
    return not words[-1].endswith("ing") or len(words[-1]) <= 4 or words[-1] in ING_NOUNS


def _forms(phrase: str) -> list[str]:
    """From the most natural to the tersest."""
    if quotations(phrase):
        return [phrase]
    brisk = _POSTURE.sub("", phrase)
    for long_way, short_way in _LONG_WAYS.items():
        brisk = brisk.replace(long_way, short_way)
    return [phrase, brisk, as_sentence(_ARTICLE.sub("", brisk), ended=True)]
