"""`Style`: everything about a caption style except its weights, and its form in `style.json`."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, Self

from ..checks import check_count
from ..generation.decoding import Decoding
from ..generation.processors.steering import Steering, VoiceWords, WordPooling, check_words
from ..processing.tiles import check_tiles
from ..text.constraints import Length
from ..text.guard import UNKIND_WORDS
from .cues import check_cues

RETRY_CHECKS = ("made_up_words", "missing_names", "rival_subject")  # See `captioning.checks`.
SHAPES = ("after", "apart", "before", "within", "short")  # Where a voice's remark stands, beside the scene.
_MODEL_SIGNS = ("surprise", "worst", "entropy", "content", "worst_content")
SIGNS = (  # See `writers.evidence` and `writers.two_models`.
    *("bias", "match", "words", "repeats", "read", "quotes", "draft", "second", "rank", "agreement", "asked_second"),
    *_MODEL_SIGNS,
    *(f"second_{name}" for name in _MODEL_SIGNS),
)

# A name is also a folder's name, on any system.
_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)\w[\w+-]{0,63}", re.IGNORECASE)


def check_style_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r:.80} cannot name a style. Use up to 64 letters, digits, '_', '-' and '+', "
            "and none of Windows' device names, such as 'aux'."
        )


class Adapter(NamedTuple):
    """Which of a model's weights write a style, by their names in its `StyleBank`. With none, the backbone does."""

    prompt: str | None = None
    lora: str | None = None
    cues: str | None = None  # The vectors of its cues.


@dataclass(frozen=True)
class Rewording:
    """A voice rewords a draft that another style wrote, and unless it `continues` does not see the picture."""

    style: str  # The one that drafts; "" for the voice's own prompt.
    whole_sentence: bool = False  # Whether it reads the draft as it is, or only its main words.
    from_editor: bool = False  # Whether its LoRA began as the editor's, and so has never seen a picture.
    lends_lora: bool = False  # Whether a drafter with no second model writes with this voice's LoRA, and not its own.
    continues: bool = False  # Whether it keeps the draft as its opening, and only adds a closing phrase.


@dataclass(frozen=True)
class Style:
    name: str | None = None  # None is the backbone as it is.
    description: str = ""
    instruction: str = ""  # The style in words, for a writer that follows instructions.
    adapter: Adapter | None = field(default_factory=Adapter)  # None leaves it to such a writer.
    text: str | None = None  # A manual style's words in the hard prompt, which may be none; None for a learned style.

    format: Literal["sentence", "keywords"] = "sentence"
    length: Length = field(default_factory=Length)
    tiles: int = 1  # The most that the pipeline reads for it.
    blank_caption: str | None = None  # For a picture that shows nothing, with {} for its colour.
    rewords: Rewording | None = None
    reads: tuple[str, ...] = ()  # What it has learned to read in its hard prompt: "writing", "context" or "known".
    second_style: str | None = None  # The second model's style whose captions compete with its own.
    choice: Mapping[str, float] = field(default_factory=dict)  # The weights by which one of those is chosen.
    lead: Mapping[str, float] = field(default_factory=dict)  # The second model's own `calibration`, if it writes first.

    cues: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # What can be seen, and the remarks on it.
    shapes: tuple[str, ...] = ()  # Of `SHAPES`, if it has learned them. Each caption draws its shape, and its cue.
    brief_remarks: Mapping[str, str] = field(default_factory=dict)  # By cue, for a short caption.
    cue_encoder: str | None = None  # Names the weights that embedded them.

    decoding: Decoding = field(default_factory=Decoding)
    steering: Steering = field(default_factory=Steering)
    never_of_people: tuple[str, ...] = UNKIND_WORDS
    checks: tuple[str, ...] = RETRY_CHECKS
    sure_entity: float | None = None  # The score from which a retrieved name may overrule a rival subject.
    calibration: Mapping[str, float] = field(default_factory=dict)  # The weights that give its `confidence`.

    training: tuple[Mapping[str, Any], ...] = ()  # Each run's data, terms and settings, in order.
    fingerprint: Mapping[str, Any] | None = None  # What the prompt was learned on.

    @property
    def rewords_sentences(self) -> bool:
        return self.rewords is not None and self.rewords.whole_sentence

    @property
    def continues_draft(self) -> bool:
        return self.rewords is not None and self.rewords.continues

    @property
    def is_editors_voice(self) -> bool:
        return self.rewords is not None and self.rewords.from_editor

    def to_dict(self) -> dict[str, Any]:
        stored = asdict(self)
        del stored["adapter"], stored["length"]["required"]
        return stored

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Raises a TypeError, ValueError or KeyError if it is not a sound style."""
        steering = dict(stored["steering"])
        pooling = steering["word_pooling"]
        steering["word_pooling"] = WordPooling(**pooling | {"words": _as_tuple(pooling["words"])})
        steering["voice_words"] = VoiceWords(**steering["voice_words"])
        parts = {
            "text": stored["text"],
            "length": Length(_as_tuple(stored["length"]["words"]), stored["length"]["chars"]),
            "rewords": Rewording(**stored["rewords"]) if stored.get("rewords") else None,
            "cues": check_cues(stored.get("cues", {})),
            "shapes": _as_tuple(stored.get("shapes", ())),
            "brief_remarks": {
                seen: "".join(remarks) for seen, remarks in check_cues(stored.get("brief_remarks", {})).items()
            },
            "decoding": Decoding(**stored["decoding"]),
            "steering": Steering(**steering),
            "never_of_people": _as_tuple(stored["never_of_people"]),
            "reads": _as_tuple(stored.get("reads", ())),
            "checks": _as_tuple(stored["checks"]),
            "training": tuple(stored.get("training", ())),
        }
        style = cls(**{**stored, **parts})
        _check(style)
        return style


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _check(style: Style) -> None:
    words = style.length.words
    if words is not None and [type(count) for count in words] != [int, int]:
        raise TypeError(f"A length's words must be the least and the most, not {words!r:.80}.")
    if style.length.chars is not None:
        check_count("A length's chars", style.length.chars, 1)
    if style.rewords is not None and not isinstance(style.rewords.style, str):
        raise TypeError(f"A style rewords the style of some name, not {style.rewords.style!r:.80}.")
    if style.format not in ("sentence", "keywords"):
        raise ValueError(f"format must be 'sentence' or 'keywords', not {style.format!r:.80}.")
    if not isinstance(style.sure_entity, float | None):
        raise TypeError(f"sure_entity must be a score from 0.0 to 1.0, not {style.sure_entity!r:.80}.")
    if not isinstance(style.blank_caption, str | None):
        raise TypeError(f"blank_caption must be text, not {style.blank_caption!r:.80}.")
    check_tiles(style.tiles)
    check_words("never_of_people", style.never_of_people)
    check_words("checks", style.checks)
    check_words("reads", style.reads)
    check_words("shapes", style.shapes)
    for name, weights in (("calibration", style.calibration), ("choice", style.choice), ("lead", style.lead)):
        if not _weighs_signs(weights):
            raise ValueError(f"{name} must give a number for some of {', '.join(SIGNS)}, not {weights!r:.80}")


def _weighs_signs(weights: object) -> bool:
    if not isinstance(weights, Mapping) or not weights.keys() <= set(SIGNS):
        return False
    return all(isinstance(weight, int | float) and math.isfinite(weight) for weight in weights.values())
