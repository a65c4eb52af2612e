"""The plain caption that a voice rewords: asking for one, and taking from it what the voice needs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..generation.processors.steering import VoiceWords
from ..modeling.style import Adapter
from ..text.constraints import BannedWords, Length
from ..text.headlines import headlines, stands_alone
from ..text.names import NameFinder
from ..text.sentences import as_sentence, split_words
from ..text.shortening import shorter_captions
from ..text.wording import Wording
from ..text.words import FUNCTION_WORDS, PERSONS
from .checks import with_flaw
from .records import Candidate, Flaw, Request
from .styles import AGREED, FALSE_LABELS, PLAIN_STYLE, Styles

_DRAFT_SEARCH = {"num_beams": 4, "num_return_sequences": 1, "do_sample": False}
_KEPT_THINGS = 2
_LEAST_AGREEMENT = 0.8  # On validation photos, hardly any caption was false from there on.
_USUAL_CLOSING = "with a long day still ahead"
_LATER_THING = re.compile(r"(?<= )an? ")


def draft_request(request: Request, styles: Styles) -> Request | None:
    """The request for a voice's draft, or None if it needs none."""
    voice = request.style
    if voice.rewords is None or request.draft is not None:
        return None
    drafter = styles.drafter(voice)
    if drafter is None:
        raise ValueError(f"The style {voice.name!r} rewords the captions of {voice.rewords.style!r}, which is missing.")
    adapter = drafter.adapter
    if adapter is not None and voice.adapter is not None and voice.rewords.lends_lora and drafter.second_style is None:
        # A checkpoint that version 0.1.0 saved drafts with the voice's own LoRA or none, and so keeps its captions.
        lora_reads_pictures = voice.rewords.whole_sentence and not voice.rewords.from_editor
        adapter = Adapter(adapter.prompt, voice.adapter.lora if lora_reads_pictures else None)
    steering = replace(drafter.steering, voice_words=VoiceWords())
    checks = tuple(name for name in drafter.checks if name == FALSE_LABELS)
    if drafter.name != voice.rewords.style == PLAIN_STYLE:
        checks = (*checks, AGREED)
    return replace(
        request,
        style=replace(drafter, adapter=adapter, steering=steering, rewords=None, cues={}, checks=checks),
        opening=request.opening if voice.continues_draft else "",
        facts=request.facts if adapter is None else {},  # An adapter's caption is named afterwards.
        wording=Wording(banned_words=request.wording.banned_words),
        strength=1.0,
        constraints=tuple(one for one in request.constraints if not isinstance(one, BannedWords)),
        attempt=0,
        generate_kwargs={} if voice.continues_draft else _DRAFT_SEARCH,
    )


@dataclass(frozen=True)
class UnconfirmedDraft:
    """A longer draft is more often false. Where the other model lacks its details, the plain one takes its place."""

    styles: Styles

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        if AGREED not in request.style.checks or candidates[0].signs.get("agreement", 1.0) >= _LEAST_AGREEMENT:
            return list(candidates)
        retry = replace(request, style=replace(self.styles.named(PLAIN_STYLE), checks=(FALSE_LABELS,)))
        return with_flaw(candidates, Flaw("The other model does not confirm its details.", retry))


def continued(request: Request) -> str:
    """The opening of a voice that continues its draft: as much of that as leaves room for a closing phrase."""
    draft = request.draft.text if request.draft else ""
    lengths = [Length(words=(1, request.style.length.words[1]))] if request.style.length.words else []

    def has_room(phrase: str) -> bool:
        whole = f"{phrase} {_USUAL_CLOSING}"
        return request.wording.fits(whole) and not any(length.flaw(whole) for length in lengths)

    phrase = next(filter(has_room, [draft, *headlines(draft)]), draft)
    return f"{request.opening if not phrase.startswith(request.opening) else phrase.rstrip('.!? ')},"


def main_words(draft: str) -> str:
    """A style that learned from sentences that were never captions has seen only these of one."""
    return ", ".join(dict.fromkeys(word for word in split_words(draft) if word not in FUNCTION_WORDS))


def main_things(draft: str, vocabulary: Iterable[str]) -> tuple[str, ...]:
    """Not people: in a voice that has no place for them, steering gives "a man-sized suit"."""
    things = [part for part, name in NameFinder(vocabulary).parts(draft) if name and part not in PERSONS]
    return tuple(things[:_KEPT_THINGS])


def short_phrase(draft: str, cue: str, remark: str, most_words: int) -> str | None:
    """The part of a draft that makes a caption of so many words with the cue's brief remark, if any does."""
    room = most_words - len(split_words(remark))
    draft = as_sentence(draft, ended=True)
    # The remark is about the cue's thing, which may come late: "A man standing next to a traffic light".
    starts = [draft, *(as_sentence(draft[found.start() :], ended=True) for found in _LATER_THING.finditer(draft))]
    cuts = [phrase for start in starts for phrase in shorter_captions(start, False)]
    fitting = [phrase for phrase in cuts if stands_alone(phrase) and len(split_words(phrase)) <= room]
    things = set(split_words(cue)) - FUNCTION_WORDS - PERSONS
    with_the_thing = [phrase for phrase in fitting if things.intersection(split_words(phrase))]
    return next(iter(with_the_thing or fitting), None)
