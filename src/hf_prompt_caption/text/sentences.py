"""Telling a whole sentence from a broken one."""

import re

from .words import NEVER_LAST

LENGTHS = {"short": (1, 9), "medium": (10, 15), "long": (16, 40)}  # ConCap's, in words.
RUN = re.compile(r"[^\W_]+")  # Of letters and digits.
_WORD = re.compile(r"[^\W_]+(?:[-'\u2019][^\W_]+)*")
_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]+)["\u201d]')
_REPEATED_WORDS = 4
# Not after an initial or a short title, such as "St.".
_SENTENCE_END = re.compile(r'(?:(?<!\b[A-Za-z])(?<!\b[A-Z][a-z])(?<!\bMrs)\.|[!?])["\u201d)]?(?=\s+[^\sa-z]|\s*$)')


def split_words(text: str) -> list[str]:
    """Runs of letters and digits in lower case, joined by any hyphen or apostrophe inside them."""
    return _WORD.findall(text.lower())


def quotations(text: str) -> list[str]:
    return _QUOTED.findall(text)


def without_quotations(text: str) -> str:
    return _QUOTED.sub("", text)


def has_open_quotation(text: str) -> bool:
    return len(re.findall('["\u201c\u201d]', text)) % 2 == 1


def open_quotation(text: str) -> str | None:
    """What follows a quotation mark that has not been closed, or None if there is none."""
    marks = [found.end() for found in re.finditer('["\u201c\u201d]', text)]
    return text[marks[-1] :] if len(marks) % 2 else None


def first_sentence(text: str) -> tuple[str, str]:
    """And whatever follows it."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text) if open_quotation(text[: found.end()]) is None]
    return (text[: ends[0]], text[ends[0] :]) if ends else (text, "")


def ends_in_mid_phrase(text: str) -> bool:
    """Whether the last word is an article, a preposition or a conjunction. A quoted word may be any."""
    words = split_words(_QUOTED.sub("quotation", text))
    return not words or words[-1] in NEVER_LAST


def repeats_itself(text: str) -> bool:
    words = split_words(text)
    runs = [tuple(words[i : i + _REPEATED_WORDS]) for i in range(len(words) - _REPEATED_WORDS + 1)]
    quoted = [tuple(split_words(one)) for one in quotations(text)]
    return len(set(runs)) < len(runs) or len(set(quoted)) < len(quoted)


def whole_sentences(text: str) -> str:
    """The text up to the end of its last whole sentence, which is nothing if it has none."""
    for end in reversed([found.end() for found in _SENTENCE_END.finditer(text)]):
        if len(text[:end].split()) > 2 and not has_open_quotation(text[:end]):
            return text[:end]
    return ""


def as_sentence(text: str, ended: bool) -> str:
    """With a capital and, unless it was cut off, a full stop."""
    text = text[:1].upper() + text[1:]
    return f"{text.rstrip(',;: ')}." if ended and text and not text.endswith((".", "!", "?")) else text
