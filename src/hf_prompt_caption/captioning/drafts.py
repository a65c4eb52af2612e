"""The plain caption that a voice rewords: asking for one, and taking from it what the voice needs."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ..generation.processors.steering import VoiceWords
from ..modeling.style import Adapter
from ..text.constraints import BannedWords
from ..text.names import NameFinder
from ..text.sentences import as_sentence, split_words
from ..text.shortening import shorter_captions
from ..text.wording import Wording
from ..text.words import FUNCTION_WORDS, ING_NOUNS, PERSONS
from .records import Request
from .styles import FALSE_LABELS, Styles

_DRAFT_SEARCH = {"num_beams": 4, "num_return_sequences": 1, "do_sample": False}
_KEPT_THINGS = 2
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
    return replace(
        request,
        style=replace(drafter, adapter=adapter, steering=steering, rewords=None, cues={}, checks=checks),
        opening="",
        facts=request.facts if adapter is None else {},  # An adapter's caption is named afterwards.
        wording=Wording(banned_words=request.wording.banned_words),
        strength=1.0,
        constraints=tuple(one for one in request.constraints if not isinstance(one, BannedWords)),
        attempt=0,
        generate_kwargs=_DRAFT_SEARCH,
    )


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
    fitting = [phrase for start in starts for phrase in shorter_captions(start, False) if _stands_alone(phrase, room)]
    things = set(split_words(cue)) - FUNCTION_WORDS - PERSONS
    with_the_thing = [phrase for phrase in fitting if things.intersection(split_words(phrase))]
    return next(iter(with_the_thing or fitting), None)


def _stands_alone(phrase: str, most_words: int) -> bool:
    words = split_words(phrase)
    if not 2 <= len(words) <= most_words or words[-1] in FUNCTION_WORDS:
        return False
    return not words[-1].endswith("ing") or words[-1] in ING_NOUNS
