"""A chat model cannot be steered, so its reply is checked, and asked for again with the flaw named."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..captioning.checks import with_flaw
from ..captioning.records import Candidate, Flaw, Request
from ..text.constraints import BannedWords, Guard
from ..text.languages import count_words, has_unspaced_script, is_english, language_name, looks_english
from ..text.names import is_said
from ..text.replies import is_refusal
from ..text.sentences import ends_in_mid_phrase, split_words, whole_sentences, without_quotations
from ..text.shortening import keyword_lists, shorter_captions
from .messages import ECHO, Rejected, instruction_words

MAX_TRIES = 3
_RUN = 3  # Words. A reply repeats its instruction if most of its runs are there.
_ECHOED_SHARE = 0.6
_ONLY_A_LENGTH = re.compile(r"(length: )?(at most |about )?\d+( to \d+)?( words?| characters?)?\.?", re.IGNORECASE)
_MOST_WORDS_IN_A_KEYWORD = 8


def ask_again(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    best = candidates[0]
    if best.problem:
        return list(candidates)
    unusable = _why_no_caption(request, best)
    problem = unusable or " ".join([*_flaws(request, best.text), *_missing(request.entities or (), best.text)])
    if not problem:
        return list(candidates)
    if len(_rejected(request)) + 1 >= MAX_TRIES:
        return with_flaw(candidates, Flaw(problem))
    rejected = Rejected(best.text, problem, is_caption=unusable is None)
    return with_flaw(candidates, Flaw(problem, replace(request, constraints=(*request.constraints, rejected))))


def settle(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    """After the last try: the latest reply that is sound once shortened, or else no caption and the reason.

    A caption may still lack one of `entities`, which its result then lists.
    """
    best = candidates[0]
    if best.prompt is None or not (best.flaws or best.problem):
        return [best]
    texts = [one.text for one in best.prompt.constraints if isinstance(one, Rejected) and one.is_caption]
    if not best.problem and _why_no_caption(request, best) is None:
        texts.append(best.text)
    for text in reversed(texts):
        fitting = next((one for one in _beginnings(request, text) if not any(_too_long(request, one))), "")
        is_caption = _why_no_caption(request, Candidate(fitting, best.prompt)) is None
        if is_caption and not any(_flaws(request, fitting)):
            return [Candidate(fitting, best.prompt)]
    if best.problem:
        return [best]
    problem = f"The writer gave no {request.style.name} caption in {MAX_TRIES} tries. {best.flaws[0].problem}"
    if best.text:
        problem += f" Its last reply was {best.text[:200]!r}."
    return [Candidate("", best.prompt, problem=problem)]


def required_facts(request: Request) -> list[str]:
    return [text for key, text in request.facts.items() if key != "context"]


def lacking(names: Sequence[str], text: str) -> list[str]:
    return [name for name in names if not _has(name, text)]


def _rejected(request: Request) -> list[Rejected]:
    return [one for one in request.constraints if isinstance(one, Rejected)]


def _why_no_caption(request: Request, candidate: Candidate) -> str | None:
    text, is_free = candidate.text, request.style.text is not None
    if not is_free and candidate.prompt is not None and _is_echo(text, instruction_words(candidate.prompt)):
        return ECHO
    if candidate.cut_off:
        return "It was cut off at the limit of tokens, and must be shorter."
    if not split_words(text):
        return "It was empty."
    if is_refusal(text):
        return "It was a refusal, and no caption."
    if is_free:
        return None
    has_stop = text.endswith((".", "!", "?"))
    if (
        request.style.format == "sentence"
        and is_english(request.language)
        and not has_stop
        and ends_in_mid_phrase(text)
    ):
        return "It stopped in mid-sentence."
    return None


def _is_echo(text: str, instruction: str) -> bool:
    if _ONLY_A_LENGTH.fullmatch(text):
        return True
    runs, told = _runs(text), set(_runs(instruction))
    return bool(runs) and sum(run in told for run in runs) >= _ECHOED_SHARE * len(runs)


def _runs(text: str) -> list[tuple[str, ...]]:
    words = split_words(text)
    return [tuple(words[start : start + _RUN]) for start in range(len(words) - _RUN + 1)]


def _flaws(request: Request, text: str) -> Iterator[str]:
    """Those with which it cannot be a caption."""
    style, words = request.style, count_words(text)
    yield from _too_long(request, text)
    if style.length.words is not None and words < style.length.words[0]:
        yield f"It has {words} words, and must have at least {style.length.words[0]}."
    if style.format == "keywords" and max(map(count_words, text.split(","))) > _MOST_WORDS_IN_A_KEYWORD:
        yield "It is a sentence, and must be keywords between commas."
    if not text.casefold().startswith(request.opening.casefold()):
        yield f'It must begin with "{request.opening}".'
    yield from _missing(required_facts(request), text)
    yield from _banned(request.wording.banned_words, text)

    own_words = text  # A name that the user gave is neither an insult nor English.
    for name in [*required_facts(request), *(request.entities or ())]:
        own_words = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", _stand_in, own_words, flags=re.IGNORECASE)
    if is_english(request.language):
        unkind = Guard(style.never_of_people).flaw(own_words)
        if unkind:
            yield unkind
    elif looks_english(without_quotations(own_words).replace("Name", "")):
        yield f"It is in English, and must be in {language_name(request.language)}."


def _stand_in(name: re.Match[str]) -> str:
    """A single word stays, so that the guard still finds "an ugly girl" where "girl" is an entity."""
    return "Name" if name[0].istitle() and " " in name[0] else name[0]


def _too_long(request: Request, text: str) -> Iterator[str]:
    length, words = request.style.length, count_words(text)
    if length.words is not None and words > length.words[1]:
        yield f"It has {words} words, and may have at most {length.words[1]}."
    elif length.chars is not None and len(text) > length.chars:
        yield f"It has {len(text)} characters, and may have at most {length.chars}."
    elif not request.wording.fits(text):
        yield "It is a little too long."


def _missing(names: Sequence[str], text: str) -> Iterator[str]:
    for name in lacking(names, text):
        yield f'It lacks the words "{name}".'


def _banned(words: tuple[str, ...], text: str) -> Iterator[str]:
    flaw = BannedWords(words).flaw(text) if words else None
    if flaw:
        yield flaw
    else:
        yield from (f'It has the banned word "{one}".' for one in words if has_unspaced_script(one) and one in text)


def _has(name: str, text: str) -> bool:
    name, text = (unicodedata.normalize("NFC", one).replace("\u2019", "'") for one in (name, text))
    return is_said(name, text) or (has_unspaced_script(text) and name.lower() in text.lower())


def _beginnings(request: Request, text: str) -> Iterator[str]:
    """The text, and then ever less of it. Phrases can be found only in English."""
    yield text
    if request.style.format == "keywords":
        yield from keyword_lists(text, cut_off=False)
        return
    sentences = text
    while sentences := whole_sentences(sentences[:-1]):
        yield sentences
    if is_english(request.language):
        yield from shorter_captions(text, cut_off=False)
