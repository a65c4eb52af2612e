"""Reading sentences from text as people write it: one to a line, in a list, or in paragraphs."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sentencex import segment

from ..text.sentences import split_words
from .records import column_name

_BULLET = re.compile(r"^(?:[-*•>]|\d+[.)])\s+")
_MARKUP = re.compile(r"#+\s|```|sep=.$|[-=_*\s]+$|.*:$")
_ENDED = re.compile("[.!?\u2026][\"'\u201d\u2019)]*$")
_HEADERS = {"caption", "captions", "sentence", "sentences", "text"}
_LEAST_WORDS = 4
_MOSTLY = 0.9


def split_sentences(paragraph: str) -> list[str]:
    """A fragment such as "Ahoy!" stays with the sentence beside it, since it is part of a voice but no caption."""
    sentences: list[str] = []
    for piece in segment("en", " ".join(paragraph.split())):
        if sentences and min(len(split_words(text)) for text in (sentences[-1], piece)) < _LEAST_WORDS:
            sentences[-1] += piece
        else:
            sentences.append(piece)
    return [sentence.strip() for sentence in sentences if split_words(sentence)]


def paragraphs(text: str) -> list[str]:
    """The text's lines without its titles, bullets and rules, and joined where an editor has wrapped them."""
    blocks = [[line.strip() for line in block.splitlines()] for block in re.split(r"\n\s*\n", text)]
    blocks = [[_BULLET.sub("", line) for line in block if line and not _MARKUP.match(line)] for block in blocks]
    lines = [line for block in blocks for line in _unwrapped(block)]
    header = [number for number, line in enumerate(lines[:3]) if column_name(line) in _HEADERS]
    lines = lines[header[-1] + 1 :] if header else lines
    # Among sentences that end with a stop, what comes first without one is a title.
    ended = [bool(_ENDED.search(line)) for line in lines]
    first = ended.index(True) if True in ended[:4] else 0
    return lines[first:] if sum(ended) >= _MOSTLY * len(lines[first:]) else lines


def _unwrapped(block: Sequence[str]) -> list[str]:
    runs_on = any(not _ENDED.search(line) and after[:1].islower() for line, after in pairwise(block))
    if not runs_on or block[0][:1].islower() or not _ENDED.search(block[-1]):
        return list(block)
    return "".join(line + ("\n" if _ENDED.search(line) else " ") for line in block).splitlines()
