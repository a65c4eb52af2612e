"""Giving a draft one of the slips that people make, so that a voice learns to mend them."""

import random

from hf_prompt_caption.text.plain_words import PLAIN_SHARES
from hf_prompt_caption.text.sentences import quotations
from hf_prompt_caption.text.subjects import subject_noun

_LEAST_LETTERS = 5  # A shorter word, misspelled, is often another word.


def mistyped(draft: str, chance: random.Random) -> str:
    """The draft as it is, if no slip suits it."""
    if quotations(draft):
        return draft
    words = draft.removesuffix(".").split()
    slips = [slipped for slip in (_misspelled, _wrong_number, _without_article) if (slipped := slip(words, chance))]
    return " ".join(chance.choice(slips)) + "." if slips else draft


def _misspelled(words: list[str], chance: random.Random) -> list[str]:
    places = [place for place, word in enumerate(words) if len(word) >= _LEAST_LETTERS and word in PLAIN_SHARES]
    if not places:
        return []
    place = chance.choice(places)
    word = words[place]
    at = chance.randrange(2, len(word) - 1)
    dropped, doubled = word[:at] + word[at + 1 :], word[: at + 1] + word[at:]
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return [*words[:place], chance.choice([dropped, doubled, swapped]), *words[place + 1 :]]


def _wrong_number(words: list[str], chance: random.Random) -> list[str]:
    """As in "A cats" and "Two giraffe"."""
    subject = subject_noun(" ".join(words))
    if subject not in words[1:3]:
        return []
    place = words.index(subject)
    if words[0] in ("A", "An") and not subject.endswith(("s", "man")):
        return [*words[:place], f"{subject}s", *words[place + 1 :]]
    if words[0] in ("Two", "Three", "Several") and subject.endswith("s"):
        return [*words[:place], subject[:-1], *words[place + 1 :]]
    return []


def _without_article(words: list[str], chance: random.Random) -> list[str]:
    places = [place for place, word in enumerate(words) if word in ("a", "an")]
    if not places:
        return []
    place = chance.choice(places)
    return [*words[:place], *words[place + 1 :]]
