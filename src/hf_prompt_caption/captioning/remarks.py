"""Which of a cue's remarks a voice is given, and the shape of sentence in which it is to word it."""

import math
from collections.abc import Sequence

from ..text.sentences import RUN, split_words
from ..text.subjects import has_verb, names_person, stems, subject_noun, without_framing
from ..text.words import CHILDREN, COURTING, PERSONS
from .records import Fact, Request

_THEY = frozenset({"they", "them", "their", "themselves"})  # In a remark, the picture's people.
_MOST_WORDS_BEFORE_A_VERB = 7  # After more, a remark seems to be about the last of them.
_POINTING = frozenset({"the", "that", "those", "this", "these"})


def remark_for(request: Request, seen: str) -> str:
    """One is drawn from those that suit the draft best. A cue may have none."""
    style = request.style
    remarks = _allowed(request, style.cues.get(seen, ()))
    if request.draft is not None:
        draft = request.draft.text
        remarks = [remark for remark in remarks if not _names_more(remark, seen, draft)] or remarks
        if style.shapes and remarks:
            remarks = _of_the_length(request, draft, remarks, _allowed(request, [style.brief_remarks.get(seen, "")]))
    return request.draw("remark", remarks) if remarks else ""


def _allowed(request: Request, remarks: Sequence[str]) -> list[str]:
    """Those with no banned word, and for a child none on courting."""
    drafted = RUN.findall(request.draft.text.lower()) if request.draft and request.style.shapes else []
    unfit = frozenset() if CHILDREN.isdisjoint(drafted) else COURTING
    unbanned = [remark for remark in remarks if remark and not request.wording.is_banned(remark)]
    return [remark for remark in unbanned if unfit.isdisjoint(RUN.findall(remark.lower()))]


def _names_more(remark: str, seen: str, draft: str) -> bool:
    """Whether it speaks of a part of its cue that the draft lacks, and that so may not be in the picture."""
    lacks_people = not _THEY.isdisjoint(split_words(remark)) and not names_person(draft)
    return lacks_people or bool((stems(remark) & stems(seen)) - stems(draft))


def _of_the_length(request: Request, draft: str, remarks: list[str], brief: list[str]) -> list[str]:
    """Those that bring the draft to the length of a mix and keep within the user's limits, or else the nearest."""
    length = request.style.length
    least, most = length.words if length.required and length.words else (0, math.inf)
    words = {remark: len(split_words(f"{draft} {remark}")) for remark in remarks}
    if max(words.values()) < least:
        return [max(remarks, key=words.__getitem__)]
    in_range = [remark for remark in remarks if least <= words[remark] <= most]
    return [remark for remark in in_range if request.wording.fits(f"{draft} {remark}.")] or brief or remarks


def shape_for(request: Request, draft: str, cues: Sequence[Fact]) -> str:
    """That of a training row, or else one that is drawn from those that suit the draft and the remark.

    Within the scene, a remark attaches to the draft's subject, so only one on that subject may stand there.
    """
    if request.cues and request.cues[0].shape:
        return request.cues[0].shape
    is_limited = request.style.length.required or request.wording.max_words or request.wording.max_chars
    is_free = not is_limited and not request.opening
    suits = {
        "apart": not request.opening,  # The only one that keeps the number of words.
        "after": bool(request.opening) or (is_free and has_verb(draft)),
        "within": is_free and bool(cues) and _is_on_subject(cues[0].note, draft),
    }
    return request.draw("shape", [shape for shape in request.style.shapes if suits.get(shape)] or ["after"])


def _is_on_subject(remark: str, draft: str) -> bool:
    first, *others = split_words(remark) or [""]
    is_far = not has_verb(draft) and len(split_words(draft)) > _MOST_WORDS_BEFORE_A_VERB
    subject = "" if is_far or without_framing(draft) != draft else subject_noun(draft)
    if subject in PERSONS:
        return first == "they"
    return first in _POINTING and bool(stems(subject) & stems(" ".join(others[:1])))
