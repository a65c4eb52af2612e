"""A style's settings for the logits processors that lean a search towards its own words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


def check_number(name: str, value: object) -> None:
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise TypeError(f"{name} must be a number, not {value!r:.80}.")


def check_words(name: str, words: object) -> None:
    if not isinstance(words, tuple) or not all(isinstance(word, str) for word in words):
        raise TypeError(f"{name} must be a list of words, not {words!r:.80}.")


@dataclass(frozen=True)
class WordPooling:
    """See `StyleWordPooling`."""

    words: tuple[str, ...] = ()
    bonus: float = 1.0
    plain_ending_penalty: float = 0.0

    def __post_init__(self) -> None:
        check_words("The pooled words", self.words)
        check_number("bonus", self.bonus)
        check_number("plain_ending_penalty", self.plain_ending_penalty)


@dataclass(frozen=True)
class VoiceWords:
    """See `VoiceSteering`."""

    words: Mapping[str, Sequence[float]] = field(default_factory=dict)  # Each one's bonus, chance and penalty.
    budget: float = 0.0

    def __post_init__(self) -> None:
        check_number("budget", self.budget)
        if not isinstance(self.words, Mapping):
            raise TypeError(f"voice_words must give three numbers for each word, not {self.words!r:.80}.")
        for word, numbers in self.words.items():
            if not word.strip() or len(numbers) != 3 or not all(map(math.isfinite, numbers)):
                raise TypeError(f"voice_words must give three numbers for each word, not {word!r}: {numbers!r:.80}.")


@dataclass(frozen=True)
class Steering:
    entity_bonus: float = 5.0  # See `EntitySteering`.
    word_pooling: WordPooling = field(default_factory=WordPooling)
    voice_words: VoiceWords = field(default_factory=VoiceWords)
    silent_e: bool = False  # See `SilentE`.

    def __post_init__(self) -> None:
        check_number("entity_bonus", self.entity_bonus)
