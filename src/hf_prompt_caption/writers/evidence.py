"""How sure the models are of a picture's captions: the signs that a style's `choice` and `calibration` weigh."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from ..captioning.encoder import PictureEncoder
from ..captioning.records import Candidate, Prompt
from ..generation.processors.quotations import SURE
from ..processing.processor import pad_labels
from ..text.sentences import RUN, quotations, split_words
from ..text.words import FUNCTION_WORDS
from .local import LocalWriter

_USUAL_MATCH = 0.1  # SigLIP's cosine of a caption with its picture, for a model that has no SigLIP.
_CANDIDATES_TOGETHER = 8  # The logits of a hundred long samples would take gigabytes.
_POOLS_TOGETHER = 8

Signs = dict[str, float]


@dataclass(frozen=True)
class TokenScores:
    """From a model's own probabilities, without any steering."""

    pieces: list[str]
    surprises: list[float]
    entropies: list[float]

    def signs(self) -> Signs:
        """The sums are on a log scale, to suit any length."""
        content = [
            surprise
            for piece, surprise in zip(self.pieces, self.surprises, strict=True)
            if set(split_words(piece)) - FUNCTION_WORDS
        ] or [0.0]
        return {
            "surprise": math.log1p(sum(self.surprises)),
            "entropy": math.log1p(sum(self.entropies)),
            "worst": max(self.surprises),
            "content": sum(content) / len(content),
            "worst_content": max(content),
        }


class Pool(NamedTuple):
    prompt: Prompt
    candidates: Sequence[Candidate]


def token_scores(writer: LocalWriter, prompt: Prompt, candidates: Sequence[Candidate]) -> list[TokenScores]:
    """Those of each candidate as an answer to this prompt, after the prompt's opening."""
    found = []
    for start in range(0, len(candidates), _CANDIDATES_TOGETHER):
        found += _scores_in_one_pass(writer, [Pool(prompt, candidates[start : start + _CANDIDATES_TOGETHER])])[0]
    return found


def scores_of_pools(writer: LocalWriter, pools: Sequence[Pool]) -> list[list[TokenScores]]:
    """As `token_scores`, for the few candidates of each of several pictures."""
    found = []
    for start in range(0, len(pools), _POOLS_TOGETHER):
        found += _scores_in_one_pass(writer, pools[start : start + _POOLS_TOGETHER])
    return found


@torch.no_grad()
def _scores_in_one_pass(writer: LocalWriter, pools: Sequence[Pool]) -> list[list[TokenScores]]:
    prompts = [pool.prompt for pool in pools]
    written = [
        [writer.tokens(candidate)[len(given.opening) :] for candidate in pool.candidates]
        for pool, given in zip(pools, writer.decoder_inputs(prompts), strict=True)
    ]
    logits = writer.logits(prompts, pad_labels(written)).cpu()
    of_each = iter(logits.split([len(tokens) for own in written for tokens in own]))
    return [[_scores(writer, tokens, next(of_each)) for tokens in own] for own in written]


def _scores(writer: LocalWriter, tokens: list[int], logits: torch.Tensor) -> TokenScores:
    pieces = [writer.model.backbone.tokenizer.decode([token], skip_special_tokens=True) for token in tokens]
    scores = logits.log_softmax(-1)
    surprises = -scores[range(len(tokens)), tokens]
    entropies = -(logits.softmax(-1) * scores).nansum(-1)  # A token that is ruled out gives 0 times infinity.
    return TokenScores(pieces, surprises.tolist(), entropies.tolist())


def with_signs(writer: LocalWriter, prompt: Prompt, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Add what the checkpoint's own models and readers make of each."""
    pairs = zip(candidates, token_scores(writer, prompt, candidates), strict=True)
    scored = [replace(one, signs={**one.signs, **own.signs()}) for one, own in pairs]
    return list(with_reader_signs(writer, [Pool(prompt, scored)])[0].candidates)


def with_reader_signs(writer: LocalWriter, pools: Sequence[Pool]) -> list[Pool]:
    """Only the signs that need no backbone."""
    signed = []
    for (prompt, candidates), matches in zip(pools, _matches(writer, pools), strict=True):
        own = [
            replace(candidate, signs={**candidate.signs, "match": match, **_text_signs(prompt, candidate)})
            for candidate, match in zip(candidates, matches, strict=True)
        ]
        signed.append(Pool(prompt, own))
    return signed


def _matches(writer: LocalWriter, pools: Sequence[Pool]) -> list[list[float]]:
    retriever, pictures = writer.model.retriever, [pool.prompt.picture for pool in pools]
    PictureEncoder(writer.model).embed(pictures)
    are_embedded = all("image_embeds" in picture.encodings for picture in pictures)
    if retriever is None or retriever.model.config.model_type != "siglip" or not are_embedded:
        return [[_USUAL_MATCH] * len(pool.candidates) for pool in pools]
    vectors = retriever.embed_quickly([one.text.lower() for pool in pools for one in pool.candidates])
    return [
        (own @ picture.encodings["image_embeds"].float().cpu()).tolist()
        for own, picture in zip(vectors.split([len(pool.candidates) for pool in pools]), pictures, strict=True)
    ]


def _text_signs(prompt: Prompt, candidate: Candidate) -> Signs:
    read = {word for fact in prompt.facts if fact.kind == "writing" for word in split_words(fact.text)}
    words = [word for word in split_words(candidate.text) if word not in FUNCTION_WORDS]
    return {
        "bias": 1.0,
        "words": math.log1p(len(words)),
        "repeats": float(len(words) - len({word[:4] for word in words})),
        "read": sum(word in read for word in words) / max(len(words), 1),
        "quotes": float(bool(quotations(candidate.text))),
    }


def unsure_words(writer: LocalWriter, prompt: Prompt, candidate: Candidate) -> set[str]:
    """The words, case-folded, that have a token of which the writer was not sure."""
    (scores,) = token_scores(writer, prompt, [candidate])
    text = "".join(scores.pieces)
    unsure = [surprise > -SURE for piece, surprise in zip(scores.pieces, scores.surprises, strict=True) for _ in piece]
    sure = {word[0].casefold() for word in RUN.finditer(text) if not any(unsure[word.start() : word.end()])}
    return set(RUN.findall(candidate.text.casefold())) - sure
