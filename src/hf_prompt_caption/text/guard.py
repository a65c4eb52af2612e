"""Telling when an unkind word is said of a person."""

import re

from .words import CLAUSE_STARTS, INTENSIFIERS, LINKING_VERBS, PEOPLE, PHRASE_ENDS, PRONOUNS, VESSELS

UNKIND_WORDS = tuple(
    """
    abused annoying awful bad bleak boring broken clumsy crappy crazy creepy dangerous dead dirty disgusting drab
    dreary drunk dull dumb dying evil fat filthy gloomy gross hideous horrible ill insane lazy lonely messy
    miserable naked nasty nude obese pathetic poor ridiculous rotten sad scary sexy shabby sick silly sloppy smelly
    stupid terrible tired ugly useless weird
    """.split()
)

_WORD_OR_STOP = re.compile(r"[^\W_]+|[.!?;:]")
_VESSEL_OF = re.compile(rf"\b(?:{'|'.join(sorted(VESSELS))})(?= of\b)")
_ONLY_PEOPLE = PEOPLE - VESSELS
_SIGHTS = frozenset({"sight", "spectacle", "thing"})
_UNWELCOME = frozenset("awkward depressing dismal dreadful frightening horrid sorry terrifying unpleasant".split())
_VERDICT = re.compile(r", (?:such |what )?an? [^,.!?]*$")
_REACH = 4  # How many words may stand between an adjective and its noun.


def forbidden_next(text: str, unkind: frozenset[str]) -> frozenset[str]:
    """The words that, coming after `text`, would say one of the `unkind` words of a person."""
    words = _words(text)
    people = _ONLY_PEOPLE if _noun_phrase_has(words, unkind) else frozenset()
    if _would_judge_sight_of_person(text, unkind):
        people |= _SIGHTS
    return people | unkind if _would_describe_person(words) else people


def unkind_phrase(text: str, unkind: frozenset[str]) -> str | None:
    """The start of a finished text, up to the word that says one of the `unkind` words of a person."""
    text = text.lower()
    for word in _WORD_OR_STOP.finditer(text):
        before = text[: word.start()]
        if word[0] in forbidden_next(before, unkind) or (word[0] != "of" and needs_of(before, unkind)):
            return text[: word.end()]
    return None


def needs_of(text: str, unkind: frozenset[str]) -> bool:
    """As after "a dirty pitcher", which is unkind unless it is a pitcher of something."""
    words = _words(text)
    return bool(words) and words[-1] in VESSELS and _noun_phrase_has(words[:-1], unkind)


def _words(text: str) -> list[str]:
    return _WORD_OR_STOP.findall(_VESSEL_OF.sub("jug", text))


def _noun_phrase_has(words: list[str], unkind: frozenset[str]) -> bool:
    """As in "an ugly young ..." and "a silly group of ..."."""
    for i in reversed(range(max(len(words) - _REACH - 1, 0), len(words))):
        if words[i] in unkind:
            return True
        joins_adjectives = words[i] == "and" and i > 0 and words[i - 1] in unkind
        joins_group = words[i] == "of" and i > 0 and words[i - 1] in {"group", "couple", "pair", "bunch", "crowd"}
        if words[i] in PHRASE_ENDS and not (joins_adjectives or joins_group):
            return False
    return False


def _would_judge_sight_of_person(text: str, unkind: frozenset[str]) -> bool:
    """As in "a man in a bath, an unpleasant ...", where "sight" or "thing" would be the man."""
    verdict = _VERDICT.search(text)
    if verdict is None or _ONLY_PEOPLE.isdisjoint(_words(text[: verdict.start()])):
        return False
    return _noun_phrase_has(_words(verdict[0]), unkind | _UNWELCOME)


def _would_describe_person(words: list[str]) -> bool:
    """As in "the boy is very ...", "a man in a hat looks ..." and "a man, ..."."""
    if words and words[-1] in PEOPLE and words[-1] not in LINKING_VERBS:
        return True
    while words and words[-1] in INTENSIFIERS:
        words = words[:-1]
    if len(words) > 2 and words[-1] in {"and", "but"}:  # "the boy is small and ..."
        return words[-3] not in PEOPLE and _would_describe_person(words[:-2])
    if not words or words[-1] not in LINKING_VERBS:
        return False
    # Without a parser, any person earlier in the clause counts as the subject.
    for word in reversed(words):
        if word in PEOPLE or word in PRONOUNS:
            return True
        if word in CLAUSE_STARTS:
            break
    return False
