"""Making a prompt from a request and the facts that were read. Nothing here runs a model."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..generation.rows import SearchSettings
from ..text.constraints import BannedWords, Constraint, Guard, Length, Limits, QuotedWords, RequiredNames
from ..text.headlines import headlines
from ..text.sentences import LENGTHS, as_sentence, split_words
from .drafts import continued, main_words, short_phrase
from .records import Fact, Prompt, Request
from .remarks import shape_for
from .styles import FITS_LENGTH, PLAIN_STYLE, Styles, mixed_length

_BEFORE_THE_THING = re.compile(r"^An? [\w -]*?(photo|picture|image|view|close.up|group|couple|bunch) of (?=\w)")
_CONTEXT_CHARS = 160
_SEARCH_KEYS = {"num_beams", "num_return_sequences", "do_sample", "max_new_tokens"}  # That mean the same to any model.


class _Start(NamedTuple):
    """What a search begins with."""

    reworded: str | None  # The words that take the picture's place.
    opening: str
    cues: Sequence[Fact]


def make_prompt(request: Request, facts: Sequence[Fact], styles: Styles) -> Prompt:
    style, length = request.style, request.style.length
    cues = [fact for fact in facts if fact.kind == "cue"]
    start = _Start(None, continued(request), ()) if style.continues_draft else _start_of_mix(request, cues)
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
        second_style=_second_style(request, facts),
        style=style,
        draft=request.draft,
    )


def plain_request(request: Request, styles: Styles) -> Request | None:
    """What a style is set against, at a strength other than 1."""
    if request.strength == 1:
        return None
    plain = styles.named(PLAIN_STYLE)
    opening = continued(request) if request.style.continues_draft else request.opening
    return replace(request, style=replace(plain, rewords=None), draft=None, opening=opening, strength=1.0)


def _words_to_reword(request: Request) -> str | None:
    if request.draft is None:
        return None
    return request.draft.text if request.style.rewords_sentences else main_words(request.draft.text)


def _start_of_mix(request: Request, cues: Sequence[Fact]) -> _Start | None:
    """A voice at a length opens with its draft's words, and its cue's remark completes them. None leaves it free.

    Left to begin as it likes, a voice that knows no shapes makes a verb of a brief remark, and drops a long draft's
    details. One that knows them needs only a draft that leaves room for its remark.
    """
    style, draft = request.style, request.draft
    if not cues or draft is None or not draft.text or not style.rewords_sentences:
        return None
    if request.opening or request.entities or request.wording.is_banned(draft.text):
        return None
    cue = cues[0]
    if style.shapes:
        return _start_with_room(request, draft.text, cue)
    if mixed_length(style) == "long" and cue.note:
        return _Start(draft.text, draft.text.rstrip("."), cues)
    if mixed_length(style) == "short" and style.brief_remarks.get(cue.text):
        return _short_start(draft.text, cue.text, style.brief_remarks[cue.text])
    return None


def _start_with_room(request: Request, draft: str, cue: Fact) -> _Start | None:
    length = request.style.length
    limits = [request.wording.max_words, length.words[1] if length.required and length.words else None]
    most = min(filter(None, limits), default=None)
    if most is None:
        return None
    forms = [as_sentence(draft, ended=True), *headlines(draft, about=cue.text)]
    phrase = next((one for one in forms if len(split_words(f"{one} {cue.note}")) <= most), None)
    if phrase is None:
        return None
    # A brief remark leaves no room for other words, and a search that tries some is forced to run them together.
    is_brief = cue.note == request.style.brief_remarks.get(cue.text)
    return _Start(phrase, f"{phrase} {as_sentence(cue.note, ended=False)}" if is_brief else "", [cue])


def _short_start(draft: str, cue: str, brief_remark: str) -> _Start | None:
    """As in "A cup of coffee," before "bitter and cold"."""
    phrase = short_phrase(_BEFORE_THE_THING.sub("", draft), cue, brief_remark, LENGTHS["short"][1])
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
    if "writing" in request.style.reads:
        blocks = [f'"{fact.text}"' for fact in facts if fact.kind == "writing"]
        parts.append(f"Writing: {', '.join(blocks) or 'none'}.")
    if "context" in request.style.reads and "context" in request.facts:
        parts.append(f"Context: {textwrap.shorten(request.facts['context'], _CONTEXT_CHARS, placeholder='')}")
    if "known" in request.style.reads:
        parts.append(known_text([fact for fact in facts if fact.kind == "known" and fact.required]))
    parts += [f"Cue: {cue.text}; {cue.note}." if cue.note else f"Cue: {cue.text}." for cue in cues]
    if request.style.shapes and request.draft is not None:
        parts.append(f"Shape: {shape_for(request, request.draft.text, cues)}.")
    parts.append(request.style.text or "")
    return " ".join(part for part in parts if part)


def known_text(facts: Sequence[Fact]) -> str:
    """The namer's hard prompt. It has learned to find the role of a bare name, which it is given as a subject."""
    by_role = defaultdict(list)
    for fact in facts:
        by_role["subject" if fact.note == "name" else fact.note].append(fact.text)
    return "\n".join(f"{role.capitalize()}: {', '.join(texts)}" for role, texts in by_role.items())


def _second_style(request: Request, facts: Sequence[Fact]) -> str | None:
    """The second model sees only the picture, and so has no part where the user steers the backbone."""
    search = request.generate_kwargs
    is_steered = request.opening or request.vocabulary or any(fact.kind == "object" and fact.required for fact in facts)
    is_usual = (
        search.keys() <= _SEARCH_KEYS and not search.get("do_sample") and search.get("num_return_sequences", 1) == 1
    )
    if is_steered or not is_usual or request.strength != 1 or (request.tiles or 1) > 1 or request.picture.image is None:
        return None
    return request.style.second_style if request.style.adapter is not None else None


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
    if "writing" in style.reads and "quotations" in style.checks:
        constraints.append(QuotedWords(QuotedWords.words_of(fact.text for fact in facts if fact.kind == "writing")))
    # An adapter's caption gets the known names afterwards, from `Naming`.
    names = tuple(fact.text for fact in facts if fact.required and (fact.kind != "known" or style.adapter is None))
    if names:
        constraints.append(RequiredNames(names, style.steering.entity_bonus))
    return tuple(constraints)
