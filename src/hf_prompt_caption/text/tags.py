"""Editing a caption that is a list of tags. Each tag is changed whole, and none stands twice."""

import re
from collections.abc import Mapping

_MOST_WORDS = 5


def looks_like_tags(caption: str) -> bool:
    """Short phrases between commas, with few articles and no stop to end them."""
    tags = _split(caption)
    if len(tags) < 2 or re.search(r"\w\w[.!]\W*$", caption):
        return False
    phrases = [tag for tag in tags if len(tag.split()) > _MOST_WORDS or re.search(r"(?i)(^| )(an?|the) ", tag)]
    return len(phrases) * 3 < len(tags)


def edit_tags(caption: str, replace: Mapping[str, str], first: str = "", last: str = "") -> str:
    """`first` and `last` are tags to put at the ends. An empty replacement removes a tag."""
    replacements = {_key(tag): text for tag, text in replace.items()}
    middle = [new for tag in _split(caption) for new in _split(replacements.get(_key(tag), tag))]
    ending = {_key(tag) for tag in _split(last)}
    tags: dict[str, str] = {}
    for tag in [*_split(first), *(tag for tag in middle if _key(tag) not in ending), *_split(last)]:
        tags.setdefault(_key(tag), tag)
    if [*tags.values()] == _split(caption):
        return caption
    separator = "," if "," in caption and ", " not in caption else ", "
    return separator.join(tags.values())


def _split(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


def _key(tag: str) -> str:
    """Taggers write both "straw hat" and "straw_hat"."""
    return " ".join(tag.replace("_", " ").casefold().split())
