"""Checking the keywords of a call, and turning them into one request per caption."""

from collections.abc import Mapping
from typing import Any

from ..checks import check_count, check_text
from ..generation.request import Request
from ..processing.tiles import check_tiles
from ..processing.vocabulary import read_vocabulary
from ..text.names import clean_names
from ..text.wording import WORDING_KEYWORDS, Wording, check_wording
from .config import PromptCaptionConfig
from .entities import ENTITY_KEYWORDS, MAX_ENTITIES, EntitySettings

PIPELINE_KEYWORDS = (*WORDING_KEYWORDS, "seed", "tiles", "confidence")
REQUEST_KEYWORDS = ("style", "entities", "vocabulary", "prompt", *ENTITY_KEYWORDS, *PIPELINE_KEYWORDS)
_RETRIEVAL_KEYWORDS = frozenset({"vocabulary", *ENTITY_KEYWORDS}) - {"entity_template"}


def check_options(config: PromptCaptionConfig, options: Mapping[str, Any]) -> dict[str, Any]:
    """Validate keywords that were given together, and read any vocabulary. `style` comes back as a list."""
    if unknown := sorted(map(str, options.keys() - set(REQUEST_KEYWORDS))):
        raise TypeError(f"Unknown setting: {', '.join(unknown)}. These exist: {', '.join(REQUEST_KEYWORDS)}.")
    given = {key: value for key, value in options.items() if value is not None}
    if retrieval := sorted(given.keys() & _RETRIEVAL_KEYWORDS):
        if "entities" in given:
            raise ValueError(f"`entities` replaces retrieval, so {', '.join(retrieval)} would be ignored. Give one.")
        if config.dual_encoder is None:
            raise ValueError(f"This model has no dual encoder, so {', '.join(retrieval)} cannot be used.")
    EntitySettings.of(config, **{key: given.get(key) for key in ENTITY_KEYWORDS})
    if "style" in given:
        given["style"] = list(given["style"]) if isinstance(given["style"], list | tuple) else [given["style"]]
        for name in given["style"] or [[]]:
            if name not in config.styles:
                raise ValueError(f"Unknown style {name!r:.80}. This model's styles: {', '.join(config.styles)}.")
    if "entities" in given:
        given["entities"] = clean_names(given["entities"], "`entities`")
        if len(given["entities"]) > MAX_ENTITIES:
            raise ValueError(f"`entities` takes up to {MAX_ENTITIES} names. To choose among more, use vocabulary=.")
    if "vocabulary" in given:
        given["vocabulary"] = read_vocabulary(given["vocabulary"])
    if "prompt" in given:
        given["prompt"] = check_text("prompt", given["prompt"])
    check_count("seed", given.get("seed", 0), 0)
    check_tiles(given.get("tiles", 1))
    if not isinstance(given.get("confidence", False), bool):
        raise TypeError(f"confidence must be True or False, not {given['confidence']!r:.80}.")
    given |= check_wording(given)
    Wording.of(given)
    return given


def requests_for_image(config: PromptCaptionConfig, image: int, *layers: Mapping[str, Any]) -> list[Request]:
    """One request per style, from checked options of which the later override the earlier."""
    options: dict[str, Any] = {} if config.dual_encoder else {"entities": []}
    for layer in layers:
        if layer.keys() & _RETRIEVAL_KEYWORDS:
            options.pop("entities", None)
        options.update(layer)
    if not config.styles and config.projector is not None:
        raise ValueError("This model has no styles yet, and its projector is untrained. Train it on some sentences.")
    retrieval = {key: options[key] for key in ENTITY_KEYWORDS if key in options}
    shared = (options.get("entities"), options.get("vocabulary"), retrieval, options.get("prompt", ""))
    styles, wording = options.get("style", [config.default_style]), Wording.of(options)
    more = {key: options[key] for key in ("seed", "tiles", "confidence") if key in options}
    return [Request(image, style, *shared, wording, **more) for style in styles]


def requests_for_rows(config: PromptCaptionConfig, rows: int, options: Mapping[str, Any]) -> list[Request]:
    """The model's reading of the keywords, where a list of styles, prompts or entity lists has one per row."""
    if others := [key for key in PIPELINE_KEYWORDS if key in options]:
        raise TypeError(f"{', '.join(others)} is for the pipeline, and not for the model.")
    per_row = {
        key: values
        for key in ("style", "prompt", "entities")
        if isinstance(values := options.get(key), list | tuple)
        and (key != "entities" or not all(isinstance(name, str) for name in values))
    }
    for key, values in per_row.items():
        if len(values) != rows:
            raise ValueError(
                f"`{key}` has {len(values)} entries for {rows} images. Give one per image, or one for all."
            )
    shared = check_options(config, {key: value for key, value in options.items() if key not in per_row})
    requests = []
    for row in range(rows):
        own = check_options(config, {key: values[row] for key, values in per_row.items()})
        requests += requests_for_image(config, row, shared, own)
    if len(requests) != rows:
        raise ValueError("The model takes one style per image. The pipeline takes several.")
    return requests
