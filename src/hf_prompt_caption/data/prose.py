"""Reading sentences from text as people write it: one to a line, in a list, or in paragraphs."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sentencex import segment

from ..notices import Findings
from ..tables import column_name
from ..text.sentences import split_words

_BULLET = re.compile(r"^(?:[-*•>]|\d+[.)])\s+")
_MARKUP = re.compile(r"#+\s|```|sep=.$|[-=_*\s]+$|.*:$")
# A stop, or the emoji that stands for one.
_ENDED = re.compile("[.!?\u2026\u2600-\u27bf\ufe0f\U0001f300-\U0001faff][\"'\u201d\u2019)]*$")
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


def paragraphs(text: str, label: str = "the text") -> list[str]:
    """The text's lines without its titles, bullets and rules, and joined where an editor has wrapped them."""
    blocks = [[line.strip() for line in block.splitlines()] for block in re.split(r"\n\s*\n", text)]
    skipped = [line for block in blocks for line in block if _MARKUP.match(line) and split_words(line)]
    blocks = [[_BULLET.sub("", line) for line in block if line and not _MARKUP.match(line)] for block in blocks]
    lines = [_unquoted(line) for block in blocks for line in _unwrapped(block)]
    first = next((number + 1 for number, line in enumerate(lines[:3]) if column_name(line) in _HEADERS), 0)
    if any(_ENDED.search(line) for line in lines[:first]):
        first = 0
    # Among sentences that end with a stop, what comes first without one is a title.
    ended = [bool(_ENDED.search(line)) for line in lines[first:]]
    titles = ended.index(True) if True in ended[:4] else 0
    first += titles if sum(ended) >= _MOSTLY * len(ended[titles:]) else 0
    findings = Findings()
    for line in (*lines[:first], *skipped):
        findings.add(f"read {len(lines) - first:,} lines of {label}, and skipped these as titles", repr(line[:80]))
    findings.tell()
    return lines[first:]


def _unquoted(line: str) -> str:
    """A spreadsheet puts quotation marks round a cell that has a comma."""
    cell = re.fullmatch(r'"((?:[^"]|"")*)"', line)
    return cell[1].replace('""', '"') if cell else line


def _unwrapped(block: Sequence[str]) -> list[str]:
    runs_on = any(not _ENDED.search(line) and after[:1].islower() for line, after in pairwise(block))
    if not runs_on or block[0][:1].islower() or not _ENDED.search(block[-1]):
        return list(block)
    return "".join(line + ("\n" if _ENDED.search(line) else " ") for line in block).splitlines()
