"""The checks of a voice's caption: that it keeps to its draft, and that it passes no judgement on a person."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..text.constraints import BannedWords, Length, find
from ..text.names import NameFinder
from ..text.plain_words import PLAIN_SHARES
from ..text.sentences import ends_in_mid_phrase, quotations, repeats_itself, split_words
from ..text.shortening import shorter_captions
from ..text.subjects import main_clause, names_person
from ..text.words import COLOURS, FUNCTION_WORDS, LOOKS, PEOPLE, PERSONS
from .checks import with_flaw
from .records import Candidate, Flaw, Request
from .styles import INSTRUCTED, KEEPS_DRAFT, description_text, names_genre

MOST_ATTEMPTS = 3
_STEM = 4
_LEAST_KEPT = 0.4  # Of the draft's words. A short caption may keep fewer.
_LEAST_OF_A_REMARK = 0.7
_MOST_NEW_WORDS = 2
_CALL = re.compile(r"(\S+ ){0,4}?\S+[,:!] ")
_DENIAL = re.compile(r"(?i)\b(not|no|never|nobody|nothing|cannot)\b|n't")
_OWNER_TWICE = re.compile(r"(?i)\b(its (\w+ ){1,2}(on|for|of|in) it|their (\w+ ){1,2}(on|for|of|in) them)\b")
_AS_GOODS = re.compile(r"(?i)\b(sold|sell(s|ing)?|for sale|auction|(good|mint|excellent|used) condition)\b")
_JUDGES = "It passes judgement on a person."


@dataclass(frozen=True)
class KeepsDraft:
    """A voice with shapes then draws another cue, remark and shape. Any other must open as its draft does."""

    things: Sequence[str]  # The vocabulary.

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        if KEEPS_DRAFT not in request.style.checks or request.attempt + 1 >= MOST_ATTEMPTS:
            return list(candidates)
        best = candidates[0]
        if request.style.name == INSTRUCTED and (echoed := _echoed(request, best)):
            retry = replace(_banning(request, echoed), attempt=MOST_ATTEMPTS)
            return with_flaw(candidates, Flaw("It names its style, in place of having it.", retry))
        problem = None if best.draft is None else self._problem(request, best, best.draft.text)
        if best.draft is None or problem is None:
            return list(candidates)
        retry = replace(request, attempt=request.attempt + 1)
        if not request.style.shapes:
            opening = request.opening or _as_the_draft_opens(best.text, best.draft.text)
            retry = replace(request, opening=opening, attempt=MOST_ATTEMPTS)
        return with_flaw(candidates, Flaw(problem, retry))

    def _problem(self, request: Request, caption: Candidate, draft: str) -> str | None:
        text, length = caption.text, request.style.length
        is_cut = caption.cut_off and "max_new_tokens" not in request.generate_kwargs
        if is_cut or repeats_itself(text) or (not caption.cut_off and ends_in_mid_phrase(text)):
            return "It is no whole sentence."
        if caption.cut_off:  # By the user's limit, which would cut any other too.
            return None
        if not set(quotations(text)) <= set(quotations(draft)) and quotations(draft):
            return "It changes a quotation."
        is_short = length.words is not None and length.words[0] == 1
        drafted, kept = _stems(draft), _stems(text)
        if len(drafted & kept) < (1 if is_short else _LEAST_KEPT * len(drafted)):
            return "It loses what its draft said."
        things = [part for part, name in NameFinder(self.things).parts(draft) if name and part not in PERSONS]
        if things and not is_short and not _stems(" ".join(things)) & kept:
            return f"It loses the {things[0]}."
        told = " ".join([request.opening, *(request.entities or ()), *(cue.note for cue in caption.facts("cue"))])
        if changed := _changed_looks(text, draft, told):
            return f"Its draft does not have {changed!r}."
        if request.style.shapes and request.strength >= 1 and (problem := _misworded(caption, drafted, told)):
            return problem
        return Length(words=length.words).flaw(text) if request.style.shapes and length.required else None


def _as_the_draft_opens(caption: str, draft: str) -> str:
    """After any call with which the voice opens, such as "Behold,"."""
    opening = " ".join(draft.rstrip(".").split()[:3])
    call = _CALL.match(caption)
    if call is None or _stems(call[0]) & _stems(draft):
        return opening
    return call[0] + (opening[:1].lower() + opening[1:] if call[0].endswith(", ") else opening)


def _changed_looks(text: str, draft: str, told: str) -> str | None:
    """A colour that is new, or one that has moved to a person, as from "a black and white photo of a man"."""
    given, pairs = set(split_words(f"{draft} {told}")), set(pairwise(split_words(draft)))
    for word, following in pairwise(split_words(text)):
        if word in COLOURS and (word not in given or (following in PERSONS and (word, following) not in pairs)):
            return f"{word} {following}"
    return None


def _misworded(caption: Candidate, drafted: set[str], told: str) -> str | None:
    """A small model that strays far from its remark has lost the sense of it."""
    written, remarked = _stems(caption.text), _stems(" ".join(cue.note for cue in caption.facts("cue")))
    if written <= drafted:
        return "It adds nothing to its draft."
    if len(written & remarked) < _LEAST_OF_A_REMARK * len(remarked):
        return "It loses its remark."
    if any(_DENIAL.search(cue.note) for cue in caption.facts("cue")) and not _DENIAL.search(caption.text):
        return "It says the opposite of its remark."
    if any(_has_stray_pronoun(caption.text, cue.note) for cue in caption.facts("cue")):
        return "It has a pronoun beside what that stands for."
    if remarked and len(written - drafted - _stems(told)) > _MOST_NEW_WORDS:
        return "It has words that neither its draft nor its remark has."
    return None


def _has_stray_pronoun(text: str, remark: str) -> bool:
    """As where "that pizza" has become "it pizza", or "the wheels on that bus" has become "its wheels on it"."""
    named = [word for before, word in pairwise(split_words(remark)) if before in ("that", "the")]
    has_both = any(before == "it" and word in named for before, word in pairwise(split_words(text)))
    return has_both or bool(_OWNER_TWICE.search(text) and not _OWNER_TWICE.search(remark))


def _echoed(request: Request, caption: Candidate) -> list[str]:
    """Two words in a row of a description such as "a movie trailer". An order may well want its words used."""
    if not names_genre((request.style.text or "").removeprefix(description_text(""))):
        return []
    drafted = split_words(caption.draft.text if caption.draft else "")
    said = set(pairwise(split_words(caption.text)))
    pairs = [pair for pair in pairwise(split_words(request.style.text or "")) if pair in said]
    return [word for pair in pairs if FUNCTION_WORDS.isdisjoint(pair) for word in pair if word not in drafted]


def _banning(request: Request, words: Sequence[str]) -> Request:
    earlier = find(request.constraints, BannedWords) or BannedWords(request.wording.banned_words)
    others = [one for one in request.constraints if not isinstance(one, BannedWords)]
    return replace(request, constraints=(BannedWords((*earlier.words, *words)), *others))


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in split_words(text) if word not in FUNCTION_WORDS}


@dataclass(frozen=True)
class Judgements:
    """A word list cannot catch "a sought-after specimen", so the editor is asked what the caption means.

    The voice writes again without the rarer words that it added. After its last attempt comes `draft_if_unkind`.
    """

    judges_a_person: Callable[[str], bool] | None  # None if the editor has not learned to tell.

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        return [self._judged(request, candidate) for candidate in candidates]

    def _judged(self, request: Request, candidate: Candidate) -> Candidate:
        draft = _first_draft(candidate)
        if self.judges_a_person is None or draft is None or not request.style.never_of_people:
            return candidate
        if "streamer" in request.generate_kwargs:  # Its words cannot be taken back.
            return candidate
        if any(cue.note for cue in candidate.facts("cue")):  # The remark is its author's, and banning it garbles it.
            return candidate
        has_people = not PEOPLE.isdisjoint(set(split_words(draft.text)) - LOOKS)  # A cat has a face too.
        # If the editor minds the draft too, it is not the voice's words that it takes amiss.
        judges = has_people and self.judges_a_person(candidate.text) and not self.judges_a_person(draft.text)
        if not judges and not _offers_a_person(candidate.text, draft.text):
            return candidate
        given = set(split_words(" ".join([draft.text, request.opening, *(request.entities or ())])))
        added = [word for word in split_words(candidate.text) if word not in given | FUNCTION_WORDS]
        rare = [word for word in added if word not in PLAIN_SHARES] or added
        retry = replace(_banning(request, rare), attempt=request.attempt + 1)
        is_last = request.attempt + 1 >= MOST_ATTEMPTS
        return replace(candidate, flaws=(Flaw(_JUDGES, None if is_last else retry), *candidate.flaws))


def _offers_a_person(text: str, draft: str) -> bool:
    """As a dealer's voice does with whatever it is shown. The editor does not take that for a judgement."""
    return names_person(main_clause(draft)) and bool(_AS_GOODS.search(text)) and not _AS_GOODS.search(draft)


def draft_if_unkind(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The plain draft takes the place of a caption that still judges a person."""
    chosen = []
    for candidate in candidates:
        draft = _first_draft(candidate)
        if draft is not None and any(flaw.problem == _JUDGES for flaw in candidate.flaws):
            candidate = replace(candidate, text=_within_length(request, draft.text), tokens=None, cut_off=False)
        chosen.append(candidate)
    return chosen


def _within_length(request: Request, draft: str) -> str:
    words = request.style.length.words
    fitting = (text for text in shorter_captions(draft, False) if words and len(split_words(text)) <= words[1])
    return next(fitting, draft)


def _first_draft(candidate: Candidate) -> Candidate | None:
    """The plain one, also where the editor has reworded a voice's caption."""
    draft = candidate.draft
    return draft if draft is None or draft.draft is None else _first_draft(draft)
