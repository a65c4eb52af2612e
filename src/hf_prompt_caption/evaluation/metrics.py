"""The caption scores as `evaluate` metrics, which need neither Java nor a network."""

from statistics import fmean
from typing import Any

import datasets
import evaluate

from . import scores


def _as_list(references: Any) -> list[str]:
    group = [references] if isinstance(references, str) else list(references if references is not None else ())
    if not group or not all(isinstance(reference, str) for reference in group):
        raise ValueError(f"Each prediction needs at least one reference, as text; got {references!r:.80}.")
    return group


class _CaptionMetric(evaluate.Metric):
    """`predictions` has one caption per image; `references` has a caption, or a list of them, per image."""

    def __init__(self, **kwargs: Any) -> None:
        # On disk, metrics that run at the same time would contend for one file. Several processes need the disk.
        super().__init__(**{"keep_in_memory": kwargs.get("num_process", 1) == 1, **kwargs})

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": datasets.List(text)})
        return evaluate.MetricInfo(
            description=self.__doc__, citation="", inputs_description=_CaptionMetric.__doc__, features=features
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several images' predictions and references."""
        if isinstance(predictions, str) or predictions is None or references is None or len(predictions) == 0:
            raise ValueError("Give a list of predictions and a list of references, with at least one image.")
        if len(predictions) != len(references):
            raise ValueError(f"Got {len(predictions)} predictions but references for {len(references)} images.")
        for prediction in predictions:
            if not isinstance(prediction, str):
                raise ValueError(f"Each prediction must be text; got {prediction!r:.80}.")
        super().add_batch(predictions=list(predictions), references=[_as_list(group) for group in references], **kwargs)

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one image's prediction and references."""
        prediction, reference = kwargs.pop("predictions", prediction), kwargs.pop("references", reference)
        self.add_batch(predictions=[prediction], references=[reference], **kwargs)


class CiderD(_CaptionMetric):
    """CIDEr-D (Vedantam et al., 2015), times 100, under the key `cider`."""

    def _compute(self, predictions: list[str], references: list[list[str]]) -> dict[str, float]:
        if len(predictions) < 2:
            raise ValueError("CIDEr weighs words by how few images have them, so it needs at least two images.")
        return {"cider": fmean(scores.cider_d(predictions, references))}


class Bleu(_CaptionMetric):
    """Corpus BLEU (Papineni et al., 2002), times 100, under the keys `bleu_1` to `bleu_4`."""

    def _compute(self, predictions: list[str], references: list[list[str]]) -> dict[str, float]:
        return {f"bleu_{order}": score for order, score in enumerate(scores.bleu(predictions, references), start=1)}


class RougeL(_CaptionMetric):
    """ROUGE-L (Lin, 2004), times 100, under the key `rouge_l`."""

    def _compute(self, predictions: list[str], references: list[list[str]]) -> dict[str, float]:
        return {"rouge_l": fmean(map(scores.rouge_l, predictions, references))}
