"""CIDEr-D, BLEU and ROUGE-L as the COCO caption toolkit defines them, on the papers' scale (times 100)."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from sacrebleu.metrics.bleu import BLEU

_ORDERS = (1, 2, 3, 4)
_CIDER_SIGMA = 6.0
_ROUGE_BETA = 1.2

_Ngrams = dict[tuple[str, ...], float]
_CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))\b")


def _count(words: list[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(words[i : i + order]) for i in range(len(words) - order + 1))


class CiderScorer:
    """CIDEr-D, with n-grams weighted by their rarity in a set of images' `references`."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._images = len(references)
        self._images_with: Counter[tuple[str, ...]] = Counter()
        for group in references:
            sentences = [tokenize(reference) for reference in group]
            self._images_with.update({ngram for words in sentences for n in _ORDERS for ngram in _count(words, n)})

    def _vectors(self, words: list[str]) -> list[_Ngrams]:
        return [
            {g: n * math.log(self._images / max(self._images_with[g], 1)) for g, n in _count(words, order).items()}
            for order in _ORDERS
        ]

    def score(self, prediction: str, references: Sequence[str]) -> float:
        words = tokenize(prediction)
        own = self._vectors(words)
        return 1000 * fmean(
            fmean(map(_clipped_cosine, own, self._vectors(other)))
            * math.exp(-((len(words) - len(other)) ** 2) / (2 * _CIDER_SIGMA**2))
            for other in map(tokenize, references)
        )


def cider_d(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Each image's score. N-grams are weighted by their rarity in these references."""
    scorer = CiderScorer(references)
    return [scorer.score(prediction, group) for prediction, group in zip(predictions, references, strict=True)]


def _clipped_cosine(prediction: _Ngrams, reference: _Ngrams) -> float:
    overlap = sum(min(weight, reference[g]) * reference[g] for g, weight in prediction.items() if g in reference)
    return overlap / (math.hypot(*prediction.values()) * math.hypot(*reference.values())) if overlap else 0.0


def bleu(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Corpus BLEU-1 to BLEU-4."""
    # sacrebleu wants one stream per reference, with None where an image has fewer.
    streams = [
        [" ".join(tokenize(group[i])) if i < len(group) else None for group in references]
        for i in range(max(map(len, references)))
    ]
    hypotheses = [" ".join(tokenize(prediction)) for prediction in predictions]
    total = BLEU(tokenize="none", smooth_method="none", force=True).corpus_score(hypotheses, streams)
    return [
        BLEU.compute_bleu(total.counts[:n], total.totals[:n], total.sys_len, total.ref_len, max_ngram_order=n).score
        for n in _ORDERS
    ]


def rouge_l(prediction: str, references: Sequence[str]) -> float:
    """The F-measure of the best precision and the best recall of the longest common subsequence."""
    words = tokenize(prediction)
    others = [other for other in map(tokenize, references) if other]
    common = [_longest_common_subsequence(words, other) for other in others]
    if not any(common):
        return 0.0
    precision = max(common) / len(words)
    recall = max(length / len(other) for length, other in zip(common, others, strict=True))
    return 100 * (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _longest_common_subsequence(first: list[str], second: list[str]) -> int:
    above = [0] * (len(second) + 1)
    for word in first:
        row = [0]
        for j, other in enumerate(second):
            row.append(above[j] + 1 if word == other else max(row[j], above[j + 1]))
        above = row
    return above[-1]


# As in the Penn Treebank, hyphens, slashes and the marks inside numbers and initials do not split a word.
_TOKEN = re.compile(r"n't\b|(?<= )'(?:s|re|ve|ll|d|m)\b|\w+(?:(?:[-/.']|(?<=\d)[,:](?=\d))\w+)*|[&$%#@+=]")


def tokenize(caption: str) -> list[str]:
    """Lower-case words, without punctuation, and with "'s" and "n't" split off."""
    text = caption.lower().replace("\u2019", "'").replace("cannot", "can not")
    return _TOKEN.findall(_CLITIC.sub(r" \1", text))
