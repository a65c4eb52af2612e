"""`evaluate_captions`: scoring a model, or a file of predictions, against a data set."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ..captioning.options import check_options
from ..checks import check_count
from ..data.examples import Example, read_examples
from ..data.records import column_name, read_document
from ..hub.checkpoint import bundled, open_named_checkpoint
from ..hub.frozen import FrozenSource
from ..model import PromptCaptionModel
from ..modeling.loading import read_config, read_style
from ..modeling.retriever import EntityRetriever
from ..pipeline import PromptCaptionPipeline
from ..runtime.devices import best_device, placement
from ..runtime.int8 import is_int8
from ..text.names import clean_names
from ..text.sentences import LENGTHS
from ..writers.choice import WRITER_KEYWORDS
from .figures import Scores, figures, photo_scores, read_truths
from .inference import (
    caption_by_writer,
    caption_examples,
    caption_shares,
    clip_scores,
    embed_examples,
    score_name,
    without_photo,
)
from .predictions import first_few, read_predictions
from .style_rate import StyleTest
from .toolkit import check_toolkit, toolkit_score

_Path = str | os.PathLike[str]


def evaluate_captions(
    data: Any,
    *,
    model: PromptCaptionModel | _Path | None = None,
    predictions: Any = None,
    style: str | Sequence[str] | None = None,
    images: _Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    group_by: str | None = None,
    style_words: Mapping[str, Sequence[str]] | _Path | None = None,
    clip_score: bool | _Path = True,
    meteor: bool = False,
    spice: bool = False,
    batch_size: int = 8,
    device: str | int | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    distributed: bool = False,
    per_photo: bool = False,
    **writer_keywords: Any,
) -> dict[str, dict[str, Any]]:
    """Score `model` (by default the bundled one) or `predictions` on `data`, and return each style's figures.

    `clip_score` may name another CLIP or SigLIP model than the checkpoint's, or be False. Everything that can be
    checked without a model is checked before one is loaded. With `distributed`, every process of an
    `accelerate launch` must make the call, and they share the captioning. `per_photo` adds each photo's scores.

    `writer` and the other `writer_*` keywords are the pipeline's. CLIP-S then needs an encoder's name, so that nothing
    is downloaded unasked.
    """
    if model is not None and predictions is not None:
        raise ValueError("Give a model or predictions, not both.")
    writer = _checked_writer(writer_keywords, predictions is not None, distributed)
    if writer and clip_score is True:
        clip_score = False
    loaded = model if isinstance(model, PromptCaptionModel) else None
    if loaded is not None and (device is not None or dtype not in (None, "auto")):
        raise ValueError("The model is already loaded. Pass device and dtype to from_pretrained.")
    check_count("batch_size", batch_size, 1)
    if limit is not None:
        check_count("limit", limit, 1)
    styles = clean_names([style] if isinstance(style, str) else style or [], "`style`")
    toolkit = [name for name, wanted in {"meteor": meteor, "spice": spice}.items() if wanted]
    for name in toolkit:
        check_toolkit(name)
    everything = read_examples(data, images, split)
    examples = everything[:limit]
    if len(examples) < 2:
        raise ValueError("CIDEr weighs words by how few photos have them, so it needs at least two photos.")
    groups = _groups(examples, group_by)

    folder = Path(bundled()) if model is None or isinstance(model, PromptCaptionModel) else open_named_checkpoint(model)
    config = read_config(folder) if loaded is None else loaded.config
    if predictions is None:
        styles = check_options(config, {"style": styles or config.default_style}).get("style", [])
    else:
        captions = read_predictions(predictions, everything, len(examples), styles)
        styles = list(captions)
    truths = {name: read_truths(examples, name) for name in styles}
    own = {
        name: loaded.style_bank[name] if loaded else read_style(folder, name)[0]
        for name in {*styles} & {*config.styles}
    }
    usual = _read_style_words(Path(__file__).with_name("style_words.json"))  # A voice with cues pools no words.
    words = {
        name: list(one.steering.word_pooling.words) or (usual.get(name, []) if one.cues else [])
        for name, one in own.items()
    }
    words |= _read_style_words(style_words)

    missing = without_photo(examples)
    if predictions is not None and clip_score is True and images is None and len(missing) == len(examples):
        clip_score = False  # A file of references alone.
    if missing and (predictions is None or clip_score):
        raise FileNotFoundError(
            f"These photos were not found: {first_few(missing)}. Name their folder with --images (images=)."
        )
    for name in toolkit:
        toolkit_score(name, ["a dog"], [["a dog"]])  # So that a failure does not come after hours of captioning.

    device = loaded.device if loaded else best_device(device)
    encoder, embeds = None, None
    scoring = placement("dual_encoder", None if is_int8(dtype) else dtype, device)
    if clip_score is not True and clip_score:
        source = FrozenSource("dual_encoder", os.fspath(clip_score))
        encoder = EntityRetriever(source, (), **scoring)
    if writer:
        loaded = loaded or PromptCaptionModel.from_pretrained(folder, device=device, dtype=dtype, lazy=True)
        batch_size = max(batch_size, writer.get("writer_concurrency", 1))
        captions = caption_by_writer(PromptCaptionPipeline(loaded, **writer), examples, styles, batch_size)
    elif predictions is None:
        loaded = loaded or PromptCaptionModel.from_pretrained(folder, device=device, dtype=dtype)
        caption = caption_shares if distributed else caption_examples
        captions, own_embeds = caption(loaded, examples, styles, batch_size)
        if clip_score is True:
            encoder, embeds = loaded.retriever, own_embeds
    elif clip_score is True and config.dual_encoder:
        source = FrozenSource("dual_encoder", config.dual_encoder, config.dual_encoder_revision)
        encoder = EntityRetriever(source, (), **scoring)
    if encoder is not None and embeds is None:
        embeds = embed_examples(encoder, examples, batch_size)

    report: dict[str, dict[str, Any]] = {}
    for name, (column, known) in truths.items():
        rows = captions[name]
        tested = name
        if name not in config.styles and name not in words:  # A mix is tested for its length.
            tested = next((part for part in name.split("+") if part in LENGTHS), name)
        test = StyleTest(tested, words.get(name, ()), any(truth.writing for truth in known))
        matches: Scores = {}
        method = {"references": column, "style_test": test.meaning}
        if encoder is not None and embeds is not None:
            matches[score_name(encoder)] = clip_scores(encoder, embeds, [row.caption for row in rows])
            method["encoder"] = encoder.model.name_or_path
        by_photo = photo_scores(rows, known, test) | matches
        report[name] = figures(rows, known, by_photo, toolkit) | method
        if per_photo:
            report[name]["per_photo"] = by_photo
        for group, members in groups.items():
            its_rows = [rows[i] for i in members]
            its_known = [known[i] for i in members]
            by_photo = photo_scores(its_rows, its_known, test)
            by_photo |= {key: [values[i] for i in members] for key, values in matches.items()}
            report[name].setdefault("groups", {})[group] = figures(its_rows, its_known, by_photo, toolkit)
    return report


def _checked_writer(keywords: Mapping[str, Any], has_predictions: bool, distributed: bool) -> dict[str, Any]:
    unknown = sorted(keywords.keys() - set(WRITER_KEYWORDS))
    if unknown:
        raise TypeError(f"evaluate_captions takes no argument {', '.join(unknown)}.")
    given = {key: value for key, value in keywords.items() if value is not None}
    if given and has_predictions:
        raise ValueError("Give a writer or predictions, not both.")
    if given and distributed:
        raise ValueError("A writer is scored by one process. Run this without `accelerate launch`.")
    return given


def _groups(examples: Sequence[Example], column: str | None) -> dict[str, list[int]]:
    if column is None:
        return {}
    values = [example.value(column_name(column)) for example in examples]
    if all(value is None for value in values):
        raise ValueError(
            f"There is no column {column!r} to group by. The columns: {', '.join(examples[0].records[0])}."
        )
    groups = defaultdict(list)
    spellings: dict[str, str] = {}
    for position, value in enumerate(values):
        if isinstance(value, list | tuple | dict):
            raise ValueError(f"Cannot group by {column!r}: {examples[position].name} has several values in it.")
        text = "(none)" if value is None else str(value).strip()
        groups[spellings.setdefault(text.casefold(), text)].append(position)
    return dict(sorted(groups.items()))


def _read_style_words(given: Mapping[str, Sequence[str]] | _Path | None) -> dict[str, list[str]]:
    lists = read_document(Path(given).expanduser()) if isinstance(given, str | os.PathLike) else given or {}
    if not isinstance(lists, Mapping):
        raise ValueError('The style words must be a list for each style, as in {"negative": ["dull", "gloomy"]}.')
    return {name: clean_names(words, f"The style words for {name}") for name, words in lists.items()}
