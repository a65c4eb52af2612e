"""Whether a caption is in the style that was asked for."""

from collections.abc import Collection
from typing import NamedTuple

from ..text.sentences import quotations, split_words

LENGTHS = {"short": (1, 9), "medium": (10, 15), "long": (16, None), "detailed": (40, 120)}
_ALT_CHARS = 125
_TAGS = range(5, 21)


class StyleTest(NamedTuple):
    style: str
    words: Collection[str]
    knows_writing: bool  # The data says what is written in each photo.

    @property
    def meaning(self) -> str | None:
        """What passing shows, or None if the style has no test."""
        if self.words:
            return f"has one of {len(self.words)} style words"
        if self.style in LENGTHS:
            least, most = LENGTHS[self.style]
            return f"has {least} to {most} words" if most else f"has {least} words or more"
        if self.style == "text":
            return "quotes the photo's writing, or nothing if it has none" if self.knows_writing else "has a quotation"
        if self.style == "alt":
            return f"has up to {_ALT_CHARS} characters"
        return f"has {_TAGS[0]} to {_TAGS[-1]} keywords, none twice" if self.style == "tags" else None

    def passes(self, caption: str, writing: str | None = None) -> bool:
        if self.words:
            return any(_contains(caption, phrase) for phrase in self.words)
        if self.style in LENGTHS:
            least, most = LENGTHS[self.style]
            length = len(split_words(caption))
            return least <= length <= (most or length)
        if self.style == "alt":
            return 0 < len(caption) <= _ALT_CHARS
        if self.style == "tags":
            tags = [tuple(words) for words in map(split_words, caption.split(",")) if words]
            return len(tags) in _TAGS and len(set(tags)) == len(tags)
        quoted = quotations(caption)
        if not self.knows_writing:
            return bool(quoted)
        return any(_contains(text, writing) for text in quoted) if writing else not quoted


def _contains(text: str, phrase: str) -> bool:
    return f" {' '.join(split_words(phrase))} " in f" {' '.join(split_words(text))} "
