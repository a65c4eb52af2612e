"""A voice at a length, such as "negative+short"."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..generation.decoding import Decoding
from ..generation.request import Request
from ..text.sentences import LENGTHS, as_sentence, split_words
from ..text.shortening import shorter_captions
from ..text.words import FUNCTION_WORDS, ING_NOUNS, PERSONS

_LATER_THING = re.compile(r"(?<= )an? ")
_EDITING_SEARCH = {"num_beams": 5}
_FRAMING = re.compile(r"^An? [\w -]*?(photo|picture|image|view|close.up|group|couple|bunch) of (?=\w)")


def split_style(styles: Collection[str], name: Any) -> tuple[str, str | None]:
    """The style that a name stands for, and the length that it is mixed with, if any."""
    if name in styles:
        return name, None
    parts = [part.strip() for part in name.split("+")] if isinstance(name, str) else [name]
    if len(parts) < 2 or any(part not in styles and part not in LENGTHS for part in parts):
        raise ValueError(f"Unknown style {name!r:.80}. This model's styles: {', '.join(styles)}.")
    voices, lengths = ([part for part in parts if (part in LENGTHS) == wanted] for wanted in (False, True))
    if len(voices) != 1 or len(lengths) != 1:
        raise ValueError(
            f"{name!r:.80} cannot be mixed. Join one style with one of {', '.join(LENGTHS)}, as in 'negative+short'."
        )
    return voices[0], lengths[0]


def check_mix(style: str | None, length: str | None, decoding: Decoding) -> None:
    if length is not None and (decoding.keywords or decoding.preferred_words):
        raise ValueError(f"{style!r} cannot be mixed with {length!r}, because it has a length of its own.")


def first_try(model: Any, request: Request, may_edit: bool) -> Request:
    """A voice writes freely if the editor can fit its caption afterwards. Any other style is held to the length."""
    decoding = model.style_bank[request.style].decoding
    check_mix(request.style, request.length, decoding)
    is_voice = decoding.draft_style is not None or bool(decoding.voice_words or decoding.style_words)
    edits = may_edit and is_voice and model.style_bank.editor is not None
    return replace(request, held=request.length is not None and not edits)


def editing_try(asked: Request, text: str) -> Request | None:
    """The request that has the editor fit this caption to its length, or None if it needs no fitting."""
    if asked.length is None or asked.held:
        return None
    least, most = LENGTHS[asked.length]
    return None if least <= len(split_words(text)) <= most else replace(asked, held=True, edited=text.strip())


def decoding_of(model: Any, request: Request) -> Decoding:
    decoding: Decoding = model.style_bank[request.style].decoding
    if request.edited is not None:
        decoding = Decoding(_EDITING_SEARCH, never_of_people=decoding.never_of_people)
    if request.length is None or not request.held:
        return decoding
    return replace(decoding, narrowing_search=True, preferred_words=[*LENGTHS[request.length]])


def drafter_of(model: Any, request: Request) -> str | None:
    """A voice adds words to its draft, so a long caption starts from a medium one."""
    name: str | None = request.decoding.draft_style or request.style
    return "medium" if request.length == "long" and name == "factual" and "medium" in model.styles else name


def fitted_draft(model: Any, request: Request, draft: str) -> str | None:
    """The words that a caption of a length opens with, so that its cue's remark completes it. None leaves it free."""
    style, seen = model.style_bank[request.style], next(iter(request.cues or ()), "")
    if request.prompt or request.entities:
        return None
    if request.length == "long" and style.cues.get(seen):
        return draft
    if request.length != "short" or not (remark := style.brief_remarks.get(seen)):
        return None
    room, draft = LENGTHS["short"][1] - len(split_words(remark)), as_sentence(_FRAMING.sub("", draft), ended=True)
    # The remark is about the cue's thing, which may come late: "A man standing next to a traffic light".
    starts = [draft, *(as_sentence(draft[found.start() :], True) for found in _LATER_THING.finditer(draft))]
    fitting = [one for start in starts for one in shorter_captions(start, False) if _stands_alone(one, room)]
    things = set(split_words(seen)) - FUNCTION_WORDS - PERSONS
    return max(fitting, key=lambda one: bool(things.intersection(split_words(one))), default=None)


def _stands_alone(phrase: str, most_words: int) -> bool:
    *others, last = split_words(phrase) or [""]
    return (
        0 < len(others) < most_words and last not in FUNCTION_WORDS and (not last.endswith("ing") or last in ING_NOUNS)
    )
