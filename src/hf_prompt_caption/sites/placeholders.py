"""Telling alt text that says nothing from what a person wrote. In doubt it is a person's."""

import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from ..data.photo_files import IMAGE_SUFFIXES
from ..text.word_lists import read_lines

_WORDS = "|".join(map(re.escape, read_lines("alt_placeholders.txt")))
_STOCK = re.compile(rf"(?:{_WORDS})(?:[-_ #]*[0-9][-_ .:0-9]*(?:at [.:0-9]+)?(?: ?[ap]m)?)?\.?")
_CAMERA = re.compile(r"_?(?:dsc[fn]?|pxl|dji|gopr)[-_ ]?[0-9][-_0-9]{3,}")
_SUFFIXES = (*IMAGE_SUFFIXES, ".svg")


def is_placeholder(alt: str, source: str) -> bool:
    """`source` is the picture's address, as the page has it."""
    alt = " ".join(alt.split())
    folded = alt.casefold()
    stem, suffix = folded.rpartition(".")[0], PurePosixPath(folded).suffix
    if suffix in _SUFFIXES and " " not in folded:
        return True
    if any(pattern.fullmatch(stem if suffix in _SUFFIXES else folded) for pattern in (_STOCK, _CAMERA)):
        return True
    file = PurePosixPath(unquote(re.split("[?#]", source)[0]).replace("\\", "/"))
    if alt and folded in (file.name.casefold(), source.casefold(), unquote(source).casefold()):
        return True
    return alt == file.stem and _is_no_phrase(alt)


def _is_no_phrase(text: str) -> bool:
    """ "GitHub" or "Coca-Cola" may be the right text for a file of that name, and "red-panda" or "fig_2" is not."""
    if "_" in text or re.search("[0-9]{5}", text):
        return True
    return text == text.lower() and " " not in text and bool(re.search("[-.0-9]", text))
