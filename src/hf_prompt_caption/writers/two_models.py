"""Writing with the backbone and the second model, each of which also judges the other's captions."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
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
from .evidence import Pool, TokenScores, scores_of_pools, with_reader_signs, with_signs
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
        leads = self._leads([Pool(prompts[i], found) for i, found in theirs.items()])
        answers = {i: list(pool.candidates) for i, pool in zip(theirs, leads, strict=True) if self._is_sure(*pool)}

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

    def _leads(self, theirs: Sequence[Pool]) -> list[Pool]:
        pools = [
            Pool(prompt, [_in_pool(prompt, candidate, rank, is_second=True) for rank, candidate in enumerate(found)])
            for prompt, found in theirs
        ]
        return with_reader_signs(self.local, self._judged_by_second(pools)) if pools else []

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
        (judged,) = self._judged_by_second([Pool(prompt, list(pool.values()))])
        return with_signs(self.local, *judged)

    def _judged_by_second(self, pools: Sequence[Pool]) -> list[Pool]:
        """It scores the words, and not the marks that it could not have written."""
        second = self._second()
        assert second is not None
        unmarked = str.maketrans(dict.fromkeys(second.model.backbone.unlearned_marks, " "))
        bare = [
            Pool(_second_prompt(second.model, prompt), [Candidate(one.text.translate(unmarked)) for one in candidates])
            for prompt, candidates in pools
        ]
        return [
            Pool(pool.prompt, list(map(_with_second_signs, pool.candidates, scores)))
            for pool, scores in zip(pools, scores_of_pools(second, bare), strict=True)
        ]


def _with_second_signs(candidate: Candidate, scores: TokenScores) -> Candidate:
    signs = {f"second_{name}": sign for name, sign in scores.signs().items()}
    return replace(candidate, signs={**candidate.signs, **signs})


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
        pixels = _second_processor(second)(images=[picture.image])
        (picture.encodings["second"],) = PictureEncoder(second).pictures(pixels, find_blanks=False)
    seen: Picture = picture.encodings["second"]
    limit = {"max_new_tokens": prompt.settings.generate_kwargs["max_new_tokens"]}
    settings = SearchSettings(style.decoding.settings(limit), narrowing=True)
    return _for_several(Prompt(seen, settings, style.adapter, constraints=prompt.constraints))


def _second_processor(second: CaptionWeights) -> PromptCaptionProcessor:
    """In 8 bits, where time counts, it looks at a smaller picture."""
    backbone, settings = second.backbone, deepcopy(second.processor_settings)
    if second.runtime.is_int8 and backbone.quick_image_size is not None:
        square = settings["images"]["pixel_values"]
        square["size"] = min(square["size"], backbone.quick_image_size)
    return PromptCaptionProcessor(backbone.tokenizer, settings, backbone.chat_format)


def _agreement(candidate: Candidate, others: Sequence[Candidate]) -> float:
    """The share of its words that the other model also has."""
    words = _stems(candidate.text)
    return len(words & _stems(" ".join(other.text for other in others))) / max(len(words), 1)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in split_words(text) if word not in FUNCTION_WORDS}
