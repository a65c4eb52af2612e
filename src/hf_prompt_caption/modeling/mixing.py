"""A voice at a length, such as "negative+short"."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..generation.decoding import Decoding
from ..generation.request import Request
from ..text.sentences import LENGTHS, as_sentence, split_words
from ..text.shortening import shorter_captions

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


def brief_draft(model: Any, request: Request, draft: str) -> str | None:
    """For a short caption whose cue has a brief remark: as much of the draft as leaves room for that remark."""
    remarks = model.style_bank[request.style].brief_remarks
    remark = next((remarks.get(seen) for seen in request.cues or ()), None)
    if request.length != "short" or not remark or request.prompt or request.entities:
        return None
    room, draft = LENGTHS["short"][1] - len(split_words(remark)), as_sentence(_FRAMING.sub("", draft), ended=True)
    fitting = (one for one in shorter_captions(draft, False) if len(split_words(one)) <= room)
    return next(fitting, None)
