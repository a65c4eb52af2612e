"""All the figures for one style's captions."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ..data.examples import Example
from ..data.records import column_name
from ..text.sentences import ends_in_mid_phrase, repeats_itself, split_words
from . import scores
from .chair import Chair
from .predictions import Prediction, first_few
from .style_rate import StyleTest
from .toolkit import toolkit_score


class Truth(NamedTuple):
    """What is known of one photo."""

    references: list[str]
    plain_references: list[str]
    objects: list[str] | None
    writing: str | None


def read_truths(examples: Sequence[Example], style: str) -> tuple[str, list[Truth]]:
    """A style is scored against the column of its own name if there is one. Also returns which column it is."""
    column = column_name(style)
    # An image folder's plain captions are often in a column named `text`, which `captions` sees to.
    own = column != "text" and any(example.value(column) is not None for example in examples)
    truths = [
        Truth(
            example.texts(column) if own else example.captions,
            example.captions,
            _objects(example),
            " ".join(str(record["writing"]) for record in example.records[:1] if "writing" in record),
        )
        for example in examples
    ]
    column = column if own else "captions"
    if lacking := [example.name for example, truth in zip(examples, truths, strict=True) if not truth.references]:
        columns = ", ".join(examples[0].records[0])
        raise ValueError(f"These have no reference under `{column}`: {first_few(lacking)}. The columns: {columns}.")
    return column, truths


def _objects(example: Example) -> list[str] | None:
    if example.value("objects") is None:
        return None
    return [name.strip() for cell in example.texts("objects") for name in re.split("[,;|]", cell)]


def figures(
    predictions: Sequence[Prediction],
    truths: Sequence[Truth],
    test: StyleTest,
    per_photo: Mapping[str, Sequence[float]],
    toolkit: Sequence[str],
) -> dict[str, Any]:
    """Scores are on the papers' scale, and shares are per cent. What cannot be measured is None."""
    captions, references = [row.caption for row in predictions], [truth.references for truth in truths]
    cut_off = [row.cut_off or ends_in_mid_phrase(row.caption) for row in predictions]
    whole = [not cut and not repeats_itself(text) for cut, text in zip(cut_off, captions, strict=True)]
    in_style = map(test.passes, captions, [truth.writing for truth in truths])
    result = {
        "photos": len(captions),
        "cider": fmean(scores.cider_d(captions, references)) if len(captions) > 1 else None,
        "bleu_4": scores.bleu(captions, references)[-1],
        "rouge_l": fmean(map(scores.rouge_l, captions, references)),
        "length": fmean(len(split_words(text)) for text in captions),
        "style_rate": 100 * fmean(in_style) if test.meaning else None,
        "cut_off": 100 * fmean(cut_off),
        "whole_sentences": 100 * fmean(whole),
        "chair_s": None,
        "chair_i": None,
    }
    if labelled := [i for i, truth in enumerate(truths) if truth.objects is not None]:
        objects = [truths[i].objects or [] for i in labelled]
        chair = Chair({name for names in objects for name in names})
        result |= chair.score([captions[i] for i in labelled], objects, [truths[i].plain_references for i in labelled])
    result |= {name: fmean(values) for name, values in per_photo.items()}
    return result | {name: toolkit_score(name, captions, references) for name in toolkit}
