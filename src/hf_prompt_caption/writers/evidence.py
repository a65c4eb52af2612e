"""How sure the models are of a picture's captions: the signs that a style's `choice` and `calibration` weigh."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from ..captioning.encoder import PictureEncoder
from ..captioning.records import Candidate, Prompt
from ..generation.processors.quotations import SURE
from ..processing.processor import pad_labels
from ..text.sentences import RUN, quotations, split_words
from ..text.words import FUNCTION_WORDS
from .local import LocalWriter

_USUAL_MATCH = 0.1  # SigLIP's cosine of a caption with its picture, for a model that has no SigLIP.
_SCORED_TOGETHER = 8  # The logits of a hundred long samples would take gigabytes.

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


@torch.no_grad()
def token_scores(writer: LocalWriter, prompt: Prompt, candidates: Sequence[Candidate]) -> list[TokenScores]:
    """Those of each candidate as an answer to this prompt, after the prompt's opening."""
    opened = len(writer.decoder_inputs([prompt])[0].opening)
    tokenizer, found = writer.model.backbone.tokenizer, []
    for start in range(0, len(candidates), _SCORED_TOGETHER):
        written = [writer.tokens(candidate)[opened:] for candidate in candidates[start : start + _SCORED_TOGETHER]]
        scores = writer.logits([prompt], pad_labels([written])).cpu().log_softmax(-1)
        for tokens, own in zip(written, scores.split([len(tokens) for tokens in written]), strict=True):
            pieces = [tokenizer.decode([token], skip_special_tokens=True) for token in tokens]
            surprises = -own[range(len(tokens)), tokens]
            found.append(TokenScores(pieces, surprises.tolist(), torch.special.entr(own.exp()).sum(-1).tolist()))
    return found


def with_signs(writer: LocalWriter, prompt: Prompt, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Add what the checkpoint's own models and readers make of each."""
    pairs = zip(candidates, token_scores(writer, prompt, candidates), strict=True)
    return with_reader_signs(writer, prompt, [replace(one, signs={**one.signs, **own.signs()}) for one, own in pairs])


def with_reader_signs(writer: LocalWriter, prompt: Prompt, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Only the signs that need no backbone."""
    matches = _matches(writer, prompt, [candidate.text for candidate in candidates])
    return [
        replace(candidate, signs={**candidate.signs, "match": match, **_text_signs(prompt, candidate)})
        for candidate, match in zip(candidates, matches, strict=True)
    ]


def _matches(writer: LocalWriter, prompt: Prompt, texts: Sequence[str]) -> list[float]:
    retriever, picture = writer.model.retriever, prompt.picture
    PictureEncoder(writer.model).embed([picture])
    if retriever is None or retriever.model.config.model_type != "siglip" or "image_embeds" not in picture.encodings:
        return [_USUAL_MATCH] * len(texts)
    vectors = retriever.embed_quickly([text.lower() for text in texts])
    return (vectors @ picture.encodings["image_embeds"].float().cpu()).tolist()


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
