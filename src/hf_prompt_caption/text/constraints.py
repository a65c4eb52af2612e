"""What a caption must meet. Each can judge finished text, and the local search also steers by it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from .guard import unkind_phrase
from .names import is_said
from .plain_words import PLAIN_SHARES
from .sentences import RUN, quotations, split_words
from .wording import Wording, banned_pattern

_LEAST_PART = 4


class Constraint(Protocol):
    def flaw(self, text: str) -> str | None:
        """What is wrong with the text, as one would tell its writer, or None."""


_Kind = TypeVar("_Kind", bound=Constraint)


def find(constraints: Iterable[Constraint], kind: type[_Kind]) -> _Kind | None:
    return next((one for one in constraints if isinstance(one, kind)), None)


@dataclass(frozen=True)
class Length:
    """A style prefers a caption of this length. One that is mixed in, as by "negative+short", is `required`."""

    words: tuple[int, int] | None = None  # The least and the most.
    chars: int | None = None  # The most.
    required: bool = False

    def flaw(self, text: str) -> str | None:
        count = len(split_words(text))
        if self.words is not None and not self.words[0] <= count <= self.words[1]:
            return f"It has {count} words, and must have {self.words[0]} to {self.words[1]}."
        if self.chars is not None and len(text) > self.chars:
            return f"It has {len(text)} characters, and may have at most {self.chars}."
        return None


@dataclass(frozen=True)
class Limits:
    """The user's `max_words` and `max_chars`, which count the caption with its edits."""

    wording: Wording

    def flaw(self, text: str) -> str | None:
        return None if self.wording.fits(text) else "It is too long."


@dataclass(frozen=True)
class BannedWords:
    words: tuple[str, ...]

    def flaw(self, text: str) -> str | None:
        found = banned_pattern(self.words).search(text.casefold()) if self.words else None
        return f'It has the banned word "{found[0]}".' if found else None


@dataclass(frozen=True)
class Guard:
    never_of_people: tuple[str, ...]

    def flaw(self, text: str) -> str | None:
        phrase = unkind_phrase(text, frozenset(word.lower() for word in self.never_of_people))
        return f'It is unkind to a person: "{phrase}".' if phrase else None


@dataclass(frozen=True)
class RequiredNames:
    names: tuple[str, ...] = ()
    bonus: float = 0.0  # See `EntitySteering`.

    def flaw(self, text: str) -> str | None:
        missing = [name for name in self.names if not is_said(name, text)]
        return f"It lacks: {', '.join(missing)}." if missing else None


@dataclass(frozen=True)
class QuotedWords:
    """A quotation may have only words that were read in the picture."""

    words: frozenset[str] = frozenset()  # From `words_of`.
    allowed: bool = True  # Whether there may be a quotation at all.

    @staticmethod
    def words_of(texts: Iterable[str]) -> frozenset[str]:
        return frozenset(word for text in texts for word in RUN.findall(text.casefold()))

    def has(self, word: str) -> bool:
        """OCR often loses the spaces of a sign, so a long part of a word that was read counts too."""
        word = word.casefold()
        return word in self.words or (len(word) >= _LEAST_PART and any(word in read for read in self.words))

    def starts_a_word(self, start: str) -> bool:
        return any(start.casefold() in read for read in self.words)

    def unread(self, text: str) -> list[str]:
        return [word for word in sorted(self.words_of(quotations(text))) if not self.has(word)]

    def flaw(self, text: str) -> str | None:
        unread = self.unread(text)
        return f"It quotes words that are not in the picture: {', '.join(unread)}." if unread else None


@dataclass(frozen=True)
class CommonWords:
    """For the retry of a caption in which a word was made up."""

    def flaw(self, text: str) -> str | None:
        rare = [word for word in split_words(text) if word not in PLAIN_SHARES]
        return f"It has uncommon words: {', '.join(rare)}." if rare else None
