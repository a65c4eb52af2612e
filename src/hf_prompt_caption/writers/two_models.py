"""Writing with the backbone and the second model, each of which also judges the other's captions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from ..captioning.confidence import log_odds
from ..captioning.encoder import PictureEncoder
from ..captioning.records import Candidate, Picture, Prompt
from ..generation.rows import SearchSettings
from ..modeling.weights import CaptionWeights
from ..processing.processor import PromptCaptionProcessor
from ..text.names import NameFinder
from ..text.plain_words import PLAIN_SHARES
from ..text.sentences import split_words
from ..text.words import FUNCTION_WORDS
from .evidence import token_scores, with_reader_signs, with_signs
from .local import LocalWriter
from .photo_kinds import is_plain_photo, looks_like_photo

CANDIDATES = 3  # From each model.
_LEAST_ODDS = 0.5  # As a logarithm. A lead whose caption is less sure than this is joined by the backbone.


@dataclass
class TwoModelWriter:
    """For a prompt with a `second_style`, it gives the candidates of both, with the signs to choose by.

    In a style with a `lead`, the second model writes first, and alone if it is sure of a photo.
    """

    local: LocalWriter

    def __post_init__(self) -> None:
        self.supports = self.local.supports

    @torch.no_grad()
    def write(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        model = self.local.model
        if model.second is None or not model.load_options.second_model:
            return self.local.write(prompts)
        led = {i: one for i, one in enumerate(prompts) if one.second_style and one.style.lead}
        theirs = self._second_captions({i: one for i, one in led.items() if looks_like_photo(model, one.picture)})
        leads = {i: self._lead(prompts[i], found) for i, found in theirs.items()}
        answers = {i: pool for i, pool in leads.items() if self._is_sure(prompts[i], pool)}

        rest = {i: prompt for i, prompt in enumerate(prompts) if i not in answers}
        written = self.local.write([_for_several(one) if one.second_style else one for one in rest.values()])
        ours = dict(zip(rest, written, strict=True))
        photos = [i for i, prompt in rest.items() if prompt.second_style and is_plain_photo(ours[i][0].text)]
        theirs |= self._second_captions({i: prompts[i] for i in photos if i not in theirs})
        answers |= {i: self._pool(prompts[i], ours[i], theirs[i]) for i in photos if i in theirs}
        return [answers.get(i) or ours[i][: prompt.settings.captions] for i, prompt in enumerate(prompts)]

    def _second(self) -> LocalWriter | None:
        model = self.local.model
        weights = None if model.second is None else model.second.on(model.device)
        return None if weights is None else LocalWriter(weights)

    def _second_captions(self, prompts: Mapping[int, Prompt]) -> dict[int, list[Candidate]]:
        """Empty if the second model is not on this machine."""
        second = self._second() if prompts else None
        if second is None:
            return {}
        written = second.write([_second_prompt(second.model, prompt) for prompt in prompts.values()])
        return dict(zip(prompts, written, strict=True))

    def _lead(self, prompt: Prompt, theirs: Sequence[Candidate]) -> list[Candidate]:
        pool = [_in_pool(prompt, candidate, rank, is_second=True) for rank, candidate in enumerate(theirs)]
        return with_reader_signs(self.local, prompt, self._judged_by_second(prompt, pool))

    def _is_sure(self, prompt: Prompt, pool: Sequence[Candidate]) -> bool:
        """An uncommon word marks a picture unlike those that it learned from, or a guess at somebody's name."""
        best = max(pool, key=lambda candidate: log_odds(prompt.style.choice, candidate.signs))
        parts = NameFinder(self.local.model.require_retriever().names).parts(best.text)
        is_everyday = all(name or part in PLAIN_SHARES for part, name in parts)
        return is_everyday and is_plain_photo(best.text) and log_odds(prompt.style.lead, best.signs) >= _LEAST_ODDS

    def _pool(self, prompt: Prompt, ours: Sequence[Candidate], theirs: Sequence[Candidate]) -> list[Candidate]:
        pool: dict[str, Candidate] = {}
        for own, others, is_second in ((ours, theirs, False), (theirs, ours, True)):
            for rank, candidate in enumerate(own):
                agreeing = replace(candidate, signs={"agreement": _agreement(candidate, others)})
                pool.setdefault(candidate.text, _in_pool(prompt, agreeing, rank, is_second))
        return with_signs(self.local, prompt, self._judged_by_second(prompt, list(pool.values())))

    def _judged_by_second(self, prompt: Prompt, pool: Sequence[Candidate]) -> list[Candidate]:
        """It scores the words, and not the marks that it could not have written."""
        second = self._second()
        assert second is not None
        unmarked = str.maketrans(dict.fromkeys(second.model.backbone.unlearned_marks, " "))
        bare = [Candidate(candidate.text.translate(unmarked)) for candidate in pool]
        scores = token_scores(second, _second_prompt(second.model, prompt), bare)
        return [
            replace(one, signs={**one.signs, **{f"second_{name}": sign for name, sign in own.signs().items()}})
            for one, own in zip(pool, scores, strict=True)
        ]


def _in_pool(prompt: Prompt, candidate: Candidate, rank: int, is_second: bool) -> Candidate:
    signs = {**candidate.signs, "asked_second": 1.0, "second": float(is_second), "rank": float(rank)}
    return replace(candidate, prompt=prompt, tokens=None if is_second else candidate.tokens, signs=signs)


def _for_several(prompt: Prompt) -> Prompt:
    search = prompt.settings.generate_kwargs
    wanted = {**search, "num_return_sequences": min(CANDIDATES, search["num_beams"])}
    return replace(prompt, settings=replace(prompt.settings, generate_kwargs=wanted))


def _second_prompt(second: CaptionWeights, prompt: Prompt) -> Prompt:
    picture, style = prompt.picture, second.style_bank[prompt.second_style]
    if "second" not in picture.encodings and picture.image is not None:
        pixels = PromptCaptionProcessor.from_model(second)(images=[picture.image])
        (picture.encodings["second"],) = PictureEncoder(second).pictures(pixels, find_blanks=False)
    seen: Picture = picture.encodings["second"]
    limit = {"max_new_tokens": prompt.settings.generate_kwargs["max_new_tokens"]}
    settings = SearchSettings(style.decoding.settings(limit), narrowing=True)
    return _for_several(Prompt(seen, settings, style.adapter, constraints=prompt.constraints))


def _agreement(candidate: Candidate, others: Sequence[Candidate]) -> float:
    """The share of its words that the other model also has."""
    words = _stems(candidate.text)
    return len(words & _stems(" ".join(other.text for other in others))) / max(len(words), 1)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in split_words(text) if word not in FUNCTION_WORDS}
