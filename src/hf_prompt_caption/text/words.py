"""The English word classes that decoding reasons with. Each file in `lists/` says what it holds."""

import re

from .word_lists import read_words


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _with_s(nouns: frozenset[str]) -> frozenset[str]:
    return nouns | {f"{noun}s" for noun in nouns}


def _irregular_plural(noun: str) -> str:
    noun = re.sub("(s|sh|ch)$", r"\1es", noun)
    noun = re.sub("(?<=[^aeiou])y$", "ies", noun)
    return re.sub("man$", "men", noun)


PERSONS = _with_s(read_words("persons_regular.txt")) | read_words("persons_irregular.txt")
_RARER_PEOPLE = read_words("people.txt")
# To call a face ugly is to call its owner so.
LOOKS = _words("beard expression eyes face faces grin hair haircut hands look mood nose skin smile teeth")
PEOPLE = PERSONS | _with_s(_RARER_PEOPLE) | {_irregular_plural(noun) for noun in _RARER_PEOPLE} | LOOKS
COLOURS = _words("black white red orange yellow green blue purple pink brown grey gray")
CHILDREN = _with_s(_words("boy girl kid toddler infant newborn teen teenager youngster schoolboy schoolgirl"))
CHILDREN |= _words("baby babies child children schoolchildren")
COURTING = _with_s(_words("sweetheart lover suitor date crush romance honeymoon wedding proposal valentine flirt"))
COURTING |= _words("kiss kisses kissed kissing romantic flirting courting smitten")
VESSELS = _words("pitcher pitchers")  # People, unless "of" follows.
PRONOUNS = _words("he she they who i we you")
DETERMINERS = _words("a an another each her his its my our several some the their these those your")
CLAUSE_STARTS = _words(". ! ? ; : while because where when")
LINKING_VERBS = read_words("linking_verbs.txt")
INTENSIFIERS = read_words("intensifiers.txt")
PHRASE_STARTS = read_words("phrase_starts.txt")
PHRASE_ENDS = CLAUSE_STARTS | read_words("phrase_ends.txt")
NEVER_LAST = read_words("never_last.txt")
NEEDS_MORE = LINKING_VERBS | read_words("needs_more.txt")
PICTURE_KINDS = read_words("picture_kinds.txt")
ING_NOUNS = read_words("ing_nouns.txt")
FUNCTION_WORDS = (
    PHRASE_ENDS | PRONOUNS | INTENSIFIERS | NEVER_LAST | DETERMINERS | _words("be been being it there this")
)
