"""The user's control over a caption's words: edits, banned words and limits of length."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Self

from ..checks import check_count
from .names import clean_names
from .replacing import replace_words
from .sentences import RUN, split_words
from .shortening import shorter_captions

MAX_LISTED_WORDS = 1000
MAX_EDIT_LENGTH = 2000
EDIT_KEYWORDS = ("prefix", "suffix", "replace")
PLURALS = ("", "s", "es")
_LEAST_CHARS = 10


@lru_cache(maxsize=64)
def banned_pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    """Finds the words, and their plurals, in case-folded text. Any space or sign may part a phrase's words."""
    options = "|".join(r"[\W_]+".join(RUN.findall(word.casefold())) for word in words)
    return re.compile(rf"(?<![^\W_])(?:{options})(?:{'|'.join(PLURALS)})(?![^\W_])")


@dataclass(frozen=True)
class Wording:
    """The fields are named as the keywords are."""

    prefix: str = ""
    suffix: str = ""
    replace: Mapping[str, str] = field(default_factory=dict)
    banned_words: tuple[str, ...] = ()
    max_words: int | None = None
    max_chars: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From checked options. Refuses those that cannot all be met."""
        wording = cls(**{key: options[key] for key in WORDING_KEYWORDS if key in options})
        given = [wording.prefix, wording.suffix, *wording.replace.values(), options.get("prompt", "")]
        given += [text for key, text in options.get("facts", {}).items() if key != "context"]
        for text in [*given, *options.get("entities", ())]:
            if wording.is_banned(text):
                raise ValueError(f"{text!r:.80} is asked for, but has one of the banned_words.")
        fixed = wording.prefix + wording.suffix
        if (
            wording.max_words is not None
            and _count_words(_join(wording.prefix, "A.", wording.suffix)) > wording.max_words
        ):
            raise ValueError(f"The prefix and suffix leave no room for a caption in max_words={wording.max_words}.")
        if wording.max_chars is not None and wording.max_chars - len(fixed) < _LEAST_CHARS:
            raise ValueError(f"max_chars must leave {_LEAST_CHARS} characters beside any prefix and suffix.")
        return wording

    def is_banned(self, text: str) -> bool:
        return bool(self.banned_words and banned_pattern(self.banned_words).search(text.casefold()))

    def fits(self, caption: str) -> bool:
        """Whether the caption, once edited, is within the limits."""
        if self.max_words is None and self.max_chars is None:
            return True
        text = self.edit(caption)
        return _count_words(text) <= (self.max_words or len(text)) and len(text) <= (self.max_chars or len(text))

    def shorten(self, caption: str, cut_off: bool) -> str:
        """The most of the caption that is within the limits and does not end in mid-phrase."""
        if self.max_words is None and self.max_chars is None:
            return caption
        options = shorter_captions(caption, cut_off)
        return next((text for text in options if self.fits(text) and not self.is_banned(text)), "")

    def edit(self, caption: str) -> str:
        """An empty caption stays empty, so that a prefix alone is never taken for one."""
        caption = replace_words(caption, self.replace) if self.replace else caption
        return _join(self.prefix, caption, self.suffix) if caption.strip() else ""


WORDING_KEYWORDS = tuple(one.name for one in fields(Wording))


def _count_words(text: str) -> int:
    """The larger of the two usual counts, which differ on "black/white" and on a lone dash."""
    return max(len(split_words(text)), len(text.split()))


def _join(*parts: str) -> str:
    text = ""
    for part in parts:
        text += " " * (text[-1:].isalnum() and part[:1].isalnum()) + part
    return text


def check_wording(given: Mapping[str, Any]) -> dict[str, Any]:
    """The wording keywords among `given`, checked one by one."""
    checked = {key: given[key] for key in WORDING_KEYWORDS if key in given}
    for key in checked.keys() & {"max_words", "max_chars"}:
        check_count(key, checked[key], 1)
    if not isinstance(pairs := checked.get("replace", {}), Mapping):
        raise TypeError(f"replace must be a dict, such as {{'dog': 'ohwx dog'}}, not {pairs!r:.80}.")
    for text in (checked.get("prefix", ""), checked.get("suffix", ""), *pairs, *pairs.values()):
        if not isinstance(text, str) or len(text) > MAX_EDIT_LENGTH:
            raise TypeError(f"prefix, suffix and replace take text of up to 2,000 characters, not {text!r:.80}.")
    if not all(word.strip() for word in pairs):
        raise ValueError("replace has an empty word.")
    if "replace" in checked:
        checked["replace"] = {unicodedata.normalize("NFC", word.strip()): text for word, text in pairs.items()}
    if "banned_words" in checked:
        checked["banned_words"] = tuple(clean_names(checked["banned_words"], "`banned_words`"))
        if symbols := [word for word in checked["banned_words"] if not split_words(word)]:
            raise ValueError(f"banned_words takes words, and {symbols[0]!r} has no letter or digit.")
    if max(len(pairs), len(checked.get("banned_words", ()))) > MAX_LISTED_WORDS:
        raise ValueError(f"replace and banned_words take up to {MAX_LISTED_WORDS:,} words each.")
    return checked
