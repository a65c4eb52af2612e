"""A style's settings for the logits processors."""

import math
from dataclasses import dataclass, field
from typing import Any


@dataclass(kw_only=True)
class DecodingAids:
    style_words: list[str] = field(default_factory=list)  # See `StyleWordPooling`.
    style_word_bonus: float = 1.0
    plain_ending_penalty: float = 0.0
    never_of_people: list[str] = field(default_factory=list)  # See `PersonGuard`.
    entity_bonus: float = 5.0  # See `EntitySteering`.
    voice_words: dict[str, list[float]] = field(default_factory=dict)  # Bonus, chance and penalty. See `VoiceSteering`.
    voice_budget: float = 0.0

    def __post_init__(self) -> None:
        for name in ("style_word_bonus", "plain_ending_penalty", "entity_bonus", "voice_budget"):
            if not isinstance(value := getattr(self, name), int | float) or not math.isfinite(value):
                raise TypeError(f"{name} must be a number, not {value!r:.80}.")
        if not isinstance(self.voice_words, dict) or not all(map(_is_voice_word, self.voice_words.items())):
            raise TypeError(f"voice_words must give three numbers for each word, not {self.voice_words!r:.80}.")
        for words in (self.style_words, self.never_of_people):
            if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
                raise TypeError(f"Expected a list of words, not {words!r:.80}.")


def _is_voice_word(item: tuple[str, Any]) -> bool:
    return len(item[1]) == 3 and all(map(math.isfinite, item[1])) and bool(item[0].strip())
