"""Making a prompt from a request and the facts that were read. Nothing here runs a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..generation.rows import SearchSettings
from ..text.constraints import BannedWords, Constraint, Guard, Length, Limits, RequiredNames
from .drafts import main_words, short_phrase
from .records import Fact, Prompt, Request
from .styles import FITS_LENGTH, PLAIN_STYLE, Styles, mixed_length


class _Start(NamedTuple):
    """What a search begins with."""

    reworded: str | None  # The words that take the picture's place.
    opening: str
    cues: Sequence[Fact]


def make_prompt(request: Request, facts: Sequence[Fact], styles: Styles) -> Prompt:
    style, length = request.style, request.style.length
    cues = [fact for fact in facts if fact.kind == "cue"]
    start = _start_of_mix(request, cues)
    if start is None:
        start = _Start(_words_to_reword(request), request.opening, cues)
        if FITS_LENGTH in style.checks:  # It writes freely, and `check_length` sends a miss to the editor.
            length = Length(chars=length.chars)

    return Prompt(
        picture=request.picture,
        settings=_settings(request, length),
        adapter=style.adapter,
        hard_prompt=_hard_prompt(request, facts, start.cues, styles),
        instruction=style.instruction if style.adapter is None else "",
        facts=tuple(facts),
        reworded=start.reworded,
        tiles=request.tiles,
        opening=start.opening,
        language=request.language,
        constraints=_constraints(request, facts, length),
        steering=style.steering,
        strength=request.strength,
        style=style,
        draft=request.draft,
    )


def plain_request(request: Request, styles: Styles) -> Request | None:
    """What a style is set against, at a strength other than 1."""
    if request.strength == 1:
        return None
    plain = styles.named(PLAIN_STYLE)
    return replace(request, style=replace(plain, rewords=None), draft=None, strength=1.0)


def _words_to_reword(request: Request) -> str | None:
    if request.draft is None:
        return None
    return request.draft.text if request.style.rewords_sentences else main_words(request.draft.text)


def _start_of_mix(request: Request, cues: Sequence[Fact]) -> _Start | None:
    """A voice at a length opens with its draft's words, and its cue's remark completes them. None leaves it free.

    Left to begin as it likes, a voice drops a long draft's details, and joins a short one with "is".
    """
    style, draft = request.style, request.draft
    if not cues or draft is None or not draft.text or not style.rewords_sentences:
        return None
    if request.opening or request.entities or request.wording.is_banned(draft.text):
        return None
    cue = cues[0]
    if mixed_length(style) == "long" and cue.note:
        return _Start(draft.text, draft.text.rstrip("."), cues)
    if mixed_length(style) == "short" and style.brief_remarks.get(cue.text):
        return _short_start(draft.text, cue.text, style.brief_remarks[cue.text])
    return None


def _short_start(draft: str, cue: str, brief_remark: str) -> _Start | None:
    """As in "A cup of coffee," before "bitter and cold"."""
    phrase = short_phrase(draft, cue, brief_remark)
    if phrase is None:
        return None
    subject = phrase.rstrip(".")
    # The cue is put in the draft's own words, since the voice would add the cue's to them.
    return _Start(phrase, f"{subject},", [Fact("cue", subject.lower(), note=brief_remark)])


def _hard_prompt(request: Request, facts: Sequence[Fact], cues: Sequence[Fact], styles: Styles) -> str:
    parts = []
    if not request.style.rewords_sentences:  # A whole draft already has whichever entities were worth naming.
        names = [fact.text for fact in facts if fact.kind == "object"]
        parts.append(request.retrieval.hard_prompt(names or styles.no_entities))
    parts += [f"Cue: {cue.text}; {cue.note}." if cue.note else f"Cue: {cue.text}." for cue in cues]
    parts.append(request.style.text or "")
    return " ".join(part for part in parts if part)


def _settings(request: Request, length: Length) -> SearchSettings:
    decoding = request.style.decoding
    if length.required:
        decoding = replace(decoding, narrowing_search=True)
    generate_kwargs = decoding.settings(request.generate_kwargs)
    seed = request.seed if generate_kwargs["do_sample"] else None
    return SearchSettings(generate_kwargs, decoding.narrows(generate_kwargs), seed)


def _constraints(request: Request, facts: Sequence[Fact], length: Length) -> tuple[Constraint, ...]:
    style, wording = request.style, request.wording
    constraints: list[Constraint] = list(request.constraints)
    if length.words or length.chars:
        constraints.append(length)
    if wording.max_words or wording.max_chars:
        constraints.append(Limits(wording))
    if wording.banned_words:
        constraints.append(BannedWords(wording.banned_words))
    if style.never_of_people:
        constraints.append(Guard(style.never_of_people))
    names = tuple(fact.text for fact in facts if fact.required)
    if names:
        constraints.append(RequiredNames(names, style.steering.entity_bonus))
    return tuple(constraints)
