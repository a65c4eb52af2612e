"""Editing a caption that is a list of tags. Each tag is changed whole, and none stands twice."""

import re
from collections.abc import Mapping

from .replacing import replace_words

_MOST_WORDS = 5
_STOP = re.compile(r"(?<=\w\w)[.!]$")


def looks_like_tags(caption: str) -> bool:
    """Short parts between commas, of which few are phrases. With a final stop, none may look like a sentence's."""
    tags = _split(caption)
    if _STOP.search(caption):
        return len(tags) > 1 and not any(tag[0].isupper() or _is_phrase(tag) for tag in tags)
    return len(tags) > 1 and sum(map(_is_phrase, tags)) * 3 <= len(tags)


def edit_tags(caption: str, replace: Mapping[str, str], first: str = "", last: str = "") -> str:
    """`first` and `last` are tags to put at the ends. An empty replacement removes a tag."""
    bare = _STOP.sub("", caption)
    replacements = {_key(tag): text for tag, text in replace.items()}
    middle = []
    for tag in _split(bare):
        if _key(tag) in replacements:
            middle += _split(replacements[_key(tag)])
        else:  # A phrase among the tags has its words replaced, as a sentence has.
            middle.append(replace_words(tag, replace) if replace and _is_phrase(tag) else tag)
    ending = {_key(tag) for tag in _split(last)}
    tags: dict[str, str] = {}
    for tag in [*_split(first), *(tag for tag in middle if _key(tag) not in ending), *_split(last)]:
        tags.setdefault(_key(tag), tag)
    if [*tags.values()] == _split(bare):
        return caption
    separator = "," if "," in caption and ", " not in caption else ", "
    return separator.join(tags.values()) + caption[len(bare) :] if tags else ""


def _is_phrase(tag: str) -> bool:
    return len(tag.split()) > _MOST_WORDS or bool(re.search(r"(?i)(^| )(an?|the) ", tag))


def _split(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


def _key(tag: str) -> str:
    """Taggers write both "straw hat" and "straw_hat"."""
    return " ".join(tag.replace("_", " ").casefold().split())
