"""Putting what the user knows into a finished caption: its subject, place and date, and any proper names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..generation.decoding import Decoding
from ..generation.rows import SearchSettings
from ..modeling.style import Adapter
from ..modeling.style_bank import NAMER
from ..text.constraints import BannedWords
from ..text.names import is_spelled
from ..text.sentences import first_sentence, quotations, repeats_itself, split_words
from ..text.words import FUNCTION_WORDS
from .checks import trim
from .prompts import known_text
from .readers import known_facts
from .records import Candidate, Fact, Prompt, Request, Writer

_SEARCH = Decoding({"num_beams": 3, "num_return_sequences": 3})
_SPARE_TOKENS = 24
_MOST_LOST_WORDS = 3  # Such as "young" and "woman", which a name replaces.
_MOST_NEW_WORDS = 1
_JOINING_WORDS = frozenset({"another", "other", "others", "named", "called", "during"})


@dataclass(frozen=True)
class Naming:
    """A check that rewords. It works on any style's caption, since the namer reads only the words."""

    writer: Writer | None  # One that has the namer's LoRA. Without it, the names go before the caption.
    common_names: Sequence[str] = ()  # The vocabulary. Such a word is no proper name, even with a capital.

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        facts = [fact for fact in known_facts(request, self.writer is not None, self.common_names) if fact.required]
        return [self._named(request, candidate, facts) for candidate in candidates]

    def _named(self, request: Request, candidate: Candidate, facts: Sequence[Fact]) -> Candidate:
        missing = [fact for fact in facts if not is_spelled(fact.text, candidate.text)]
        if not missing or not candidate.text:
            return candidate
        names = ", ".join(fact.text for fact in missing)
        if request.style.format == "keywords":
            return _reworded(request, candidate, f"{names}, {candidate.text}")
        # Within a limit, the caption gives way to the names.
        with_room = replace(request.wording, suffix=f" in {names.replace(', ', ' in ')} {request.wording.suffix}")
        sentence, rest = first_sentence(with_room.shorten(candidate.text, cut_off=False) or candidate.text)
        for text in self._rewordings(request, sentence, missing):
            if _is_faithful(text, sentence, missing) and request.wording.fits(text + rest):
                return _reworded(request, candidate, text + rest)
        return _reworded(request, candidate, f"{names}: {sentence}{rest}")

    def _rewordings(self, request: Request, sentence: str, facts: Sequence[Fact]) -> list[str]:
        if self.writer is None:
            return []
        hard_prompt, banned = known_text(facts), request.wording.banned_words
        limit = {"max_new_tokens": (len(sentence) + len(hard_prompt.encode())) // 2 + _SPARE_TOKENS}
        prompt = Prompt(
            request.picture,
            SearchSettings(_SEARCH.settings(limit), narrowing=True),
            Adapter(lora=NAMER),
            hard_prompt,
            reworded=sentence,
            constraints=(BannedWords(banned),) if banned else (),
        )
        return [candidate.text for candidate in self.writer.write([prompt])[0] if not candidate.cut_off]


def _reworded(request: Request, candidate: Candidate, text: str) -> Candidate:
    (trimmed,) = trim(request, [Candidate(text)])
    return replace(candidate, text=trimmed.text, tokens=None)


def _is_faithful(text: str, sentence: str, facts: Sequence[Fact]) -> bool:
    """Whether it has every name once and as given, and otherwise says what the sentence said."""
    if repeats_itself(text) or len(quotations(text)) < len(quotations(sentence)):
        return False
    rest = text
    for fact in sorted(facts, key=lambda fact: -len(fact.text)):
        if not is_spelled(fact.text, text):
            return False
        rest = rest.replace(fact.text, " ", 1)
    before, after = _stems(sentence), _stems(rest)
    return len(before - after) <= _MOST_LOST_WORDS and len(after - before) <= _MOST_NEW_WORDS


def _stems(text: str) -> set[str]:
    return {word[:4] for word in split_words(text) if word not in FUNCTION_WORDS | _JOINING_WORDS and len(word) > 1}
