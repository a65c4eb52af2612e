"""Making a prompt from a request and the facts that were read. Nothing here runs a model."""

from collections.abc import Sequence
from dataclasses import replace

from ..generation.rows import SearchSettings
from ..text.constraints import BannedWords, Constraint, Guard, Length, Limits, RequiredNames
from .drafts import main_words, short_phrase
from .records import Fact, Prompt, Request
from .styles import FITS_LENGTH, PLAIN_STYLE, Styles, mixed_length


def make_prompt(request: Request, facts: Sequence[Fact], styles: Styles) -> Prompt:
    style = request.style
    opening, reworded = request.opening, None
    cues = [fact for fact in facts if fact.kind == "cue"]
    length = Length(chars=style.length.chars) if FITS_LENGTH in style.checks else style.length

    if request.draft is not None:
        reworded = request.draft.text if style.rewords_sentences else main_words(request.draft.text)
        start = _start_of_mix(request, cues)
        if start is not None:
            # Left to begin as it likes, a voice drops a long draft's details, and joins a short one with "is".
            reworded, opening, length = start, start.rstrip("."), style.length
            if mixed_length(style) == "short":
                # In the draft's own words, since the voice would add the cue's to them.
                cues = [Fact("cue", opening.lower(), note=style.brief_remarks[cues[0].text])]
                opening += ","

    return Prompt(
        picture=request.picture,
        settings=_settings(request, length),
        adapter=style.adapter,
        hard_prompt=_hard_prompt(request, facts, cues, styles),
        instruction=style.instruction if style.adapter is None else "",
        facts=tuple(facts),
        reworded=reworded,
        tiles=request.tiles,
        opening=opening,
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


def _start_of_mix(request: Request, cues: Sequence[Fact]) -> str | None:
    """The words that a voice at a length opens with, so that its cue's remark completes it. None leaves it free."""
    style, draft = request.style, request.draft
    if not cues or draft is None or not draft.text or not style.rewords_sentences:
        return None
    if request.opening or request.entities or request.wording.is_banned(draft.text):
        return None
    if mixed_length(style) == "long" and cues[0].note:
        return draft.text
    if mixed_length(style) == "short" and style.brief_remarks.get(cues[0].text):
        return short_phrase(draft.text, cues[0].text, style.brief_remarks[cues[0].text])
    return None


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
