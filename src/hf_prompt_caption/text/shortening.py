"""Shortening a caption by leaving out whole phrases. No word is added."""

import re
from collections.abc import Iterator

from .sentences import ends_in_mid_phrase, has_open_quotation
from .words import DETERMINERS, ING_NOUNS, LINKING_VERBS, NEEDS_MORE, PHRASE_ENDS, PHRASE_STARTS

_STOPS = (".", "!", "?", ";", ":")


def shorter_captions(caption: str, cut_off: bool) -> Iterator[str]:
    """The caption if it is whole, then its beginnings that are, from the longest, and last its subject alone."""
    pieces = caption.split()
    words = [re.sub(r"^\W+|\W+$", "", piece.lower()) for piece in pieces]
    if not ends_in_mid_phrase(caption) and (not cut_off or caption.endswith(_STOPS)):
        yield caption
    ends = [end for end in range(1, len(pieces)) if _is_boundary(pieces, words, end)]
    yield from (_sentence(pieces[:end]) for end in reversed(ends))
    # "A large brown dog" gives "Large brown dog", "Brown dog" and "Dog".
    subject = ends[0] if ends else len(_without_cut_end(pieces, cut_off))
    for end in range(subject, 0, -1):
        if not _can_end(pieces[:end], words[end - 1]):
            continue
        for start in range(end):
            if start == 0 or words[start] not in PHRASE_ENDS:
                text = _sentence(pieces[start:end])
                yield text[0].upper() + text[1:] if caption[0].isupper() else text


def keyword_lists(caption: str, cut_off: bool) -> Iterator[str]:
    """The keywords that are whole, each once, and then ever fewer of them."""
    keywords: dict[str, str] = {}
    for part in _without_cut_end(caption.split(","), cut_off):
        if keyword := part.strip().rstrip(". "):
            keywords.setdefault(keyword.casefold().removesuffix("s"), keyword)
    distinct = list(keywords.values())
    yield from (", ".join(distinct[:count]) for count in range(len(distinct), 0, -1))


def _without_cut_end(parts: list[str], cut_off: bool) -> list[str]:
    return parts[:-1] if cut_off and len(parts) > 1 else parts


def _sentence(pieces: list[str]) -> str:
    text = " ".join(pieces).rstrip(",;:-\u2013\u2014 ")
    return text if text.rstrip('"\u201d').endswith(_STOPS) else f"{text}."


def _can_end(pieces: list[str], last: str) -> bool:
    text = " ".join(pieces)
    is_open = has_open_quotation(text) or text.count("(") > text.count(")")
    unfinished = last in NEEDS_MORE or last in DETERMINERS or last in PHRASE_STARTS or _is_past_participle(last)
    return not (is_open or ends_in_mid_phrase(text) or (unfinished and not text.endswith('"')))


def _is_boundary(pieces: list[str], words: list[str], end: int) -> bool:
    if not _can_end(pieces[:end], words[end - 1]):
        return False
    word = words[end]
    following = words[end + 1] if end + 1 < len(words) else ""
    if pieces[end - 1].endswith(_STOPS) or word in PHRASE_STARTS or (word in LINKING_VERBS and len(word) > 1):
        return True
    if word in ("and", "or", "but"):  # Not in "black and white".
        return following in DETERMINERS or _is_participle(following)
    if pieces[end - 1].endswith(",") and word in DETERMINERS:
        return True
    # Only a verb comes between a noun and an article, but "a wooden dining table" has none.
    takes_object = following in DETERMINERS and word not in PHRASE_ENDS and not pieces[end].endswith((",", *_STOPS))
    return takes_object or (_is_participle(word) and (following in PHRASE_STARTS or word in NEEDS_MORE))


def _is_past_participle(word: str) -> bool:
    return len(word) > 4 and word.endswith("ed") and not word.endswith("eed")


def _is_participle(word: str) -> bool:
    return _is_past_participle(word) or (len(word) > 4 and word.endswith("ing") and word not in ING_NOUNS)
