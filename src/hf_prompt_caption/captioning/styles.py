"""The styles that can be asked for: a checkpoint's own, and those made from them, such as "negative+short"."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ..generation.decoding import Decoding
from ..generation.processors.steering import Steering
from ..modeling.style import RETRY_CHECKS, Adapter, Rewording, Style
from ..modeling.style_bank import EDITOR, VOICER
from ..text.constraints import Length
from ..text.languages import asks_for_another_language
from ..text.sentences import LENGTHS

PLAIN_STYLE = "factual"  # What a style is at strength 0.
INSTRUCTED = "instruction"  # The style of a result that an instruction asked for.
FITS_LENGTH = "length"  # The check by which a voice writes freely, and the editor then fits its caption to a length.
KEEPS_DRAFT = "keeps_draft"  # The check that a voice says what its draft said.
FALSE_LABELS = "false_labels"  # The check that a caption does not take writing for the picture.
AGREED = "agreed"  # The check that both models have a longer draft's details.

BACKBONE_ALONE = Style(text="", never_of_people=())
_EDITING = Decoding({"num_beams": 5}, narrowing_search=True)
_GENRE = re.compile(r"(an?|like|as) (?!.*\b(of|with|about|that|descriptions?|captions?)\b)", re.IGNORECASE)
_DESCRIBED = {"num_beams": 3, "max_new_tokens": 56, "no_repeat_ngram_size": 3, "length_penalty": 0.5}
PLAIN_STARTS = ("A", "An", "The", "Two", "Three")


@dataclass(frozen=True)
class Styles:
    by_name: Mapping[str, Style]
    has_editor: bool = False
    no_entities: tuple[str, ...] = ()  # What fills the entity template when nothing is retrieved.
    asks_for_manner: Callable[[str], bool] | None = None  # Of an instruction, if the model follows descriptions.
    instructions: str = "any"  # Those that the backbone can follow.
    plain_starts: tuple[int, ...] = ()  # The first token of each of `PLAIN_STARTS`.

    def named(self, name: str | None) -> Style:
        """One of the checkpoint's, or a mix of one with a length."""
        if name is None:
            return BACKBONE_ALONE
        own, length = split_style(self.by_name, name)
        return self.by_name[own] if length is None else self._mixed(self.by_name[own], length, name)

    def _mixed(self, style: Style, length: str, name: str) -> Style:
        """The style with a required length. A voice also gets `check_length`, if there is an editor to retry with."""
        if style.format == "keywords" or style.length.words:
            raise ValueError(f"{style.name!r} cannot be mixed with {length!r}, because it has a length of its own.")
        is_voice = style.rewords or style.steering.voice_words.words or style.steering.word_pooling.words
        checks = (*style.checks, FITS_LENGTH) if is_voice and self.has_editor else style.checks
        required = Length(words=LENGTHS[length], chars=style.length.chars, required=True)
        return replace(style, name=name, length=required, checks=checks)

    def instructed(self, instruction: str) -> Style:
        """A style in plain words. The voicer rewords a draft in a manner, and all else goes to the picture."""
        if self.instructions == "none":
            raise ValueError(
                "This checkpoint's backbone cannot follow an instruction. "
                "Use the `default` checkpoint, or a chat model as `writer` (--writer)."
            )
        if self.instructions == "english" and asks_for_another_language(instruction):
            raise ValueError(
                "This checkpoint reads and writes only English. "
                "For another language, name a chat model as `writer` (--writer), and set `language`."
            )
        is_manner = self.asks_for_manner is not None and (names_genre(instruction) or self.asks_for_manner(instruction))
        if is_manner and PLAIN_STYLE in self.by_name:
            return described(instruction, self.plain_starts)
        return Style(name=INSTRUCTED, text=instruction)

    def drafter(self, voice: Style) -> Style | None:
        """The style whose caption a voice rewords, if the model has it."""
        if voice.rewords is None:
            return None
        name = voice.rewords.style or split_style(self.by_name, voice.name)[0]
        # A voice adds words to its draft, so a long caption starts from a medium one.
        if name == PLAIN_STYLE and mixed_length(voice) == "long" and "medium" in self.by_name:
            name = "medium"
        return self.by_name.get(name)


def split_style(styles: Collection[str], name: object) -> tuple[str, str | None]:
    """The style that a name stands for, and the length that it is mixed with, if any."""
    if isinstance(name, str) and name in styles:
        return name, None
    parts = [part.strip() for part in name.split("+")] if isinstance(name, str) else []
    if len(parts) < 2 or any(part not in styles and part not in LENGTHS for part in parts):
        raise ValueError(f"Unknown style {name!r:.80}. This model's styles: {', '.join(styles)}.")
    lengths = [part for part in parts if part in LENGTHS]
    voices = [part for part in parts if part not in LENGTHS]
    if len(voices) != 1 or len(lengths) != 1:
        raise ValueError(
            f"{name!r:.80} cannot be mixed. Join one style with one of {', '.join(LENGTHS)}, as in 'negative+short'."
        )
    return voices[0], lengths[0]


def mixed_length(style: Style) -> str | None:
    """The name of the length that was mixed into a style."""
    return next(
        (name for name, words in LENGTHS.items() if style.length.required and words == style.length.words), None
    )


def editing_text(task: str) -> str:
    """The editor's hard prompt. `task` is "plain", or a length's name."""
    return f"Make it {task}."


def names_genre(instruction: str) -> bool:
    """As "a tax auditor" does, which the editor may take for a thing to look for. "A list of the tools" does not."""
    return _GENRE.match(instruction) is not None


def description_text(description: str) -> str:
    """The voicer's hard prompt for a manner."""
    return f"Style: {description}"


def described(description: str, plain_starts: Sequence[int]) -> Style:
    """It may not start as its draft does, which is the likeliest way, but brings the style in late or never."""
    return Style(
        name=INSTRUCTED,
        adapter=Adapter(lora=VOICER),
        text=description_text(description),
        rewords=Rewording(PLAIN_STYLE, whole_sentence=True),
        decoding=Decoding(_DESCRIBED | {"begin_suppress_tokens": list(plain_starts)}, narrowing_search=True),
        checks=(*RETRY_CHECKS, KEEPS_DRAFT),
    )


def editor_for(voice: Style) -> Style:
    """The style that fits a voice's caption to the length that the voice is mixed with."""
    return Style(
        name=voice.name,
        adapter=Adapter(lora=EDITOR),
        text=editing_text(str(mixed_length(voice))),
        length=Length(voice.length.words, required=True),
        rewords=Rewording("", whole_sentence=True),
        decoding=_EDITING,
        never_of_people=voice.never_of_people,
    )


def written_once(style: Style) -> Style:
    """For a streamed caption, whose words cannot be taken back."""
    return replace(style, checks=(), blank_caption="", second_style=None)


def prompt_alone(style: Style) -> Style:
    """For `decoding_aids=False`: without its LoRA, draft, cues, steering, guard and checks."""
    return replace(
        written_once(style),
        adapter=style.adapter and Adapter(prompt=style.adapter.prompt),
        length=style.length if style.length.required else Length(),
        rewords=None,
        reads=(),
        shapes=(),
        steering=Steering(entity_bonus=0.0),
        never_of_people=(),
    )
