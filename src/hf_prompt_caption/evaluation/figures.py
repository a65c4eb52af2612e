"""All the figures for one style's captions."""

import re
from collections.abc import Iterable, Sequence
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

Scores = dict[str, Sequence[float | None]]  # For each measure, each photo's value, if it has one.


class Truth(NamedTuple):
    """What is known of one photo."""

    references: list[str]
    plain_references: list[str]
    objects: list[str] | None
    writing: str | None
    words: frozenset[str] = frozenset()  # Some that are written in it.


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
            _written_words(example),
        )
        for example in examples
    ]
    column = column if own else "captions"
    if lacking := [example.name for example, truth in zip(examples, truths, strict=True) if not truth.references]:
        columns = ", ".join(examples[0].records[0])
        raise ValueError(f"These have no reference under `{column}`: {first_few(lacking)}. The columns: {columns}.")
    return column, truths


def _written_words(example: Example) -> frozenset[str]:
    cell = example.value("words")
    if not isinstance(cell, str | list | tuple) or str(cell).isdecimal():  # A number is a caption's length.
        return frozenset()
    return frozenset(word for text in example.texts("words") for word in split_words(text))


def _objects(example: Example) -> list[str] | None:
    if example.value("objects") is None:
        return None
    return [name.strip() for cell in example.texts("objects") for name in re.split("[,;|]", cell)]


def photo_scores(predictions: Sequence[Prediction], truths: Sequence[Truth], test: StyleTest) -> Scores:
    """The figures that are means over the photos. Scores are on the papers' scale, and shares are per cent."""
    captions = [row.caption for row in predictions]
    references = [truth.references for truth in truths]
    cut_off = [row.cut_off or ends_in_mid_phrase(row.caption) for row in predictions]
    whole = [not cut and not repeats_itself(text) for cut, text in zip(cut_off, captions, strict=True)]
    pairs = list(zip(captions, truths, strict=True))
    unknown = [None] * len(captions)
    by_photo: Scores = {
        "cider": scores.cider_d(captions, references) if len(captions) > 1 else unknown,
        "rouge_l": [scores.rouge_l(text, truth.references) for text, truth in pairs],
        "length": [len(split_words(text)) for text in captions],
        "style_rate": _per_cent(test.passes(text, truth.writing) for text, truth in pairs) if test.meaning else unknown,
        "cut_off": _per_cent(cut_off),
        "whole_sentences": _per_cent(whole),
    }
    if any(truth.words for truth in truths):
        by_photo["words_read"] = [_read(text, truth.words) for text, truth in pairs]
    return by_photo


def _per_cent(flags: Iterable[bool]) -> list[int]:
    return [100 if flag else 0 for flag in flags]


def _read(caption: str, words: frozenset[str]) -> float | None:
    return 100 * len(words.intersection(split_words(caption))) / len(words) if words else None


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def figures(
    predictions: Sequence[Prediction], truths: Sequence[Truth], by_photo: Scores, toolkit: Sequence[str]
) -> dict[str, Any]:
    """What cannot be measured is None."""
    captions = [row.caption for row in predictions]
    references = [truth.references for truth in truths]
    result: dict[str, Any] = {"photos": len(captions), "cider": None, "bleu_4": scores.bleu(captions, references)[-1]}
    result |= {name: mean_of_known(values) for name, values in by_photo.items()} | {"chair_s": None, "chair_i": None}
    if labelled := [i for i, truth in enumerate(truths) if truth.objects is not None]:
        objects = [truths[i].objects or [] for i in labelled]
        chair = Chair({name for names in objects for name in names})
        result |= chair.score([captions[i] for i in labelled], objects, [truths[i].plain_references for i in labelled])
    return result | {name: toolkit_score(name, captions, references) for name in toolkit}
