"""Joining the lines that were read in a picture into blocks, and ranking those as a reader would notice them."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_BLOCKS = 10
MAX_CHARS = 260  # Of all the blocks, since every token of a prompt costs time.
_MAX_BLOCK_CHARS = 130
_NOTICED_CHARS = 40  # Beyond this, more writing does not make a block more prominent.


class Box(NamedTuple):
    """In shares of the picture's longer side."""

    left: float
    top: float
    right: float
    bottom: float
    size: float  # The height of its letters, which on a slant is less than the box's.


class Line(NamedTuple):
    text: str
    score: float
    box: Box


class Block(NamedTuple):
    text: str
    score: float


def prominence(box: Box, chars: float) -> float:
    """Large letters count most. Near the top, writing is likelier to be a title."""
    return float(box.size**2 * min(chars, _NOTICED_CHARS) ** 0.5 * (1.6 if box.top < 0.1 else 1.0))


def ranked_blocks(lines: Sequence[Line]) -> list[Block]:
    """From the most prominent, within `MAX_BLOCKS` and `MAX_CHARS`."""
    groups = sorted(_grouped(lines), key=_prominence_of_group, reverse=True)
    blocks: dict[str, Block] = {}
    room = MAX_CHARS
    for group in groups:
        text = _shortened(" ".join(line.text for line in group))
        if len(text) <= room and len(blocks) < MAX_BLOCKS and text.casefold() not in blocks and _says_something(group):
            blocks[text.casefold()] = Block(text, round(min(line.score for line in group), 3))
            room -= len(text)
    return list(blocks.values())


def _grouped(lines: Sequence[Line]) -> list[list[Line]]:
    groups: list[list[Line]] = []
    for line in _in_reading_order(lines):
        group = next((group for group in groups if _continues(group, line)), None)
        if group is None:
            groups.append([line])
        else:
            group.append(line)
    return groups


def _in_reading_order(lines: Sequence[Line]) -> list[Line]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.box.top + line.box.bottom):
        if rows and _in_one_row(rows[-1][0].box, line.box):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box.left)]


def _in_one_row(one: Box, other: Box) -> bool:
    return abs(one.top + one.bottom - other.top - other.bottom) / 2 < 0.4 * min(one.size, other.size)


def _continues(group: Sequence[Line], line: Line) -> bool:
    """Whether a line is the next word of the group's last row, or the next row beneath it."""
    last, box = group[-1].box, line.box
    size = min(last.size, box.size)
    if max(last.size, box.size) > 1.35 * size or not _has_letters(line.text) or not _has_letters(group[-1].text):
        return False
    if _in_one_row(last, box):
        return -size < box.left - last.right < 0.5 * size
    left = min(one.box.left for one in group)
    right = max(one.box.right for one in group)
    overlap = min(right, box.right) - max(left, box.left)
    gap = (box.top + box.bottom - last.top - last.bottom) / 2 - (box.size + last.size) / 2
    return overlap > 0.6 * min(right - left, box.right - box.left) and gap < 0.3 * size


def _prominence_of_group(group: Sequence[Line]) -> float:
    size = sum(line.box.size for line in group) / len(group)
    letters = sum(char.isalpha() for line in group for char in line.text)
    return prominence(group[0].box._replace(size=size), max(letters, 0.5))


def _says_something(group: Sequence[Line]) -> bool:
    """Not a stray letter, or the small numbers of an axis."""
    text = "".join(line.text for line in group)
    if sum(char.isalnum() for char in text) < 2:
        return False
    return _has_letters(text) or group[0].box.size > 0.06


def _has_letters(text: str) -> bool:
    return any(char.isalpha() for char in text)


def _shortened(text: str) -> str:
    """With single quotation marks, since it will stand between double ones."""
    text = " ".join(text.translate({ord(mark): "'" for mark in '"\u201c\u201d'}).split())
    return text if len(text) <= _MAX_BLOCK_CHARS else text[: _MAX_BLOCK_CHARS + 1].rsplit(" ", 1)[0]
