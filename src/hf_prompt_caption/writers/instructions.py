"""The styles as a chat model knows them: by an instruction in words, in place of a learned prompt."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ..captioning.styles import INSTRUCTED, Styles
from ..generation.decoding import Decoding
from ..modeling.style import Style
from ..text.constraints import Length
from ..text.list_files import FILES

MAX_NEW_TOKENS = 600  # Far more than a caption takes in any language, so it only ends a reply that rambles.

_FILE = tomllib.loads(FILES["instructions.toml"])
LOOKING: str = _FILE["looking"]
REWORDING: str = _FILE["rewording"]
SHIPPED: Mapping[str, Mapping[str, Any]] = _FILE["styles"]

_WRITTEN_FROM_WORDS = Style(
    adapter=None,
    blank_caption="A blank {} picture.",
    decoding=Decoding({"num_beams": 1, "max_new_tokens": MAX_NEW_TOKENS}),
    checks=(),
)


def shipped_style(name: str) -> Style:
    entry = SHIPPED[name]
    words = entry.get("words")
    return replace(
        _WRITTEN_FROM_WORDS,
        name=name,
        instruction=entry["instruction"],
        format=entry.get("format", "sentence"),
        length=Length(None if words is None else tuple(words), entry.get("chars")),
        blank_caption=entry.get("blank_caption", _WRITTEN_FROM_WORDS.blank_caption),
    )


def brief_instruction(instruction: str) -> str | None:
    """One line that asks for the same, if the instruction is a shipped style's."""
    return next((entry["brief"] for entry in SHIPPED.values() if entry["instruction"] == instruction), None)


def described_style(name: str | None, description: str) -> Style:
    instruction = _FILE["described"].replace("{}", description.rstrip(". ") + ".")
    return replace(_WRITTEN_FROM_WORDS, name=name, instruction=instruction)


def free_style(instruction: str) -> Style:
    """Words that are passed on as they are, since they need not ask for a caption at all."""
    return replace(_WRITTEN_FROM_WORDS, text=instruction, instruction=instruction)


@dataclass(frozen=True)
class InstructedStyles(Styles):
    """A checkpoint's styles for a chat model. Those that only its own weights can write keep their adapter."""

    @classmethod
    def of(cls, by_name: Mapping[str, Style], has_editor: bool) -> Self:
        return cls({name: _for_chat_model(name, style) for name, style in by_name.items()}, has_editor)

    def named(self, name: str | None) -> Style:
        return shipped_style("factual") if name is None else super().named(name)

    def instructed(self, instruction: str) -> Style:
        return replace(free_style(instruction), name=INSTRUCTED)


def _for_chat_model(name: str, style: Style) -> Style:
    if style.is_editors_voice:  # A user's own, even under a shipped name.
        return style
    if style.instruction and style.rewords is None:
        converted = described_style(name, style.instruction)
    elif name in SHIPPED and not style.instruction:
        converted = shipped_style(name)
    elif style.text:
        converted = free_style(style.text)
    else:
        return style
    # With `rewords` it takes a `draft`, as it does without a writer.
    return replace(converted, name=name, rewords=style.rewords, never_of_people=style.never_of_people)
