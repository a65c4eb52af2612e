"""Writing with the backbone and the second model, each of which also judges the other's captions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from ..captioning.encoder import PictureEncoder
from ..captioning.records import Candidate, Picture, Prompt
from ..generation.rows import SearchSettings
from ..modeling.weights import CaptionWeights
from ..processing.processor import PromptCaptionProcessor
from ..text.sentences import quotations, split_words
from ..text.words import FUNCTION_WORDS, PICTURE_KINDS
from .evidence import token_scores, with_signs
from .local import LocalWriter

CANDIDATES = 3  # From each model.
_KIND_WITHIN = 5  # A caption names its picture's kind in so many first words.


@dataclass
class TwoModelWriter:
    """For a prompt with a `second_style`, it gives the candidates of both, with the signs to choose by."""

    local: LocalWriter

    def __post_init__(self) -> None:
        self.supports = self.local.supports

    @torch.no_grad()
    def write(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        model = self.local.model
        if model.second is None or not model.load_options.second_model:
            return self.local.write(prompts)
        written = self.local.write([_for_several(one) if one.second_style else one for one in prompts])
        photos = [i for i, prompt in enumerate(prompts) if prompt.second_style and is_plain_photo(written[i][0].text)]
        second = model.second.on(model.device) if photos else None
        pools = {}
        if second is not None:
            theirs = [_second_prompt(second, prompts[i]) for i in photos]
            rivals = LocalWriter(second)
            for i, prompt, found in zip(photos, theirs, rivals.write(theirs), strict=True):
                pools[i] = self._pool(prompts[i], written[i], rivals, prompt, found)
        return [pools.get(i) or written[i][: prompt.settings.captions] for i, prompt in enumerate(prompts)]

    def _pool(
        self,
        prompt: Prompt,
        ours: Sequence[Candidate],
        rivals: LocalWriter,
        their_prompt: Prompt,
        theirs: Sequence[Candidate],
    ) -> list[Candidate]:
        pool: dict[str, Candidate] = {}
        for own, others, is_second in ((ours, theirs, 0.0), (theirs, ours, 1.0)):
            for rank, candidate in enumerate(own):
                signs = {"asked_second": 1.0, "second": is_second, "rank": float(rank)}
                signs["agreement"] = _agreement(candidate, others)
                tokens = None if is_second else candidate.tokens
                pool.setdefault(candidate.text, replace(candidate, prompt=prompt, tokens=tokens, signs=signs))
        # Each model scores the words, and not the marks that it could not have written.
        unmarked = str.maketrans(dict.fromkeys(rivals.model.backbone.unlearned_marks, " "))
        scores = token_scores(rivals, their_prompt, [Candidate(text.translate(unmarked)) for text in pool])
        judged = [
            replace(one, signs={**one.signs, **{f"second_{name}": sign for name, sign in own.signs().items()}})
            for one, own in zip(pool.values(), scores, strict=True)
        ]
        return with_signs(self.local, prompt, judged)


def _for_several(prompt: Prompt) -> Prompt:
    search = prompt.settings.generate_kwargs
    wanted = {**search, "num_return_sequences": min(CANDIDATES, search["num_beams"])}
    return replace(prompt, settings=replace(prompt.settings, generate_kwargs=wanted))


def is_plain_photo(caption: str) -> bool:
    """The second model knows photos alone, and cannot read. The backbone says when a picture is something else."""
    return not quotations(caption) and PICTURE_KINDS.isdisjoint(split_words(caption)[:_KIND_WITHIN])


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
